package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/joho/godotenv"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// KSOPS is a plugin of kustomize's whose output is the objects in some files that sops encrypted.
// Those are decrypted here like any other file, so the plugin is never run.

// With these, a plugin's output tells kustomize how to take it. The last is what kustomize makes of the second.
const (
	behaviorKey  = "kustomize.config.k8s.io/behavior"
	needsHashKey = "kustomize.config.k8s.io/needs-hash"
	hashedKey    = "internal.config.kubernetes.io/needsHashSuffix"
)

type ksopsGenerator struct {
	Files      []string     `json:"files"`
	SecretFrom []secretFrom `json:"secretFrom"`
}

// secretFrom makes a Secret of whole files, which may be written KEY=FILE, and of files of variables.
type secretFrom struct {
	Metadata    types.ObjectMeta `json:"metadata"`
	Type        string           `json:"type"`
	Files       []string         `json:"files"`
	BinaryFiles []string         `json:"binaryFiles"`
	Envs        []string         `json:"envs"`
}

// decryption is that of the generators of one kustomization.
type decryption struct {
	*servedFiles
	dir  string
	into *types.Kustomization
}

func (s *servedFiles) decryptAll(ctx context.Context, v visit, k *types.Kustomization, documents [][]byte) error {
	for _, document := range documents {
		var g ksopsGenerator
		if json.Unmarshal(document, &g) != nil || g.Files == nil && g.SecretFrom == nil {
			return errors.New("a ksops generator needs a list of files, or secretFrom")
		}
		if err := (decryption{s, v.dir, k}).generate(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (d decryption) generate(ctx context.Context, g ksopsGenerator) error {
	for _, file := range g.Files {
		if err := d.addFile(ctx, file); err != nil {
			return err
		}
	}
	for _, from := range g.SecretFrom {
		if err := d.addSecret(ctx, from); err != nil {
			return err
		}
	}
	return nil
}

func (d decryption) open(ctx context.Context, file string) (name string, content []byte, err error) {
	if name, err = d.job.Files.Join(d.dir, file); err == nil {
		content, err = d.job.Read(ctx, name)
	}
	return name, content, err
}

// quoteNeedsHash takes a boolean, as kustomize does from a plugin.
func quoteNeedsHash(fields map[string]any, _ *yaml.Node, _ parse.Locator) (map[string]any, error) {
	at := []string{"metadata", "annotations", needsHashKey}
	if needsHash, isBoolean, _ := unstructured.NestedBool(fields, at...); isBoolean {
		return fields, unstructured.SetNestedField(fields, strconv.FormatBool(needsHash), at...)
	}
	return fields, nil
}

func (d decryption) addFile(ctx context.Context, file string) error {
	name, content, err := d.open(ctx, file)
	if err != nil {
		return err
	}
	manifests, isForeign, err := parse.Manifests(name, content, quoteNeedsHash)
	if isForeign {
		return fmt.Errorf("%s has no Kubernetes object", name)
	}
	for i := 0; err == nil && i < len(manifests); i++ {
		err = d.add(name, manifest.Parse(manifests[i].JSON))
	}
	return err
}

// variablesIn runs in a worker, since each variable may be many times the one before.
var variablesIn = worker.NewEvaluator("variables", func(content []byte, _ worker.Ask[struct{}, struct{}]) ([][]byte, error) {
	variables, err := godotenv.UnmarshalBytes(content)
	if err != nil {
		return nil, errors.New("it is no file of variables") // The library's error quotes it.
	}
	encoded, err := json.Marshal(variables)
	return [][]byte{encoded}, err
})

func (d decryption) addSecret(ctx context.Context, from secretFrom) error {
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: from.Metadata.Name, Namespace: from.Metadata.Namespace, Labels: from.Metadata.Labels, Annotations: from.Metadata.Annotations},
		Type:       corev1.SecretType(from.Type), StringData: map[string]string{}, Data: map[string][]byte{},
	}
	for i, written := range slices.Concat(from.Files, from.BinaryFiles) {
		key, file, hasKey := strings.Cut(written, "=")
		if !hasKey {
			key, file = path.Base(written), written
		}
		_, content, err := d.open(ctx, file)
		switch {
		case err != nil:
			return err
		case i < len(from.Files):
			secret.StringData[key] = string(content)
		default:
			secret.Data[key] = content
		}
	}
	for _, file := range from.Envs {
		name, content, err := d.open(ctx, file)
		if err != nil {
			return err
		}
		variables, err := variablesIn.Run(ctx, d.job.Workers, name, content, nil)
		if err == nil {
			err = cmp.Or(d.job.Count(variables[0]), json.Unmarshal(variables[0], &secret.StringData))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	encoded, _ := json.Marshal(secret) // The type always encodes.
	return d.add(d.dir, manifest.Parse(encoded))
}

// add makes an object a resource of the kustomization, unless it is to take the place of a base's.
func (d decryption) add(origin string, obj *unstructured.Unstructured) error {
	annotations := obj.GetAnnotations()
	behavior := types.NewGenerationBehavior(annotations[behaviorKey])
	needsHash, err := strconv.ParseBool(cmp.Or(annotations[needsHashKey], "false"))
	if err != nil {
		return fmt.Errorf("%s: %s must be true or false", origin, needsHashKey)
	}
	delete(annotations, behaviorKey)
	delete(annotations, needsHashKey)
	if len(annotations) == 0 && !needsHash {
		annotations = nil
	}
	if behavior == types.BehaviorMerge || behavior == types.BehaviorReplace {
		options := &types.GeneratorOptions{Labels: obj.GetLabels(), Annotations: annotations, DisableNameSuffixHash: !needsHash}
		return d.addOverBase(origin, obj, types.GeneratorArgs{Name: obj.GetName(), Namespace: obj.GetNamespace(), Behavior: behavior.String(), Options: options})
	}
	if needsHash {
		annotations[hashedKey] = "enabled"
	}
	obj.SetAnnotations(annotations)
	encoded, _ := obj.MarshalJSON() // It came from JSON.
	d.into.Resources = append(d.into.Resources, d.makeFile(origin, yamldoc.Clean(encoded)))
	return d.job.Count(encoded)
}

// addOverBase uses kustomize's own generator, since only a generator can merge or replace.
func (d decryption) addOverBase(origin string, obj *unstructured.Unstructured, args types.GeneratorArgs) error {
	var secret corev1.Secret
	encoded, _ := obj.MarshalJSON() // It came from JSON.
	if obj.GetKind() != "Secret" || json.Unmarshal(encoded, &secret) != nil {
		return fmt.Errorf("%s: only a valid Secret can have the behavior %s", origin, args.Behavior)
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, text := range secret.StringData {
		data[key] = []byte(text)
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		args.FileSources = append(args.FileSources, key+"="+d.makeFile(origin, data[key]))
	}
	args.Options.Immutable = secret.Immutable != nil && *secret.Immutable
	d.into.SecretGenerator = append(d.into.SecretGenerator, types.SecretArgs{GeneratorArgs: args, Type: string(secret.Type)})
	return d.job.Count(encoded)
}

// makeFile returns the name by which the kustomization reads some content.
func (d decryption) makeFile(origin string, content []byte) string {
	name := fmt.Sprintf(".ksops-%d.yaml", len(d.made))
	d.made[path.Join(d.dir, name)], d.origins[path.Join(d.dir, name)] = [][]byte{content}, origin
	return name
}
