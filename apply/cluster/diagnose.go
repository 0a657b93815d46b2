package cluster

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

const maxPodsRead = 200

// Diagnose implements apply.Writer.
func (w *Writer) Diagnose(ctx context.Context, u *apply.Unit, id object.ID, seen observed.State) (string, error) {
	client, err := w.clientOf(u)
	if err != nil {
		return "", err
	}
	cause, err := causeOf(ctx, client.Client, id.Namespace, seen)
	if apierrors.IsForbidden(err) && seen.Pods != "" {
		return "the unit may not list pods and events, which would say why", nil
	}
	return cause, err
}

// causeOf asks an object's pods, then the warnings about the newest ill one, then those about the object.
func causeOf(ctx context.Context, client *kube.Client, namespace string, s observed.State) (string, error) {
	var ailing []corev1.Pod
	if s.Pods != "" && namespace != "" {
		pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: s.Pods, Limit: maxPodsRead})
		if err != nil {
			return "", err
		}
		ailing = health.Ailing(pods.Items)
	}
	for _, pod := range ailing {
		if cause := health.OfPod(&pod); cause != "" {
			return "pod " + pod.Name + ": " + cause, nil
		}
	}
	if len(ailing) > 0 {
		warning, err := newestWarning(ctx, client, namespace, ailing[0].UID)
		if err != nil || warning != "" {
			return "pod " + ailing[0].Name + ": " + warning, err
		}
	}
	return newestWarning(ctx, client, cmp.Or(namespace, metav1.NamespaceDefault), s.UID)
}

func newestWarning(ctx context.Context, client *kube.Client, namespace string, about types.UID) (string, error) {
	events, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(about)})
	if err != nil {
		return "", err
	}
	return health.OfWarnings(events.Items), nil
}

// LacksClass also holds while the server does not answer. A confined agent may not ask, and takes the class as given.
func (w *Writer) LacksClass(ctx context.Context, name string) bool {
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := w.agent.StorageV1().StorageClasses().Get(asking, name, metav1.GetOptions{})
	return err != nil && !apierrors.IsForbidden(err)
}
