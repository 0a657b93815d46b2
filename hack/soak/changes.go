package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/object"
)

// Beside the apps, two plain units and a declared one pass the ConfigMap "moving" around, and one
// gains and loses those named "passing". The unit "gated" goes after the same unit of a second agent.

const (
	clusterSettings = "apiVersion: holdfast.dev/v1\nkind: Config\ncluster: {name: %s}\nfleet: {url: %q}\nunits: [%s]\n"
	declaration     = "{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: %s}, spec: {path: ../../declared/%[1]s}}\n"
)

var homesOfMoving = []string{"apps/left", "apps/right", "declared/staying"}

func configMap(name string, value int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {key: '%d'}}\n", name, rig.Namespace, value)
}

func (s *soak) commitFirst(ctx context.Context) (err error) {
	files := s.Files(1)
	files["apps/left/a.yaml"], files["apps/right/a.yaml"], files["apps/left/moving.yaml"] = configMap("left", 0), configMap("right", 0), configMap("moving", 0)
	for _, name := range []string{"staying", "visiting"} {
		files["apps/right/"+name+".yaml"], files["declared/"+name+"/a.yaml"] = fmt.Sprintf(declaration, name), configMap("passing-"+name, 0)
	}
	files["declared/staying/a.yaml"], files["gated/a.yaml"] = configMap("declared", 0), configMap("gated", 0)
	reports := s.File("reports.git")
	if _, err := s.Repo.Git(ctx, "init", "--quiet", "--bare", reports); err != nil {
		return err
	}
	files["holdfast.yaml"] = fmt.Sprintf(clusterSettings, "production", reports, "{path: apps/*}, {path: gated, after: {clusters: [staging], soak: 2s}}")
	files["staging/holdfast.yaml"] = fmt.Sprintf(clusterSettings, "staging", reports, "{path: ../gated, targetNamespace: default}")
	s.revision, err = s.Repo.Commit(ctx, files)
	return err
}

func (s *soak) commit(ctx context.Context, n int) (err error) {
	if n > 1 && s.random.IntN(10) == 0 {
		return s.revert(ctx)
	}
	// Versions recur, so that ReplicaSets do not pile up.
	files := s.App(s.random.IntN(s.Apps), 1+s.random.IntN(5))
	switch passing := fmt.Sprint("passing-", s.random.IntN(8)); s.random.IntN(9) {
	case 0:
		for _, home := range homesOfMoving {
			files[home+"/moving.yaml"] = ""
		}
		files[homesOfMoving[n%len(homesOfMoving)]+"/moving.yaml"] = configMap("moving", n)
	case 1:
		files["apps/left/"+passing+".yaml"] = configMap(passing, n)
	case 2:
		files["apps/left/"+passing+".yaml"] = ""
	case 3:
		files["gated/a.yaml"] = configMap("gated", n)
	case 4:
		files["apps/right/visiting.yaml"] = []string{"", fmt.Sprintf(declaration, "visiting")}[n%2]
	}
	// With this the cache fills, and must be replaced, every two minutes.
	padding := make([]byte, 64<<10)
	_, _ = rand.Read(padding) // It never fails.
	files["padding.bin"] = string(padding)
	s.counts["commits"]++
	s.revision, err = s.Repo.Commit(ctx, files)
	return err
}

func (s *soak) revert(ctx context.Context) (err error) {
	s.counts["reverts"]++
	if _, err := s.Repo.Git(ctx, "revert", "--no-commit", "HEAD"); err != nil {
		return err
	}
	s.revision, err = s.Repo.Commit(ctx, nil)
	return err
}

// pin holds a unit, or the agent for an empty name, at a recent commit.
func (s *soak) pin(ctx context.Context, unit string) error {
	s.counts["pins"]++
	earlier, err := s.Repo.Git(ctx, "rev-parse", fmt.Sprint("HEAD~", 1+s.random.IntN(20)))
	if err != nil {
		return err
	}
	return s.Control.Ask(ctx, unit, control.Annotations{object.AnnotationPin: strings.TrimSpace(earlier)})
}

func (s *soak) unpin(ctx context.Context) error {
	none := control.Annotations{object.AnnotationPin: ""}
	return errors.Join(s.Control.Ask(ctx, "", none), s.Control.Ask(ctx, "left", none))
}

func (s *soak) editByHand(ctx context.Context) {
	name, options := s.Name(s.random.IntN(s.Apps)), metav1.PatchOptions{FieldManager: "kubectl-edit"}
	var err error
	switch s.random.IntN(4) {
	case 0:
		patch := `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "example.com/by-hand"}]}}}}`
		_, err = s.Client.AppsV1().Deployments(rig.Namespace).Patch(ctx, name, types.StrategicMergePatchType, []byte(patch), options)
	case 1:
		_, err = s.Client.CoreV1().Services(rig.Namespace).Patch(ctx, name, types.MergePatchType, []byte(`{"spec": {"selector": {"by": "hand"}}}`), options)
	case 2:
		_, err = s.Client.CoreV1().ConfigMaps(rig.Namespace).Patch(ctx, "moving", types.MergePatchType, []byte(`{"data": {"key": "by-hand"}}`), options)
	default:
		err = s.Client.CoreV1().ConfigMaps(rig.Namespace).Delete(ctx, fmt.Sprint("passing-", s.random.IntN(8)), metav1.DeleteOptions{})
	}
	if err == nil {
		s.counts["hand edits"]++
	}
}
