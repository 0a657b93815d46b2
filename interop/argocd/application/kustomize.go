package application

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/render/kustomize"
)

// editKustomization does what Argo CD has "kustomize edit" do.
func (p *part) editKustomization(ctx context.Context, editing *kustomize.Editing) error {
	k := editing.Kustomization
	o := p.Kustomize
	k.Namespace, k.NamePrefix, k.NameSuffix = cmp.Or(o.Namespace, k.Namespace), cmp.Or(o.NamePrefix, k.NamePrefix), cmp.Or(o.NameSuffix, k.NameSuffix)
	k.Patches = append(k.Patches, o.Patches...)
	for _, image := range o.Images {
		setImage(k, parseImage(p.expand(image)))
	}
	// The edit sorts them, and each is applied to the result of those before it.
	if len(o.Images) > 0 {
		slices.SortStableFunc(k.Images, func(a, b types.Image) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, replica := range o.Replicas {
		count, err := replica.Count.Int64()
		if err != nil {
			return fmt.Errorf("kustomize.replicas: the count of %s is no whole number", replica.Name)
		}
		k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == replica.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	p.addCommonMetadata(k)
	var components []string
	for _, component := range o.Components {
		name, err := editing.Locate(ctx, component)
		if err != nil {
			return err
		}
		components = append(components, name)
	}
	return editing.AddComponents(ctx, components, o.IgnoreMissingComponents)
}

func (p *part) addCommonMetadata(k *types.Kustomization) {
	o := p.Kustomize
	if len(o.CommonLabels) > 0 {
		label := types.Label{Pairs: map[string]string{}, IncludeSelectors: !o.LabelWithoutSelector, IncludeTemplates: o.LabelIncludeTemplates}
		for key, value := range o.CommonLabels {
			label.Pairs[key] = p.expand(value)
			if label.IncludeSelectors {
				delete(k.CommonLabels, key) //nolint:staticcheck // People still write it.
			}
		}
		k.Labels = append(k.Labels, label)
	}
	for key, value := range o.CommonAnnotations {
		if o.CommonAnnotationsEnvsubst {
			value = p.expand(value)
		}
		if k.CommonAnnotations == nil {
			k.CommonAnnotations = map[string]string{}
		}
		k.CommonAnnotations[key] = value
	}
}

var imageForm = regexp.MustCompile(`^(.*?)(?::([^:/@]*))?(?:@(.*))?$`)

// parseImage reads NAME[=NEW][:TAG][@DIGEST].
func parseImage(text string) types.Image {
	name, replacement, isRenamed := strings.Cut(text, "=")
	if !isRenamed {
		replacement = name
	}
	parts := imageForm.FindStringSubmatch(strings.ReplaceAll(replacement, "\n", ""))
	if !isRenamed {
		return types.Image{Name: parts[1], NewTag: parts[2], Digest: parts[3]}
	}
	return types.Image{Name: name, NewName: parts[1], NewTag: parts[2], Digest: parts[3]}
}

// setImage replaces the entry of that name, but for the parts that are written as "*".
func setImage(k *types.Kustomization, image types.Image) {
	i := slices.IndexFunc(k.Images, func(other types.Image) bool { return other.Name == image.Name })
	if i < 0 {
		i, k.Images = len(k.Images), append(k.Images, types.Image{})
	}
	unlessKept := func(written, before string) string {
		if written == "*" {
			return before
		}
		return written
	}
	before := k.Images[i]
	k.Images[i] = types.Image{
		Name: image.Name, NewName: unlessKept(image.NewName, before.NewName),
		NewTag: unlessKept(image.NewTag, before.NewTag), Digest: unlessKept(image.Digest, before.Digest),
	}
}
