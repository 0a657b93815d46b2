package resourceset

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// CopyFrom is the annotation of a ConfigMap or a Secret that names another, as NAMESPACE/NAME, whose data it gets.
const CopyFrom = flux.OperatorPrefix + "copyFrom"

// refusedKeys are the annotations that would change an object, and are not honoured.
var refusedKeys = []string{flux.OperatorPrefix + "checksumFrom", flux.OperatorPrefix + "convertKubeConfigFrom"}

// Render adds the objects of a ResourceSet to the job.
func Render(ctx context.Context, j *render.Job, set Set) error {
	at := object.Position{File: set.File}
	objects, err := evaluator.Run(ctx, j.Workers, j.Unit.Namespace+"/"+j.Unit.Name, set, nil)
	if err != nil {
		return files.Errorf(at, "ResourceSet %s: %w", j.Unit.Name, err)
	}
	if err := cmp.Or(j.AddDocuments(objects, at), j.AddMetadata()); err != nil {
		return err
	}
	for i, m := range j.Manifests {
		if m.JSON, err = heedAnnotations(ctx, j, m); err != nil {
			return files.Errorf(at, "%s: %w", m.ID, err)
		}
		if err := j.Replace(i, m); err != nil {
			return err
		}
	}
	j.Remarks = render.FindRemarks(j.Manifests)
	return nil
}

func heedAnnotations(ctx context.Context, j *render.Job, m object.Manifest) ([]byte, error) {
	obj := manifest.Parse(m.JSON)
	annotations := obj.GetAnnotations()
	// A pod template can have the first too. The templates of another ResourceSet are that one's to judge.
	for _, key := range refusedKeys {
		if bytes.Contains(m.JSON, []byte(`"`+key+`":`)) && !flux.IsGroup(m.ID.Group) {
			return nil, fmt.Errorf("the annotation %s cannot be honoured; a kustomization's generator names an object by its content", key)
		}
	}
	if annotations[flux.OperatorPrefix+"recreateOnFailure"] == "enabled" {
		j.Notice("%s: %s: recreateOnFailure is not honoured; retries tries a failed hook again", m.Position, m.ID)
	}
	if source := annotations[CopyFrom]; source != "" && kinds.IsConfig(m.ID) {
		if err := copyData(ctx, j, obj, source); err != nil {
			return nil, fmt.Errorf("copyFrom: %w", err)
		}
		m.JSON, _ = obj.MarshalJSON() // It came from JSON.
	}
	if annotations[flux.OperatorPrefix+"force"] == "enabled" {
		m.JSON = parse.WithMetadata(m, nil, map[string]string{object.AnnotationRecreate: "true"})
	}
	return m.JSON, nil
}

// SplitSource reads the value of CopyFrom. A name alone would stand for one of the agent's own, which is read with the agent's rights.
func SplitSource(source string) (namespace, name string, isValid bool) {
	namespace, name, _ = strings.Cut(source, "/")
	return namespace, name, len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0
}

func copyData(ctx context.Context, j *render.Job, into *unstructured.Unstructured, source string) error {
	namespace, name, isValid := SplitSource(source)
	from := render.Data{Kind: into.GetKind(), Name: source}
	if !isValid {
		return errors.New("it must be NAMESPACE/NAME")
	}
	if !j.CanRead(from) {
		j.Notice("copyFrom: %s %s is in the cluster, so its data is %s", from.Kind, source, render.LeftOutOffline)
		return nil
	}
	data, err := j.ReadData(ctx, from)
	if err != nil {
		return err
	}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		delete(into.Object, field)
	}
	for key, value := range data {
		field, text := "data", base64.StdEncoding.EncodeToString(value)
		switch {
		case from.Kind == render.KindSecret:
			j.Secrets.Add(string(value))
		case utf8.Valid(value):
			text = string(value)
		default:
			field = "binaryData"
		}
		_ = unstructured.SetNestedField(into.Object, text, field, key) // The field has just been deleted.
	}
	if from.Kind != render.KindSecret || into.Object["type"] != nil || j.Cluster == nil {
		return nil
	}
	// A pull Secret is of no use without its type.
	original, err := j.Cluster.Lookup(ctx, "v1", from.Kind, namespace, name)
	if kind := manifest.Parse(original).Object["type"]; kind != nil {
		into.Object["type"] = kind
	}
	return j.Doubt(err)
}
