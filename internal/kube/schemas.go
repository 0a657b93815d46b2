package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const (
	// schemaLife is short because schemas are large, seldom needed, and change with their CRD.
	schemaLife = time.Minute
	// The server takes a moment to publish the schema of a new CRD.
	schemaTimeout = 3 * time.Second
	schemaPoll    = 200 * time.Millisecond
)

// ErrNoSchema is wrapped by the error for a kind whose schema cannot be had, now or on another try.
var ErrNoSchema = errors.New("the cluster publishes no usable schema for its kind")

// Schema is what the server publishes of a kind.
type Schema struct {
	// Types knows how the server merges the kind's lists and maps.
	Types   managedfields.TypeConverter
	OpenAPI *spec.Schema
}

// Schemas reads OpenAPI documents when they are asked for, and keeps each for a short while.
type Schemas struct {
	client *Client

	mu        sync.Mutex
	documents map[schema.GroupVersion]*document
}

// document holds the schemas of one API version. A kind that it is known to lack has nil.
type document struct {
	mu    sync.Mutex
	kinds map[string]*Schema
}

// NewSchemas returns a Schemas that has read nothing.
func NewSchemas(client *Client) *Schemas {
	return &Schemas{client: client, documents: map[schema.GroupVersion]*document{}}
}

// Of returns a kind's schema. Callers that ask for one API version share a request.
func (s *Schemas) Of(ctx context.Context, kind schema.GroupVersionKind) (*Schema, error) {
	d := s.document(kind.GroupVersion())
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.kinds[kind.Kind]; !known {
		if err := s.await(ctx, kind, d); err != nil {
			return nil, err
		}
	}
	if d.kinds[kind.Kind] == nil {
		return nil, ErrNoSchema
	}
	return d.kinds[kind.Kind], nil
}

// Forget has an API version's schemas read again when they are next asked for.
func (s *Schemas) Forget(version schema.GroupVersion) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.documents, version)
}

func (s *Schemas) document(version schema.GroupVersion) *document {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.documents[version] == nil {
		s.documents[version] = &document{kinds: map[string]*Schema{}}
		time.AfterFunc(schemaLife, func() { s.Forget(version) })
	}
	return s.documents[version]
}

func (s *Schemas) await(ctx context.Context, kind schema.GroupVersionKind, d *document) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, schemaPoll, schemaTimeout, true, func(context.Context) (bool, error) {
		err = s.read(ctx, kind.GroupVersion(), d)
		isUnpublished := apierrors.IsNotFound(err) || err == nil && d.kinds[kind.Kind] == nil
		return !isUnpublished, nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && !IsRefusal(err) && !errors.Is(err, ErrNoSchema) {
		return err
	}
	if d.kinds[kind.Kind] == nil {
		d.kinds[kind.Kind] = nil
	}
	return nil
}

func (s *Schemas) read(ctx context.Context, version schema.GroupVersion, d *document) error {
	root := "apis"
	if version.Group == "" {
		root = "api"
	}
	content, err := s.client.Discovery().RESTClient().Get().AbsPath("/openapi/v3", root, version.String()).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return err
	}
	var published struct {
		Components struct{ Schemas map[string]*spec.Schema }
	}
	if err := json.Unmarshal(content, &published); err != nil {
		return fmt.Errorf("%w: %w", ErrNoSchema, err)
	}
	types, err := managedfields.NewTypeConverter(published.Components.Schemas, false)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoSchema, err)
	}
	for _, model := range published.Components.Schemas {
		var kinds []schema.GroupVersionKind
		_ = model.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) // Most models are no kind.
		for _, kind := range kinds {
			if kind.GroupVersion() == version {
				d.kinds[kind.Kind] = &Schema{Types: types, OpenAPI: model}
			}
		}
	}
	return nil
}
