package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// A FluxInstance's sync has the operator make the source and the Kustomization that flux bootstrap would have committed.

type syncSpec struct {
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name,omitempty"`
	URL        string `json:"url,omitempty"`
	Ref        string `json:"ref,omitempty"`
	Path       string `json:"path,omitempty"`
	PullSecret string `json:"pullSecret,omitempty"`
	Provider   string `json:"provider,omitempty"`
	Interval   string `json:"interval,omitempty"`
}

// syncedBy returns the names of the two objects. They are blank for an instance without a sync.
func (spec instanceSpec) syncedBy() (source, root object.ID) {
	if spec.Sync == nil || spec.Sync.URL == "" {
		return source, root
	}
	root = Root
	root.Namespace = cmp.Or(spec.Namespace, root.Namespace)
	root.Name = cmp.Or(spec.Sync.Name, root.Namespace)
	return object.ID{Group: sourceGroup, Kind: cmp.Or(spec.Sync.Kind, gitRepository), Namespace: root.Namespace, Name: root.Name}, root
}

func (spec instanceSpec) source() (desired.Declaration, error) {
	id, _ := spec.syncedBy()
	s, refField := spec.Sync, "name"
	if id.Kind == ociRepository {
		refField = "tag"
	}
	return spec.make(id, map[string]any{
		"url": s.URL, "ref": map[string]string{refField: s.Ref}, "interval": cmp.Or(s.Interval, "1m"), "provider": s.Provider, "secretRef": map[string]string{"name": s.PullSecret},
	})
}

func (spec instanceSpec) root() (desired.Declaration, error) {
	source, id := spec.syncedBy()
	return spec.make(id, map[string]any{
		"interval": "10m", "path": spec.Sync.Path, "prune": true, "sourceRef": map[string]string{"kind": source.Kind, "name": source.Name},
		// The root keeps the controller's rights where tenants get a default account.
		"serviceAccountName": "kustomize-controller",
	})
}

// make returns an object with the instance's patches.
func (spec instanceSpec) make(id object.ID, fields map[string]any) (desired.Declaration, error) {
	metadata := map[string]any{"name": id.Name, "namespace": id.Namespace, "labels": struct{}{}, "annotations": struct{}{}}
	encoded, _ := json.Marshal(map[string]any{"apiVersion": id.Group + "/v1", "kind": id.Kind, "metadata": metadata, "spec": fields}) // They are texts.
	for _, text := range spec.patchesFor(id) {
		patched, err := applyPatch(encoded, text)
		if err != nil {
			return desired.Declaration{ID: id, JSON: encoded}, fmt.Errorf("%s has a patch that cannot be applied to %s", instanceID, id)
		}
		encoded = patched
	}
	return desired.Declaration{ID: id, At: object.Position{File: instanceID.String()}, JSON: encoded}, nil
}

// applyPatch takes a JSON patch or a merge patch. It runs outside a worker, and so bounds what one may copy.
func applyPatch(original []byte, text string) ([]byte, error) {
	if len(text) > maxSourceGrowth {
		return nil, errors.New("it is too long")
	}
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	if operations, notList := jsonpatch.DecodePatch(encoded); notList == nil {
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = maxSourceGrowth
		return operations.ApplyWithOptions(original, options)
	}
	// With a target, the name in a merge patch means nothing.
	only, _ := declared.Spec[json.RawMessage](encoded) // What has no spec changes none.
	return jsonpatch.MergePatch(original, fmt.Appendf(nil, `{"spec": %s}`, cmp.Or(string(only), "{}")))
}

// changesRoot reports whether the instance's patches have the agent's folder rendered or applied otherwise than the unit root would.
func (spec instanceSpec) changesRoot() bool {
	if _, id := spec.syncedBy(); id.Name == "" {
		return false
	}
	settingsOf := func(from instanceSpec) (kustomizationSpec, error) {
		d, err := from.root()
		settings, _ := declared.Spec[kustomizationSpec](d.JSON) // A faulty one differs anyway.
		settings.Timeout, settings.Wait = "", false
		return settings, err
	}
	plain, _ := settingsOf(instanceSpec{Sync: spec.Sync}) // It has no patch.
	patched, err := settingsOf(spec)
	return err != nil || !reflect.DeepEqual(plain, patched)
}

// rootOfInstance returns the Kustomization that an instance among a listed unit's declarations makes, if that matters, with the instance.
func rootOfInstance(unit config.Unit, all []desired.Declaration) []desired.Declaration {
	i := slices.IndexFunc(all, func(d desired.Declaration) bool { return d.ID == instanceID })
	if i < 0 {
		return nil
	}
	spec, _ := declared.Spec[instanceSpec](all[i].JSON) // A faulty one fails the units that rest on it.
	if !spec.changesRoot() {
		return nil
	}
	root, _ := spec.root() // The unit's translation reports a faulty patch.
	settings, _ := declared.Spec[kustomizationSpec](root.JSON)
	if root.At = all[i].At; inSource(settings.Path) != path.Clean(unit.Path) {
		return nil
	}
	return []desired.Declaration{root, all[i]}
}

// checkRoot refuses what the unit root declares if the operator renders that unit's folder otherwise. Such an instance
// is only in the cluster, or in a unit further down, so that the root could not know of it.
func (t *translation) checkRoot() error {
	instance := t.lockdown.instance
	_, id := instance.syncedBy()
	if t.Parent.IsDeclared() || t.Parent.Name != config.RootUnit || !instance.changesRoot() {
		return nil
	}
	if _, err := instance.root(); err != nil {
		return err
	}
	if t.isDeclared(id) || inSource(instance.Sync.Path) != inSource(t.Home.Path) {
		return nil
	}
	return fmt.Errorf("%s patches %s, which git does not have; commit that to %s as it is in the cluster", instanceID, id, t.Home.Path)
}

// findSource also knows the source that the instance makes.
func (t *translation) findSource(id object.ID) (d desired.Declaration, isFound bool, err error) {
	if d, isFound = t.Find(id); isFound {
		return d, true, nil
	}
	if synced, _ := t.lockdown.instance.syncedBy(); synced != id {
		return d, false, nil
	}
	d, err = t.lockdown.instance.source()
	return d, true, err
}

// isSyncs reports whether a source is the instance's, and stands for the agent's own repository.
func (t *translation) isSyncs(id object.ID) bool {
	synced, _ := t.lockdown.instance.syncedBy()
	return synced == id && !t.isDeclared(id) && (isBootstraps(id) || inSource(t.lockdown.instance.Sync.Path) == inSource(t.Home.Path))
}
