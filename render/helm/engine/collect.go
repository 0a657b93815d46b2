package engine

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// collect turns what the templates wrote into objects, in Helm's order.
func (r *chartRender) collect(rendered map[string]string) error {
	hooks, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	for _, crd := range r.crds() {
		for _, document := range documentsOf(string(crd.File.Data)) {
			err = cmp.Or(err, r.add(crd.Filename, document))
		}
	}
	if r.Wanted != nil {
		err = cmp.Or(err, r.collectUnknownHooks(rendered))
	}
	for _, m := range manifests {
		err = cmp.Or(err, r.add(m.Name, m.Content))
	}
	for _, hook := range hooks {
		isSkipped := r.SkipHooks || r.SkipTests && slices.Contains(hook.Events, helmrelease.HookTest)
		if !isSkipped && !r.isIdleTwin(hook, hooks) {
			err = cmp.Or(err, r.add(hook.Path, hook.Manifest))
		}
	}
	return err
}

func documentsOf(text string) (documents []string) {
	numbered := releaseutil.SplitManifests(text)
	for i := range len(numbered) {
		documents = append(documents, numbered[fmt.Sprint("manifest-", i)])
	}
	return documents
}

// isIdleTwin finds a hook that has another's name, and is not needed. kustomize takes only one object of a name.
func (r *chartRender) isIdleTwin(hook *helmrelease.Hook, all []*helmrelease.Hook) bool {
	isTwin := slices.ContainsFunc(all, func(other *helmrelease.Hook) bool {
		return other != hook && other.Kind == hook.Kind && other.Name == hook.Name
	})
	return isTwin && !slices.ContainsFunc(hook.Events, func(event helmrelease.HookEvent) bool {
		_, occasion, _ := strings.Cut(event.String(), "-")
		return occasion == "install" || occasion == "upgrade" || occasion == "delete" && r.Wanted != nil
	})
}

// collectUnknownHooks goes through what Helm drops for a hook that it does not know. It
// keeps the CRDs that are meant for Helm 2, unless their API is as old, and names the rest.
func (r *chartRender) collectUnknownHooks(rendered map[string]string) error {
	for _, file := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasPrefix(path.Base(file), "_") || !strings.Contains(rendered[file], helmrelease.HookAnnotation) {
			continue
		}
		for _, document := range documentsOf(rendered[file]) {
			if !isDropped(file, document) {
				continue
			}
			var head releaseutil.SimpleHead
			_ = yaml.Unmarshal([]byte(document), &head) // Helm has just read its annotation.
			hook := head.Metadata.Annotations[helmrelease.HookAnnotation]
			if !strings.Contains(hook, policy.CRDInstall) || head.Version == "apiextensions.k8s.io/v1beta1" {
				r.notices = append(r.notices, fmt.Sprintf("%s %s is left out, as by Helm, which does not know the hook %q", head.Kind, head.Metadata.Name, hook))
			} else if err := r.addUnlessSkipped(file, document); err != nil {
				return err
			}
		}
	}
	return nil
}

func isDropped(file, document string) bool {
	if !strings.Contains(document, helmrelease.HookAnnotation) {
		return false
	}
	hooks, manifests, err := releaseutil.SortManifests(map[string]string{file: document}, nil, nil)
	return err == nil && len(hooks)+len(manifests) == 0
}

func (r *chartRender) addUnlessSkipped(file, crd string) error {
	if r.SkipCRDs {
		return nil
	}
	return r.add(file, crd)
}

// add lets the last of two equal keys win, as Helm does. Many charts rely on it.
func (r *chartRender) add(file, document string) error {
	encoded, err := yaml.YAMLToJSON([]byte(strings.TrimSuffix(document, "\n") + "\n"))
	if err != nil {
		return fmt.Errorf("YAML parse error on %s: %w", file, err)
	}
	if _, name, _ := strings.Cut(file, "/"); string(encoded) != "null" {
		r.objects = append(r.objects, manifest.Built{JSON: encoded, Origin: name})
	}
	return nil
}
