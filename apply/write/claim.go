package write

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Server-side apply removes only fields that the applier alone owns. To remove
// any other, the agent first claims it, by rewriting managedFields.

// claim is a set of fields to take from their owners.
type claim struct {
	fields *fields.Set
	// retire replaces the entries of the tools that the object is taken from.
	retire bool
}

// alwaysSpared are never removed on a claim, whoever set them.
var alwaysSpared = fields.Pointers(
	"/metadata/finalizers",
	"/metadata/ownerReferences",
	replicasPointer,
	"/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt",
)

// unspared returns the fields of a set that a claim may take.
func (o *operation) unspared(set *fields.Set, alsoSpared ...string) *fields.Set {
	if set.Empty() {
		return set
	}
	return o.owners.Except(set, o.spares(alsoSpared...))
}

// spares returns a test for the fields that are not git's to remove.
func (o *operation) spares(alsoSpared ...string) func(fields.Path) bool {
	spared := slices.Concat(alwaysSpared, o.ignored(), fields.Pointers(alsoSpared...))
	return func(path fields.Path) bool { return isControl(path) || o.owners.Covers(spared, path) }
}

// isControl reports whether a field is a label or annotation that steers the agent.
func isControl(path fields.Path) bool {
	isInMetadata := len(path) == 3 && *path[0].FieldName == "metadata"
	return isInMetadata && path[2].FieldName != nil && policy.IsControl(*path[2].FieldName)
}

// added returns the fields that people have set since adoption.
func (o *operation) added() *fields.Set {
	baseline, err := fields.ParseSet(o.entry.Baseline)
	if err != nil || o.isAdopting() || o.keepsAdditions() {
		return fieldpath.NewSet()
	}
	return o.unspared(o.owners.ByHand().Difference(baseline))
}

func (o *operation) keepsAdditions() bool {
	return o.options.Apply == policy.ApplyMerge || o.asked.Options.KeepsAdditions
}

// takeover returns what to claim before a new manifest is applied, so that a
// field that git has dropped really goes.
func (o *operation) takeover(ctx context.Context) claim {
	if o.options.Apply == policy.ApplyMerge {
		return claim{fields: fieldpath.NewSet()}
	}
	o.noteAdoptionRollout(ctx)
	var kept []string
	if !o.rollsOut() {
		// Removing what an earlier tool left there would restart the pods.
		kept = manifest.PodTemplates
	}
	ignored := append(o.ignored(), fields.Pointers(replicasPointer)...)
	shared := fieldpath.NewSet()
	for path := range o.owners.Shared().All() {
		if !o.owners.Covers(ignored, path) {
			shared.Insert(path)
		}
	}
	return claim{fields: shared.Union(o.dropped()).Union(o.added()).Union(o.leftovers(kept...)), retire: true}
}

// dropped returns the fields that git drops now, and that others have come to own in the agent's place.
func (o *operation) dropped() *fields.Set {
	if !o.isChange() {
		return fieldpath.NewSet()
	}
	return o.unspared(o.owners.Dropped(o.applied(), o.manifest.Object, o.meantLive()))
}

// leftovers returns what earlier tools own.
func (o *operation) leftovers(alsoSpared ...string) *fields.Set {
	return o.unspared(o.owners.Inherited(), slices.Concat(alsoSpared, o.secretKeys(), o.helmsMarks(), o.toolsMarks())...)
}

// toolsMarks are not spared on an object that joins a unit later. They would have its last owner in the tool prune it.
func (o *operation) toolsMarks() (marks []string) {
	if o.isAdopting() && !o.asked.IsFirstSync {
		return nil
	}
	for _, tool := range o.asked.Options.Predecessors {
		marks = append(marks, tool.Marks...)
	}
	return marks
}

// helmsMarks points at what Helm needs in order to take the object back.
func (o *operation) helmsMarks() []string {
	if o.live.GetAnnotations()["meta.helm.sh/release-name"] == "" {
		return nil
	}
	return []string{
		"/metadata/labels/app.kubernetes.io~1managed-by",
		"/metadata/annotations/meta.helm.sh~1release-name",
		"/metadata/annotations/meta.helm.sh~1release-namespace",
	}
}

// secretKeys points at a Secret's keys, which are spared: git often declares only its
// shell, and they may exist nowhere else.
func (o *operation) secretKeys() []string {
	if o.entry.ID.GroupKind() != kinds.Secret {
		return nil
	}
	return []string{"/data"}
}

// noteAdoptionRollout finds whether the adoption changes the pod template, so that the pods
// restart in any case. Only the server can tell a change from another spelling.
func (o *operation) noteAdoptionRollout(ctx context.Context) {
	o.adoptionRollsOut = false
	declared := manifest.PodTemplate(o.manifest)
	if !o.isAdopting() || declared == nil || o.owners.Inherited().Empty() {
		return
	}
	if fields.Includes(manifest.PodTemplate(&unstructured.Unstructured{Object: o.meantLive()}), declared) {
		return
	}
	reply, err := o.send(ctx, dryRun)
	o.adoptionRollsOut = err == nil && !fields.Equal(manifest.PodTemplate(reply), manifest.PodTemplate(o.live))
}

// unblamed returns a claim less the fields that a refusal names. A claimed field may
// be one that cannot be removed, and it then stays.
func (o *operation) unblamed(claimed *fields.Set, refusal error) *fields.Set {
	rest := claimed
	for _, cause := range kube.Causes(refusal) {
		field, _, _ := strings.Cut(cause.Field, "[")
		rest = rest.Difference(o.owners.Below(strings.Split(field, ".")...))
	}
	return rest.Union(claimed.Intersection(o.owners.Ours()))
}

// claimAndSend gives the claimed fields back if the apply is refused. Kept,
// they would make every later apply try to remove them.
func (o *operation) claimAndSend(ctx context.Context, wanted claim) (*unstructured.Unstructured, error) {
	if wanted.fields.Empty() {
		return o.send(ctx, forReal)
	}
	before := o.live.GetManagedFields()
	claimed, err := o.owners.Claim(wanted.fields, wanted.retire)
	if err == nil {
		err = o.setManagedFields(ctx, claimed)
	}
	if err != nil {
		return nil, err
	}
	reply, err := o.send(ctx, forReal)
	if kube.IsRefusal(err) && !kube.IsRace(err) {
		if err := o.setManagedFields(ctx, before); err != nil {
			return nil, err
		}
	}
	return reply, err
}

// hasStaleVersions reports whether managedFields names an API version that is
// no longer served. The server cannot convert to it, and refuses every apply.
func (o *operation) hasStaleVersions(ctx context.Context) bool {
	entries := o.live.GetManagedFields()
	if !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion != o.live.GetAPIVersion() }) {
		return false
	}
	if _, err := o.client.Kinds.Since(ctx, o.began); err != nil {
		return false
	}
	return slices.ContainsFunc(entries, o.isStale)
}

func (o *operation) isStale(e metav1.ManagedFieldsEntry) bool {
	_, err := o.client.Kinds.Cached().Find(schema.FromAPIVersionAndKind(e.APIVersion, o.entry.ID.Kind))
	return err != nil
}

func (o *operation) withCurrentVersions() []metav1.ManagedFieldsEntry {
	entries := o.live.GetManagedFields()
	for i := range entries {
		if o.isStale(entries[i]) {
			entries[i].APIVersion = o.live.GetAPIVersion()
		}
	}
	return entries
}

func (o *operation) setManagedFields(ctx context.Context, entries []metav1.ManagedFieldsEntry) error {
	return o.patchMetadata(ctx, metadataPatch{ManagedFields: entries})
}

// metadataPatch is a JSON merge patch, in which a nil value removes a key.
type metadataPatch struct {
	UID             types.UID                   `json:"uid"`
	ResourceVersion string                      `json:"resourceVersion"`
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	OwnerReferences *[]metav1.OwnerReference    `json:"ownerReferences,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields"`
}

func (o *operation) patchMetadata(ctx context.Context, patch metadataPatch) error {
	if o.asked.Owner.IsSuspended() {
		return ErrHalted
	}
	patch.UID, patch.ResourceVersion = o.live.GetUID(), o.live.GetResourceVersion()
	if len(patch.ManagedFields) == 0 {
		patch.ManagedFields = []metav1.ManagedFieldsEntry{{}} // An empty list would mean "no change".
	}
	encoded, err := json.Marshal(map[string]metadataPatch{"metadata": patch})
	if err != nil {
		return err
	}
	reply, err := o.api().Patch(ctx, o.entry.ID.Name, types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: o.client.Managers.Ours})
	if err != nil {
		return err
	}
	return o.setLive(reply)
}
