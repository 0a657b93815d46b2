// Package translate translates Argo CD's objects into the settings of units, as its docs
// and source describe them. It does no I/O.
package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
)

// The kinds that are read.
var (
	Application    = schema.GroupKind{Group: argocd.Group, Kind: "Application"}
	ApplicationSet = schema.GroupKind{Group: argocd.Group, Kind: "ApplicationSet"}
	AppProject     = schema.GroupKind{Group: argocd.Group, Kind: "AppProject"}
)

// Translator reads Argo CD's objects.
var Translator = declared.Translator{
	DeclaresUnit: DeclaresUnit, Translate: Translate, Take: Take, Bootstrap: Bootstrap, Advise: advise, IsSetting: IsSetting, Losses: losses,
	HasSettings: hasSettings, AsRoot: asRoot, Group: argocd.Group, Namespace: argocd.Namespace,
	// An Application may read none of the folder's subfolders, and so pass over any fault.
	MayMend: func(error) bool { return true },
}

// asRoot is for a folder whose Application is only in the cluster.
func asRoot(home declared.Home, env *render.Environment) {
	env.DefaultKeys, env.EvaluatesJsonnet = &render.Decryption{Secret: home.Keys, KMS: true, IsOptional: true}, true
}

// pollInterval is Argo CD's. It is for the repositories that a unit reads beside its own.
const pollInterval = config.Duration(3 * time.Minute)

// DeclaresUnit reports whether one of Argo CD's objects stands for a unit.
func DeclaresUnit(id object.ID) bool {
	return id.GroupKind() == Application || id.GroupKind() == ApplicationSet
}

// Translate returns the unit that an object declares.
func Translate(r declared.Request) (declared.Unit, error) {
	t := &translation{Request: r, object: manifest.Parse(r.JSON), project: &unstructured.Unstructured{}, unit: declared.Unit{Unit: r.Heritage()}}
	u := &t.unit
	var unknown error
	t.installation, unknown = t.findInstallation()
	u.Derived.Project = &config.Project{Namespace: t.installation.namespace, Imposed: r.Parent.Imposed()}
	u.Derived.Render.AnyRemote = u.Derived.AnySource && len(u.AllowRemote) == 0
	// Nothing syncs the Applications of a set, so their waves mean nothing. One that is no number is 0.
	if options, _ := policy.Of(t.object); r.Parent.Derived.Render.Generator == nil && t.installation.judgesApplications() {
		u.Wave = &options.Wave
	}
	u.Suspended = t.object.GetAnnotations()["argocd.argoproj.io/skip-reconcile"] == "true"
	translate := t.application
	if r.ID.GroupKind() == ApplicationSet {
		translate = t.set
	}
	if err := cmp.Or(unknown, translate()); err != nil {
		return t.unit, err
	}
	return t.unit, config.CheckTranslated(u.Unit)
}

// translation is one in progress.
type translation struct {
	declared.Request
	object *unstructured.Unstructured
	// project is blank until it has been found.
	project      *unstructured.Unstructured
	installation installation
	unit         declared.Unit
}

// above returns the zero value unless the parent is Argo CD's too.
func (t *translation) above() config.Project {
	return *cmp.Or(t.Parent.Derived.Project, &config.Project{})
}

// decode reads a declaration's spec, and notes what its fields ask for in vain.
func decode[T any](t *translation, d desired.Declaration) (T, error) {
	return declared.Decode[T](&t.unit, t.ID, d, fates[d.ID.Kind])
}

// repositoryOf returns that which a unit with this source reads.
func repositoryOf(source *config.Source, home declared.Home) application.Repository {
	if source == nil {
		return application.Repository{URL: address.Redact(home.URL), Refs: home.Refs}
	}
	return application.Repository{URL: address.Redact(source.URL), Refs: []string{source.Ref}}
}

type setSpec struct {
	SyncPolicy struct {
		ApplicationsSync string `json:"applicationsSync"`
	} `json:"syncPolicy"`
}

// set makes a unit with no objects, whose render declares the Applications.
func (t *translation) set() error {
	spec, err := decode[setSpec](t, t.Declaration)
	written, _ := declared.Spec[json.RawMessage](t.JSON)
	u := &t.unit
	syncs := t.installation.policyOfSet(spec.SyncPolicy.ApplicationsSync)
	if err == nil && syncs != "sync" && syncs != "create-update" {
		err = fmt.Errorf("%s of %s is %s, and a unit follows its declaration; commit sync or create-update", setsPolicy, parameters, syncs)
	}
	u.Namespace, u.Prune = t.ID.Namespace, config.PruneIf(err == nil && syncs == "sync")
	argo, above := u.Derived.Project, t.above()
	argo.Limits, argo.SourceRepos = above.Limits, above.SourceRepos
	u.Decryption = t.keysAbove()
	if err == nil && argo.Limits != nil && t.ID.Namespace != argo.Namespace {
		err = fmt.Errorf("below %s, a set must be in the namespace %s", argo.Limits.Name, argo.Namespace)
	}
	set := application.Set{Spec: written, File: t.At.File, Namespace: t.ID.Namespace, Cluster: t.Home.Cluster, Own: repositoryOf(u.Source, t.Home)}
	u.Derived.Render.Generator, _ = json.Marshal(set) // The type always encodes.
	u.Derived.ReviewInterval = pollInterval
	return err
}

// Take returns what a unit keeps of one of Argo CD's objects, and a notice if it has no effect.
func Take(d desired.Declaration) (kept []desired.Declaration, notice string) {
	const notApplied = "Argo CD's own installation is neither applied nor pruned"
	switch {
	case d.ID.Group == argocd.Group:
		return []desired.Declaration{slimmed(d)}, noticeOfLosses(d)
	case IsSetting(d.ID):
		if kept = SettingsIn(d); kept == nil {
			// It takes the place of a live one that has a plugin.
			d.JSON = json.RawMessage("{}")
			kept = append(kept, d)
		}
		return kept, notApplied
	default:
		return nil, notApplied
	}
}

// slimmed leaves out what kubectl get prints beside a manifest. That is the cluster's, and changes all the time.
func slimmed(d desired.Declaration) desired.Declaration {
	obj := manifest.Parse(d.JSON)
	slim := &unstructured.Unstructured{Object: map[string]any{"spec": obj.Object["spec"]}}
	slim.SetGroupVersionKind(obj.GroupVersionKind())
	slim.SetFinalizers(obj.GetFinalizers())
	slim.SetLabels(obj.GetLabels())
	annotations := obj.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	slim.SetAnnotations(annotations)
	d.JSON, _ = slim.MarshalJSON() // It came from JSON.
	return d
}

// Bootstrap looks among a listed unit's declarations for the Application that stands for the unit's
// own folder. That one is then all that the unit declares, with its project.
func Bootstrap(unit config.Unit, home declared.Home, all []desired.Declaration) declared.Bootstrap {
	own := repositoryOf(unit.Source, home)
	for _, d := range all {
		spec, _ := declared.Spec[applicationSpec](d.JSON) // A faulty one is reported as a unit.
		// One that takes only other files of the folder, or is for another cluster, stands for nothing.
		declaresItself := func(s application.Source) bool {
			dir := path.Join(".", s.Path)
			isFolder := s.HasObjects() && s.Chart == "" && own.Is(s.RepoURL, s.TargetRevision) && dir == path.Clean(unit.Path)
			return isFolder && s.Directory.Selects(strings.TrimPrefix(d.At.File, dir+"/"))
		}
		if d.ID.GroupKind() != Application || !slices.ContainsFunc(spec.all(), declaresItself) || checkDestination(spec.Destination, home.Cluster) != nil {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(all), func(other desired.Declaration) bool {
			isItsProject := other.ID.GroupKind() == AppProject && other.ID.Name == spec.Project
			return other.ID != d.ID && !isItsProject
		})
		// One of the others may be what declares its project.
		if len(kept) == 1 && cmp.Or(spec.Project, defaultProject) != defaultProject {
			return declared.Bootstrap{Kept: all, NeedsOthers: true}
		}
		return declared.Bootstrap{Kept: kept}
	}
	return declared.Bootstrap{}
}
