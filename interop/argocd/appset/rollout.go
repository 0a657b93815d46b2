package appset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
)

type strategy struct {
	Type        string `json:"type"`
	RollingSync struct {
		Steps []step `json:"steps"`
	} `json:"rollingSync"`
}

type step struct {
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions"`
	MaxUpdate        *intstr.IntOrString               `json:"maxUpdate"`
}

// order gives each Application its step in a RollingSync. Within a step, maxUpdate of them go together, in the order of their names.
func (s strategy) order(all []*unstructured.Unstructured) error {
	if s.Type != "RollingSync" || len(s.RollingSync.Steps) == 0 {
		return nil
	}
	left := slices.SortedFunc(slices.Values(all), func(a, b *unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	for i, step := range s.RollingSync.Steps {
		var selected []*unstructured.Unstructured
		left = slices.DeleteFunc(left, func(app *unstructured.Unstructured) bool {
			if step.selects(app.GetLabels()) {
				selected = append(selected, app)
			}
			return step.selects(app.GetLabels())
		})
		atOnce, err := step.atOnce(len(selected))
		if err != nil {
			return fmt.Errorf("strategy.rollingSync.steps[%d]: %w", i, err)
		}
		// Each step has turns of its own, so that a new Application moves none of another step.
		for n, app := range selected {
			application.Step{Turn: new(i*maxParameters + n/cmp.Or(atOnce, len(selected))), IsManual: atOnce == 0}.Mark(app)
		}
	}
	for _, app := range left {
		application.Step{IsManual: true}.Mark(app)
	}
	return nil
}

func (s step) selects(labels map[string]string) bool {
	return !slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		value, hasLabel := labels[e.Key]
		return (hasLabel && slices.Contains(e.Values, value)) != (e.Operator == metav1.LabelSelectorOpIn)
	})
}

// atOnce returns how many of so many Applications sync together.
func (s step) atOnce(total int) (int, error) {
	for _, e := range s.MatchExpressions {
		if e.Operator != metav1.LabelSelectorOpIn && e.Operator != metav1.LabelSelectorOpNotIn {
			return 0, errors.New("an operator must be In or NotIn")
		}
	}
	if s.MaxUpdate == nil {
		return total, nil
	}
	n, err := intstr.GetScaledValueFromIntOrPercent(s.MaxUpdate, total, false)
	if err != nil || n < 0 {
		return 0, errors.New("maxUpdate must be a count or a percentage")
	}
	if s.MaxUpdate.Type == intstr.String && s.MaxUpdate.StrVal != "0%" {
		return max(n, 1), nil
	}
	return n, nil
}
