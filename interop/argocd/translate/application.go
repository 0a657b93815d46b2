package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

type applicationSpec struct {
	Project           string               `json:"project"`
	Source            *application.Source  `json:"source"`
	Sources           []application.Source `json:"sources"`
	Destination       limits.Destination   `json:"destination"`
	IgnoreDifferences []difference         `json:"ignoreDifferences"`
	SyncPolicy        syncPolicy           `json:"syncPolicy"`
}

// all lets sources take the place of source.
func (spec applicationSpec) all() []application.Source {
	sources := slices.Clone(spec.Sources)
	if len(sources) == 0 && spec.Source != nil {
		sources = append(sources, *spec.Source)
	}
	for i := range sources {
		sources[i].RepoURL = application.CloneURL(sources[i].RepoURL)
	}
	return sources
}

type difference struct {
	Group     string   `json:"group"`
	Kind      string   `json:"kind"`
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Pointers  []string `json:"jsonPointers"`
	Queries   []string `json:"jqPathExpressions"`
	Managers  []string `json:"managedFieldsManagers"`
}

var errUnwatched error = declared.LeftAloneError("is in a namespace that Argo CD does not watch, and is not run; application.namespaces in " + parameters + " lists those")

func (t *translation) application() error {
	spec, refusal := decode[applicationSpec](t, t.Declaration)
	u := &t.unit
	t.takePolicy(spec.SyncPolicy)
	t.takeRollout(spec.SyncPolicy)
	// What another cluster cannot honour is that cluster's to say.
	err := checkDestination(spec.Destination, t.Home.Cluster)
	if errors.Is(err, declared.ErrElsewhere) {
		return err
	}
	if t.installation.isKnown && !t.installation.watches(t.ID.Namespace) {
		return errUnwatched
	}
	if err := cmp.Or(refusal, err); err != nil {
		return err
	}
	u.Derived.Render.Heeds, u.Derived.Manner = argocd.Words, apply.Manner{KeepsAdditions: true, LeavesDefinitions: true}
	// Only a server-side apply is refused for them.
	u.Derived.Render.DropsUnknown = !spec.SyncPolicy.has("ServerSideApply=true")
	u.Namespace, u.NeedsNamespaces = cmp.Or(spec.Destination.Namespace, u.Namespace), spec.Destination.Namespace == ""
	// People write "*" where all objects name their own. One that does not must fail, as it does in Argo CD.
	if len(validation.IsDNS1123Label(u.Namespace)) > 0 {
		u.Namespace = "invalid-destination"
	}
	if err := t.takeProject(spec); err != nil {
		return err
	}
	app := &application.Application{Name: t.ID.Name, Instance: t.ID.Name, Project: u.Derived.Project.Name, Namespace: spec.Destination.Namespace, Sources: spec.all()}
	if t.ID.Namespace != u.Derived.Project.Namespace {
		app.Instance = t.ID.Namespace + "_" + t.ID.Name
	}
	t.takeNamespace(spec.SyncPolicy, app)
	t.takeKeys(app)
	t.takeSubscriptions()
	everyones, err := t.installation.differences()
	t.takeDifferences(slices.Concat(spec.IgnoreDifferences, everyones), !spec.SyncPolicy.has("RespectIgnoreDifferences=true"))
	err = cmp.Or(t.takeSources(app), t.takeSettings(app), err)
	u.Derived.Render.Sources, _ = json.Marshal(app) // The type always encodes.
	return err
}

// IsForThisCluster reports whether a live Application deploys here. A set's may.
func IsForThisCluster(obj *unstructured.Unstructured, home declared.Home) bool {
	encoded, _ := obj.MarshalJSON()                    // It came from JSON.
	spec, _ := declared.Spec[applicationSpec](encoded) // The API server has checked its types.
	return !errors.Is(checkDestination(spec.Destination, home.Cluster), declared.ErrElsewhere)
}

func checkDestination(d limits.Destination, cluster config.Cluster) error {
	name, server := application.NamesOf(cluster)
	isByName := d.Name == name || d.Name == application.LocalName && server == application.LocalServer
	switch {
	case d.Name == "" && d.Server == "":
		return errors.New("spec.destination needs a server or a name")
	case d.Server == "" && isByName, strings.TrimSuffix(d.Server, "/") == server:
		return nil
	default:
		return fmt.Errorf("it %w, %s", declared.ErrElsewhere, address.Redact(cmp.Or(d.Server, d.Name)))
	}
}

// takeSources gives the unit the agent's repository if any source is that, and else the first that is one at all.
func (t *translation) takeSources(app *application.Application) error {
	u := &t.unit
	if len(app.Sources) == 0 {
		return errors.New("it needs spec.source or spec.sources")
	}
	for _, s := range app.Sources {
		if at, err := address.Parse(urlOf(s)); err != nil || at.IsLocal() {
			return fmt.Errorf("the repoURL %q must be an https://, http://, ssh:// or oci:// URL", address.Redact(s.RepoURL))
		}
		for _, name := range s.Helm.ValueFiles {
			if err := application.CheckValueFile(name); err != nil {
				return err
			}
		}
	}
	repositories := slices.DeleteFunc(slices.Clone(app.Sources), func(s application.Source) bool { return s.Chart != "" })
	home := repositoryOf(nil, t.Home)
	switch {
	case len(repositories) == 0:
	case slices.ContainsFunc(repositories, func(s application.Source) bool { return home.Is(s.RepoURL, s.TargetRevision) }):
		u.Source = nil
	default:
		url := repositories[0].RepoURL
		u.Source = &config.Source{URL: url, Ref: application.RefOf(repositories[0].TargetRevision), Login: u.Derived.Project.LoginTo(url)}
		if strings.HasPrefix(url, "oci://") {
			u.Source.Layer = "*"
		}
	}
	app.Own = repositoryOf(u.Source, t.Home)
	if len(repositories) > 1 {
		u.Derived.ReviewInterval = pollInterval
	}
	if i := slices.IndexFunc(app.Sources, application.Source.HasObjects); i >= 0 {
		t.describe(app.Sources[i])
	}
	return nil
}

func urlOf(s application.Source) string {
	if s.Chart != "" {
		return s.ChartRepository()
	}
	return s.RepoURL
}

// describe says in Holdfast's own settings what the first source is, for people. The render reads the sources themselves.
func (t *translation) describe(s application.Source) {
	u, h := &t.unit, s.Helm
	if s.Chart == "" {
		u.Path = path.Join(".", s.Path)
	}
	if s.Chart == "" && reflect.ValueOf(h).IsZero() {
		return
	}
	u.Helm = &config.Helm{Mode: "template", ReleaseName: cmp.Or(h.ReleaseName, t.ID.Name), ValuesFiles: h.ValueFiles, Values: h.ValuesObject}
	if s.Chart != "" {
		u.Helm.Chart, u.Helm.Repo, u.Helm.Version = s.Chart, s.ChartRepository(), s.TargetRevision
	}
	if values, err := yaml.YAMLToJSON([]byte(h.Values)); err == nil && h.ValuesObject == nil && values[0] == '{' {
		u.Helm.Values = values
	}
}

func (t *translation) takeDifferences(all []difference, yieldsToGit bool) {
	// A group and a kind are globs, in which people write only *.
	asPattern := func(glob string) string { return "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") }
	for _, d := range all {
		var err error
		for _, pointer := range d.Pointers {
			err = cmp.Or(err, policy.CheckPointer(pointer))
		}
		for _, query := range d.Queries {
			invalid := ignore.CheckQuery(query)
			err = cmp.Or(err, invalid)
		}
		if err != nil {
			t.unit.Notices = append(t.unit.Notices, fmt.Sprintf("ignoreDifferences for the kind %s has a part that ignores nothing: %v", d.Kind, err))
		}
		target := ignore.Selector{Group: asPattern(d.Group), Kind: asPattern(d.Kind), Name: regexp.QuoteMeta(d.Name), Namespace: regexp.QuoteMeta(d.Namespace)}
		pointers := slices.DeleteFunc(d.Pointers, func(pointer string) bool { return policy.CheckPointer(pointer) != nil })
		t.unit.Derived.Ignore = append(t.unit.Derived.Ignore, ignore.Rule{Target: target, Paths: pointers, Queries: d.Queries, Managers: d.Managers, YieldsToGit: yieldsToGit})
	}
}
