package live

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
)

const (
	trackingID     = "argocd.argoproj.io/tracking-id"
	installationID = "argocd.argoproj.io/installation-id"
	instanceLabel  = "app.kubernetes.io/instance"
	// maxLastApplied leaves room below the server's limit on annotations.
	maxLastApplied = 200 << 10
)

// tracker marks the objects of an Application.
type tracker struct {
	// instance is its name in the marks, and namespace its destination.
	instance, namespace string
	// label is the key of the one that it tracks by, if any.
	label        string
	byAnnotation bool
	installation string
	isServerSide bool
}

var majorVersion = regexp.MustCompile(`argo-?cd:v?(\d+)\.\d`)

// Marker implements live.Tool.
func (a ArgoCD) Marker(ctx context.Context, c live.Cluster, owner *live.Object, unit units.Spec) (live.Marker, error) {
	if isSet(owner) {
		return generator{owner}, nil
	}
	home := owner.GetNamespace()
	if project := unit.Derived.Project; project != nil {
		home = project.Namespace
	}
	settings, _, err := c.Data(ctx, "ConfigMap", home, "argocd-cm")
	if err != nil {
		return nil, err
	}
	method := string(settings["application.resourceTrackingMethod"])
	if method == "" {
		if method, err = a.defaultMethod(ctx, c, home, owner); err != nil {
			return nil, err
		}
	}
	t := tracker{
		instance: owner.GetName(), namespace: live.At[string](owner.Object, "spec", "destination", "namespace"),
		byAnnotation: method != "label", installation: string(settings["installationID"]),
		isServerSide: slices.Contains(live.At[[]any](owner.Object, "spec", "syncPolicy", "syncOptions"), "ServerSideApply=true"),
	}
	if owner.GetNamespace() != home {
		t.instance = owner.GetNamespace() + "_" + t.instance
	}
	if strings.HasSuffix(method, "label") {
		t.label = cmp.Or(string(settings["application.instanceLabelKey"]), instanceLabel)
	}
	return t, nil
}

// defaultMethod goes by the controller's image, since Argo CD 3 has changed that.
func (a ArgoCD) defaultMethod(ctx context.Context, c live.Cluster, home string, app *live.Object) (string, error) {
	controllers, err := a.Controllers(ctx, c, []string{home})
	for _, controller := range controllers {
		for _, container := range live.Items(controller.Object, "spec", "template", "spec", "containers") {
			switch version := majorVersion.FindStringSubmatch(live.At[string](container, "image")); {
			case controller.GetNamespace() != home, version == nil:
			case version[1] == "1", version[1] == "2":
				return "label", nil
			default:
				return "annotation", nil
			}
		}
	}
	if err != nil {
		return "", err
	}
	return a.methodInUse(ctx, c, app)
}

// methodInUse goes by the marks on an Application's objects, for an image that names no version.
func (a ArgoCD) methodInUse(ctx context.Context, c live.Cluster, app *live.Object) (string, error) {
	for _, id := range a.Inventory(app) {
		switch obj, err := c.Get(ctx, id); {
		case err != nil, obj != nil && obj.GetAnnotations()[trackingID] != "":
			return "annotation", err
		case obj != nil && obj.GetLabels()[instanceLabel] == application.AsLabel(app.GetName()):
			return "label", nil
		}
	}
	return "annotation", nil
}

func (tracker) Manager() string { return "argocd-controller" }

func (t tracker) Mark(obj *live.Object, applied live.Applied) {
	id := applied.ID
	if id.GroupKind() == translate.Application {
		obj.SetOwnerReferences(withoutSets(obj.GetOwnerReferences()))
	}
	// Argo CD would prune a namespace that it tracks and no source has.
	if applied.Source == application.NamespaceSource {
		t.Unmark(obj)
		return
	}
	// From this it tells which fields git has dropped.
	if !t.isServerSide && len(applied.Manifest) < maxLastApplied {
		live.Annotate(obj, corev1.LastAppliedConfigAnnotation, string(applied.Manifest))
	}
	if id.GroupKind() == kinds.CRD {
		return
	}
	if t.byAnnotation {
		live.Annotate(obj, trackingID, fmt.Sprintf("%s:%s/%s:%s/%s", t.instance, id.Group, id.Kind, cmp.Or(id.Namespace, t.namespace), id.Name))
		live.Annotate(obj, installationID, t.installation)
	}
	if t.label != "" {
		live.Label(obj, t.label, application.AsLabel(t.instance))
	}
}

func (t tracker) Unmark(obj *live.Object) {
	if strings.HasPrefix(obj.GetAnnotations()[trackingID], t.instance+":") {
		live.Annotate(obj, trackingID, "")
	}
	if !t.byAnnotation && obj.GetLabels()[t.label] == application.AsLabel(t.instance) {
		live.Label(obj, t.label, "")
	}
}

// generator marks the Applications of a set.
type generator struct{ set *live.Object }

func (generator) Manager() string { return "argocd-applicationset-controller" }

func (g generator) Mark(app *live.Object, _ live.Applied) {
	live.Annotate(app, trackingID, "")
	app.SetOwnerReferences(append(withoutSets(app.GetOwnerReferences()), *metav1.NewControllerRef(g.set, g.set.GroupVersionKind())))
}

func (g generator) Unmark(app *live.Object) {
	if metav1.IsControlledBy(app, g.set) {
		app.SetOwnerReferences(withoutSets(app.GetOwnerReferences()))
	}
}

func withoutSets(owners []metav1.OwnerReference) []metav1.OwnerReference {
	return slices.DeleteFunc(owners, func(ref metav1.OwnerReference) bool { return ref.Kind == translate.ApplicationSet.Kind })
}

// Remind implements live.Tool. Argo CD works out its inventory from the marks, but would go on with a sync that was cut off.
func (ArgoCD) Remind(obj *live.Object, _ live.Running) {
	if isSet(obj) {
		return
	}
	live.Set(obj, nil, "status", "conditions")
	if phase := live.At[string](obj.Object, "status", "operationState", "phase"); phase == "Running" || phase == "Terminating" {
		live.Set(obj, nil, "status", "operationState")
	}
}

// Expire implements live.Tool. Argo CD caches which commit a branch is at.
func (ArgoCD) Expire(ctx context.Context, c live.Cluster, obj *live.Object) error {
	key, value := "argocd.argoproj.io/refresh", "hard"
	if isSet(obj) {
		key, value = "argocd.argoproj.io/application-set-refresh", "true"
	}
	_, err := c.Edit(ctx, live.IDOf(obj), live.Manager, func(obj *live.Object) { live.Annotate(obj, key, value) })
	return err
}

// Rearm implements live.Tool.
func (ArgoCD) Rearm(obj, declaration *live.Object) {
	if declaration == nil {
		declaration = &live.Object{}
		declaration.SetFinalizers(obj.GetFinalizers())
		if former := obj.GetAnnotations()[formerFinalizers]; former != "" {
			declaration.SetFinalizers(strings.Split(former, ","))
		}
	}
	unshield(obj, declaration)
	live.Annotate(obj, skipReconcile, declaration.GetAnnotations()[skipReconcile])
	live.Annotate(obj, formerFinalizers, "")
	if !isSet(obj) {
		obj.SetFinalizers(declaration.GetFinalizers())
	}
}
