package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

const maxOwners = 10

// Trace is where an object comes from. Agent is empty if none manages it or an owner of it.
type Trace struct {
	// Chain is the object, and its owners up to the managed one.
	Chain          []object.ID `json:"chain"`
	Agent          string      `json:"agent,omitempty"`
	AgentNamespace string      `json:"agentNamespace,omitempty"`
	Unit           string      `json:"unit,omitempty"`
	File           string      `json:"file,omitempty"`
	Revision       string      `json:"revision,omitempty"`
	// These come from the records, if the user may read them.
	Repository string          `json:"repository,omitempty"`
	Status     *record.Summary `json:"status,omitempty"`
	// Parent is the unit that declares Unit, by the manifest DeclaredBy.
	Parent     string             `json:"parent,omitempty"`
	DeclaredBy record.Declaration `json:"declaredBy,omitzero"`

	resource object.Resource
}

// Trace takes an object as KIND/NAME, in any form that kubectl knows a kind by.
func (c *Client) Trace(ctx context.Context, namespace, reference string) (t Trace, err error) {
	kind, name, _ := strings.Cut(reference, "/")
	if kind == "" || name == "" {
		return t, errors.New("name the object as KIND/NAME, such as deployment/web")
	}
	catalog, err := c.Kinds.Since(ctx, time.Time{})
	if err != nil {
		return t, kube.Explain(err)
	}
	if t.resource, err = catalog.Named(kind); err != nil {
		return t, err
	}
	for range maxOwners {
		id := t.resource.ID(namespace, name)
		live, err := c.Metadata.Resource(t.resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return t, fmt.Errorf("cannot read %s: %w", id, kube.Explain(err))
		}
		t.Chain = append(t.Chain, id)
		if t.AgentNamespace, t.Agent = AgentOf(live); t.Agent != "" {
			t.Unit, t.File, t.Revision = live.Labels[object.LabelUnit], live.Annotations[object.AnnotationSource], live.Annotations[object.AnnotationRevision]
			c.addRecords(ctx, &t)
			return t, nil
		}
		if len(live.OwnerReferences) == 0 {
			break
		}
		owner := cmp.Or(metav1.GetControllerOf(live), &live.OwnerReferences[0])
		if t.resource, err = catalog.Closest(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)); err != nil {
			return t, err
		}
		name = owner.Name
	}
	return t, nil
}

func (c *Client) addRecords(ctx context.Context, t *Trace) {
	for _, unit := range []string{"", t.Unit} {
		if found, err := c.CoreV1().ConfigMaps(t.AgentNamespace).Get(ctx, record.Name(t.Agent, unit), metav1.GetOptions{}); err == nil {
			r := record.Read(found)
			t.Repository, t.Status = cmp.Or(r.Settings.Source, t.Repository), &r.Summary
			t.Parent, t.DeclaredBy = r.Settings.Parent, r.Settings.DeclaredBy
		}
	}
}

// Pause sets or, with an empty value, removes the pause of a managed object.
func (c *Client) Pause(ctx context.Context, namespace, reference, until string) (object.ID, error) {
	t, err := c.Trace(ctx, namespace, reference)
	if err != nil {
		return object.ID{}, err
	}
	id := t.Chain[len(t.Chain)-1]
	switch {
	case t.Agent == "":
		return id, fmt.Errorf("no Holdfast agent manages %s", t.Chain[0])
	case len(t.Chain) > 1:
		return id, fmt.Errorf("%s belongs to a managed object; name that one: %s/%s", t.Chain[0], strings.ToLower(id.Kind), id.Name)
	}
	patch := Annotations{object.AnnotationPauseUntil: until}.Patch()
	live, err := c.Metadata.Resource(t.resource.GroupVersionResource).Namespace(id.Namespace).Patch(ctx, id.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if err == nil && until == "" && policy.OtherToolsPause(live) != "" {
		return id, fmt.Errorf("%s stays paused by %s; remove that with kubectl", id, policy.OtherToolsPause(live))
	}
	return id, kube.Explain(err)
}
