// Package kube is the connection to the API server: clients, the kinds that
// it serves, and the meaning of its replies.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/object"
)

// requestTimeout leaves room for admission webhooks, which may take 30 s.
const requestTimeout = time.Minute

// pageSize bounds the objects that one list reply holds in memory.
const pageSize = 500

// Client makes requests that end by themselves, so not watches.
type Client struct {
	kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
}

// Tune returns config without client-side throttling. Callers bound their
// concurrency instead, and client-go still backs off on 429. Warnings are
// dropped, because they can quote a Secret.
func Tune(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config
}

// NewClient returns a Client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	config = Tune(config)
	config.Timeout = requestTimeout
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var c Client
	var errs [3]error
	c.Interface, errs[0] = kubernetes.NewForConfigAndClient(config, transport)
	c.Dynamic, errs[1] = dynamic.NewForConfigAndClient(config, transport)
	c.Metadata, errs[2] = metadata.NewForConfigAndClient(config, transport)
	return &c, errors.Join(errs[:]...)
}

// For returns the client for an object's resource and namespace.
func (c *Client) For(resource object.Resource, id object.ID) dynamic.ResourceInterface {
	return c.Dynamic.Resource(resource.GroupVersionResource).Namespace(id.Namespace)
}

// Get returns the live object, or nil if the server confirms that there is none.
func (c *Client) Get(ctx context.Context, resource object.Resource, id object.ID) (*unstructured.Unstructured, error) {
	live, err := c.For(resource, id).Get(ctx, id.Name, metav1.GetOptions{})
	if IsGone(err) {
		return nil, nil
	}
	return live, err
}

// ListFor lists objects as they are watched: whole only if their health needs that.
func (c *Client) ListFor(ctx context.Context, resource object.Resource, namespace string, options metav1.ListOptions) ([]unstructured.Unstructured, error) {
	if resource.Whole {
		list, err := c.Dynamic.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, options)
		return cmp.Or(list, &unstructured.UnstructuredList{}).Items, err
	}
	list, err := c.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	items := make([]unstructured.Unstructured, len(list.Items))
	for i := 0; err == nil && i < len(items); i++ {
		items[i].Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&list.Items[i])
	}
	return items, err
}

// Version returns the server's version, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	var info version.Info
	reply, err := c.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(reply, &info)
	}
	return info.GitVersion, Explain(err)
}

// Data returns the content of a ConfigMap or a Secret.
func (c *Client) Data(ctx context.Context, kind, namespace, name string) (data map[string][]byte, found bool, err error) {
	if kind == "Secret" {
		var secret *corev1.Secret
		secret, err = c.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		data = cmp.Or(secret, &corev1.Secret{}).Data
	} else {
		var configMap *corev1.ConfigMap
		configMap, err = c.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		data = DataOf(cmp.Or(configMap, &corev1.ConfigMap{}))
	}
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	return data, err == nil, Explain(err)
}

// DataOf returns a ConfigMap's text and binary keys together.
func DataOf(c *corev1.ConfigMap) map[string][]byte {
	data := map[string][]byte{}
	maps.Copy(data, c.BinaryData)
	for key, value := range c.Data {
		data[key] = []byte(value)
	}
	return data
}

// List returns the metadata of a resource's objects in one namespace, or in all.
func (c *Client) List(ctx context.Context, resource object.Resource, namespace string) ([]metav1.PartialObjectMetadata, error) {
	var items []metav1.PartialObjectMetadata
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if options.Continue = page.Continue; options.Continue == "" {
			return items, nil
		}
	}
}
