package plans

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// withoutNames keeps what the cluster has found, and its errors, out of the reason for a hold.
func withoutNames(facts prune.Facts) prune.Facts {
	facts.Answers = maps.Clone(facts.Answers)
	for question, answer := range facts.Answers {
		if answer.Found != "" && (question == prune.Dependant || question == prune.Contents || question == prune.Sheltered) {
			answer.Found = "other objects"
		}
		if answer.Err != nil {
			answer.Err = errors.New("a request fails")
		}
		facts.Answers[question] = answer
	}
	return facts
}

var objectName = regexp.MustCompile(`\b[A-Z]\w+ [a-z0-9]([\w./:-]*\w)?`)

// nameHider returns what takes out of a sentence the managed objects that a plan's renders do not name, since a variable may have named them.
func (s *server) nameHider(delta rehearsal.Delta) func(string) string {
	hidden := sync.OnceValue(func() sets.Set[string] {
		all := sets.New[string]()
		for _, u := range s.Units {
			u.Inventory.Each(func(e *inventory.Entry) { all.Insert(e.ID.String()) })
		}
		for _, p := range delta.Units {
			for _, m := range slices.Concat(p.Last().Manifests, cmp.Or(p.Before, p.After).Manifests) {
				all.Delete(m.ID.String())
				m.ID.Namespace = cmp.Or(m.ID.Namespace, p.Last().Namespace)
				all.Delete(m.ID.String())
			}
		}
		return all
	})
	return func(text string) string {
		return objectName.ReplaceAllStringFunc(text, func(name string) string {
			if hidden().Has(name) {
				return "another object"
			}
			return name
		})
	}
}

var refusers = []struct {
	words *regexp.Regexp
	text  string
}{
	{regexp.MustCompile(`ValidatingAdmissionPolicy '([\w.:-]+)'`), "the policy %s denies it"},
	{regexp.MustCompile(`admission webhook "([\w.:-]+)" denied`), "the webhook %s denies it"},
	{regexp.MustCompile(`failed calling webhook "([\w.:-]+)"`), "the webhook %s does not answer"},
	{regexp.MustCompile(`is forbidden: (?:exceeded|failed) quota: ([\w.:-]+?)[,:]`), "it does not fit the quota %s"},
	{regexp.MustCompile(`violates PodSecurity "(\w+):`), "it violates the pod security level %s"},
}

// masked names who refuses and which fields. A server's own words may quote live values, and a policy's may quote anything.
func masked(err error, sent []byte) string {
	var reply apierrors.APIStatus
	if !errors.As(err, &reply) {
		if errors.Is(err, kube.ErrUnserved) {
			return "the cluster does not serve its kind"
		}
		return "its dry run fails"
	}
	message, earliest, text := reply.Status().Message, math.MaxInt, ""
	// The server's own words come before those of a policy.
	for _, r := range refusers {
		if at := r.words.FindStringSubmatchIndex(message); at != nil && at[0] < earliest && len(kube.Causes(err)) == 0 {
			earliest, text = at[0], fmt.Sprintf(r.text, message[at[2]:at[3]])
		}
	}
	var fields []string
	for _, cause := range kube.Causes(err) {
		fields = append(fields, cause.Field)
	}
	switch immutable := kube.ImmutableFields(err); {
	case text != "":
		return text
	case len(immutable) > 0:
		return ownFields(immutable, sent) + " is immutable"
	case len(fields) > 0:
		return ownFields(fields, sent) + " is not valid"
	case apierrors.IsNotFound(err):
		return "its namespace does not exist"
	case apierrors.IsForbidden(err):
		return "it is forbidden, as for want of the unit's rights"
	case kube.IsInvalid(err):
		return "it does not fit its kind's schema"
	default:
		return "its dry run fails"
	}
}

var bracketed = regexp.MustCompile(`\[[^]]*]`)

// ownFields leaves out the keys of a path that the branch has not written, since those may be of the live object.
func ownFields(paths []string, sent []byte) string {
	for i, path := range paths {
		paths[i] = bracketed.ReplaceAllStringFunc(path, func(key string) string {
			if inner := strings.Trim(key, "[]"); strings.Trim(inner, "0123456789") == "" && len(inner) < 4 || bytes.Contains(sent, []byte(`"`+inner+`"`)) {
				return key
			}
			return "[]"
		})
	}
	return prose.List(slices.Compact(paths), 3)
}
