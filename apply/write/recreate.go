package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

const recreateAdvice = "annotate the manifest with " + object.AnnotationRecreate + `: "true" to delete the object and create it again`

// immutableError is a refusal to change a field. It replaces the server's text,
// which dumps the whole value.
type immutableError struct {
	text    string
	refusal error
}

func (e *immutableError) Error() string { return e.text }
func (e *immutableError) Unwrap() error { return e.refusal }

func (o *operation) immutable(refusal error, advice string) error {
	return &immutableError{prose.List(o.immutableFields(refusal), 5) + " is immutable; " + advice, refusal}
}

func (o *operation) immutableFields(refusal error) []string {
	names := kube.ImmutableFields(refusal)
	// Some kinds blame the whole spec, and list what in it may change.
	if slices.Equal(names, []string{"spec"}) && o.entry.Applied != nil {
		before, _ := manifest.Parse(o.entry.Applied.Manifest).Object["spec"].(map[string]any)
		after, _ := o.manifest.Object["spec"].(map[string]any)
		var changed []string
		for _, key := range slices.Sorted(maps.Keys(after)) {
			if !reflect.DeepEqual(before[key], after[key]) && !strings.Contains(refusal.Error(), "'"+key+"'") {
				changed = append(changed, "spec."+key)
			}
		}
		if len(changed) > 0 {
			names = changed
		}
	}
	return names
}

// recreate replaces an object whose immutable field has changed, if its
// manifest asks for that and nothing can be lost by it.
func (o *operation) recreate(ctx context.Context, refusal error) (Result, error) {
	if err := o.checkRecreate(ctx, refusal); err != nil {
		return Result{}, err
	}
	if err := o.noteScale(ctx); err != nil {
		return Result{}, err
	}
	result, err := o.replace(ctx, o.propagation(ctx))
	if err == nil && !result.Changed {
		err = fmt.Errorf("it is being recreated, and waits for %s", finalizersOf(o.live))
	}
	return result, err
}

// mayRecreate also lets an ordinary Job take the place of a hook's that has its name.
func (o *operation) mayRecreate() bool {
	followsHook := o.entry.Applied != nil && o.entry.Applied.Hook && kinds.Ends(o.entry.ID)
	return o.options.Recreate || followsHook || o.undoesRecreation()
}

// undoesRecreation reports whether the write goes back from a manifest that has asked for it. Nobody can annotate the earlier one.
func (o *operation) undoesRecreation() bool {
	return o.asked.GoesBack && o.entry.Applied != nil && o.entry.Applied.Options().Recreate
}

func (o *operation) checkRecreate(ctx context.Context, refusal error) error {
	if !o.mayRecreate() {
		return o.immutable(refusal, recreateAdvice)
	}
	err := errors.New("this agent did not create it; delete it by hand")
	if o.isOurs() && !o.entry.Provisional {
		err = o.checkDisposable(ctx)
	}
	if err != nil {
		return o.immutable(refusal, "it was not recreated, because "+err.Error())
	}
	return nil
}

// replace deletes the live object and creates the version, now or once it is gone.
func (o *operation) replace(ctx context.Context, dependants metav1.DeletionPropagation) (Result, error) {
	if err := o.delete(ctx, dependants); err != nil {
		return Result{Unsure: !kube.IsRefusal(err) && !errors.Is(err, ErrHalted)}, err
	}
	if err := o.readOnceOrphaned(ctx); err != nil {
		return Result{Unsure: true}, err
	}
	if o.live != nil {
		return o.postpone(0, ""), nil
	}
	return Result{Changed: true}, o.create(ctx)
}

// checkDisposable says why the live object must not be replaced, if so.
func (o *operation) checkDisposable(ctx context.Context) error {
	if agent, ok := o.client.Managers.OtherAgent(o.live); ok {
		return fmt.Errorf("it is managed by the Holdfast agent %s", agent)
	}
	if err := o.asked.CheckDisposable(ctx, Live{o}); err != nil {
		return err
	}
	if o.hasUndeclaredKeys() {
		return errors.New("it holds keys that git has never declared")
	}
	if err := o.checkAsNew(ctx); err != nil {
		return fmt.Errorf("its replacement would be refused: %w", err)
	}
	return nil
}

// hasUndeclaredKeys reports whether others have filled in a Secret or ConfigMap.
func (o *operation) hasUndeclaredKeys() bool {
	if !kinds.IsConfig(o.entry.ID) {
		return false
	}
	keysOf := func(obj *unstructured.Unstructured) []string {
		data, _ := obj.Object["data"].(map[string]any)
		binary, _ := obj.Object["binaryData"].(map[string]any)
		return slices.AppendSeq(slices.Collect(maps.Keys(data)), maps.Keys(binary))
	}
	declared := keysOf(o.manifest)
	if o.entry.Applied != nil {
		before, _, _ := manifest.Normalize(o.entry.ID, o.entry.Applied.Manifest)
		declared = append(declared, keysOf(before)...)
	}
	return slices.ContainsFunc(keysOf(o.live), func(key string) bool { return !slices.Contains(declared, key) })
}

// serviceAllocations are the fields of a Service's spec that the server chooses if they are left out.
var serviceAllocations = []string{"clusterIP", "clusterIPs", "healthCheckNodePort"}

// dropAllocations removes from a Service the address and ports that the live one
// holds, which its deletion would set free.
func dropAllocations(body, live *unstructured.Unstructured) {
	spec, _ := body.Object["spec"].(map[string]any)
	liveSpec, _ := live.Object["spec"].(map[string]any)
	for _, key := range serviceAllocations {
		if reflect.DeepEqual(spec[key], liveSpec[key]) && !isHeadless(spec[key]) {
			delete(spec, key)
		}
	}
	ports, _ := spec["ports"].([]any)
	livePorts, _ := liveSpec["ports"].([]any)
	for _, item := range ports {
		port, _ := item.(map[string]any)
		if slices.ContainsFunc(livePorts, func(other any) bool {
			held, _ := other.(map[string]any)
			return reflect.DeepEqual(held["nodePort"], port["nodePort"])
		}) {
			delete(port, "nodePort")
		}
	}
}

// isHeadless reports whether the value of clusterIP or clusterIPs asks for no address.
func isHeadless(address any) bool {
	return fields.Equal(address, corev1.ClusterIPNone) || fields.Equal(address, []any{corev1.ClusterIPNone})
}

// delete deletes exactly the object that was read. It does not wait for
// finalizers or dependants.
func (o *operation) delete(ctx context.Context, dependants metav1.DeletionPropagation) error {
	if o.asked.MayDelete == nil || !o.asked.MayDelete() {
		return ErrHalted
	}
	err := o.api().Delete(ctx, o.entry.ID.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(o.live.GetUID()), ResourceVersion: new(o.live.GetResourceVersion())},
		PropagationPolicy: &dependants,
	})
	if kube.IsGone(err) {
		return nil
	}
	return err
}
