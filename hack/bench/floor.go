package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

// oneOff is a subject that leaves no process behind, and fetches with git itself.
type oneOff struct {
	*trial
	clone sandbox.Repo
}

func (*oneOff) processes() []int { return nil }
func (*oneOff) stop()            {}

func (o *oneOff) prepareClone(ctx context.Context) error {
	o.clone = sandbox.Repo{Dir: o.File("clone")}
	_, err := o.Repo.Git(ctx, "clone", "--quiet", "--bare", o.URL, o.clone.Dir)
	return err
}

func (o *oneOff) fetch(ctx context.Context) error {
	_, err := o.clone.Git(ctx, "fetch", "--quiet", "--no-auto-gc", "origin", "main:main")
	return err
}

// inTwoSteps puts what others need to exist first.
func inTwoSteps(manifests []string) [2][]string {
	var steps [2][]string
	for _, m := range manifests {
		if strings.Contains(m, "\nkind: CustomResourceDefinition\n") || strings.Contains(m, "\nkind: Namespace\n") {
			steps[0] = append(steps[0], m)
		} else {
			steps[1] = append(steps[1], m)
		}
	}
	return steps
}

// floor is one raw server-side apply for each object, 16 at a time.
type floor struct {
	oneOff
	client *kube.Client
	kinds  *kube.Kinds
	steps  [2][]*unstructured.Unstructured
}

func newFloor(t *trial) subject { return &floor{oneOff: oneOff{trial: t}} }

func parse(manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	_ = yaml.Unmarshal([]byte(manifest), obj) // The server refuses what does not parse.
	return obj
}

func (f *floor) prepare(ctx context.Context) (err error) {
	for i, step := range inTwoSteps(f.manifests) {
		for _, m := range step {
			f.steps[i] = append(f.steps[i], parse(m))
		}
	}
	f.kinds = kube.NewKinds(f.Client)
	f.client, err = kube.NewClient(f.Subject)
	return errors.Join(err, f.prepareClone(ctx))
}

// awaitKind waits for a CRD that was just applied to be served.
func awaitKind(ctx context.Context, kinds *kube.Kinds, kind schema.GroupVersionKind) (resource object.Resource, err error) {
	err = rig.Await(ctx, kind.Kind, 20*time.Millisecond, func(ctx context.Context) (bool, error) {
		found, unserved := kinds.Find(ctx, kind, time.Now())
		resource = found
		return unserved == nil, nil
	})
	return resource, err
}

func applyAll(ctx context.Context, client *kube.Client, kinds *kube.Kinds, objects ...*unstructured.Unstructured) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, obj := range objects {
		group.Go(func() error {
			resource, err := awaitKind(ctx, kinds, obj.GroupVersionKind())
			if err == nil {
				_, err = client.For(resource, resource.ID(cmp.Or(obj.GetNamespace(), rig.Namespace), "")).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "floor", Force: true})
			}
			return err
		})
	}
	return group.Wait()
}

func (f *floor) sync(ctx context.Context) error {
	return errors.Join(applyAll(ctx, f.client, f.kinds, f.steps[0]...), applyAll(ctx, f.client, f.kinds, f.steps[1]...))
}

func (f *floor) trigger(ctx context.Context, deployment string) error {
	return errors.Join(f.fetch(ctx), f.drifted(ctx, deployment))
}

func (f *floor) drifted(ctx context.Context, deployment string) error {
	return applyAll(ctx, f.client, f.kinds, parse(deployment))
}

// kubectl applies all rendered objects each time, as a pipeline would.
type kubectl struct {
	oneOff
	// kinds are those that must be served before the second step, since kubectl does not wait.
	kinds map[schema.GroupVersionKind]bool
}

func newKubectl(t *trial) subject {
	return &kubectl{oneOff{trial: t}, map[schema.GroupVersionKind]bool{}}
}

func (k *kubectl) prepare(ctx context.Context) error {
	for _, m := range k.manifests {
		k.kinds[parse(m).GroupVersionKind()] = true
	}
	return k.prepareClone(ctx)
}

func (k *kubectl) sync(ctx context.Context) error {
	steps := inTwoSteps(k.manifests)
	if len(steps[0]) > 0 {
		if err := k.apply(ctx, steps[0]); err != nil {
			return err
		}
		for kind := range k.kinds {
			if _, err := awaitKind(ctx, k.Control.Kinds, kind); err != nil {
				return err
			}
		}
	}
	return k.apply(ctx, steps[1])
}

func (k *kubectl) apply(ctx context.Context, manifests []string) error {
	path, err := sandbox.Tool("kubectl")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, "apply", "--server-side", "--filename=-", "--kubeconfig", k.SubjectKubeconfig, "--cache-dir", k.File("kubectl"))
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(manifests, separator)), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl: %w", err)
	}
	return nil
}

func (k *kubectl) trigger(ctx context.Context, deployment string) error {
	// The changed app goes in the middle, where one is on average.
	name := "name: " + parse(deployment).GetName() + ","
	k.manifests = slices.DeleteFunc(k.manifests, func(m string) bool { return strings.Contains(m, name) && strings.Contains(m, "kind: Deployment") })
	k.manifests = slices.Insert(k.manifests, len(k.manifests)/2, deployment)
	return errors.Join(k.fetch(ctx), k.sync(ctx))
}
