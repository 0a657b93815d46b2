package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
)

// defaultProject needs no declaration.
const defaultProject = "default"

type projectSpec struct {
	SourceRepos      []string             `json:"sourceRepos"`
	SourceNamespaces []string             `json:"sourceNamespaces"`
	Destinations     []limits.Destination `json:"destinations"`
	AllowedAnywhere  []limits.Kind        `json:"clusterResourceWhitelist"`
	DeniedAnywhere   []limits.Kind        `json:"clusterResourceBlacklist"`
	Allowed          []limits.Kind        `json:"namespaceResourceWhitelist"`
	Denied           []limits.Kind        `json:"namespaceResourceBlacklist"`
	Accounts         []account            `json:"destinationServiceAccounts"`
	SyncWindows      []window             `json:"syncWindows"`
}

type account struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	Name      string `json:"defaultServiceAccount"`
}

type window struct {
	config.Window
	Applications []string `json:"applications"`
	Namespaces   []string `json:"namespaces"`
	Clusters     []string `json:"clusters"`
	AndOperator  bool     `json:"andOperator"`
}

// findProject looks where Argo CD runs: in git, and else in the cluster. While that place is not known,
// a project may also be in the usual one or beside its Application, but not below a project with limits, whose people could write their own.
func (t *translation) findProject(name string) (d desired.Declaration, found bool) {
	namespaces := []string{t.unit.Derived.Project.Namespace}
	if t.above().Limits == nil && !t.installation.isKnown {
		namespaces = []string{t.above().Namespace, argocd.Namespace, t.ID.Namespace}
	}
	id := object.ID{Group: AppProject.Group, Kind: AppProject.Kind, Name: name}
	for _, id.Namespace = range namespaces {
		// Applied, an empty spec leaves the project that Argo CD has made as it is.
		if d, found = t.Find(id); found && (name != defaultProject || hasSpec(d)) {
			return t.Setting(id)
		}
	}
	id.Namespace = t.installation.namespace
	d, found = t.installation.live.Find(id)
	// No project is ever applied, so the live one is older than any that git has had.
	if last, wasInGit := t.Setting(id); wasInGit && hasSpec(last) && (found || name == defaultProject) {
		return last, true
	}
	return d, found
}

func hasSpec(d desired.Declaration) bool {
	spec, err := declared.Spec[map[string]json.RawMessage](d.JSON)
	return err != nil || len(spec) > 0
}

// readProject returns a project with what the global ones add to it.
func (t *translation) readProject(d desired.Declaration) (projectSpec, error) {
	project, err := t.decodeProject(d)
	const key = "globalProjects"
	globals, invalid := decodeSetting[[]globalProject](key, t.installation.settings[key])
	if err = cmp.Or(err, invalid); err != nil {
		return project, err
	}
	for _, global := range globals {
		selector, err := metav1.LabelSelectorAsSelector(&global.Selector)
		if err != nil {
			return project, fmt.Errorf("%s of %s: %w", key, mainSettings, err)
		}
		if global.Name == d.ID.Name || !selector.Matches(labels.Set(manifest.Parse(d.JSON).GetLabels())) {
			continue
		}
		other, found := t.findProject(global.Name)
		if !found {
			return project, fmt.Errorf("the global project %s %w by any unit, nor found in the cluster", global.Name, declared.ErrUndeclared)
		}
		more, err := t.decodeProject(other)
		if err != nil {
			return project, err
		}
		project.add(more)
	}
	return project, nil
}

// decodeProject has the unit wait for a project only if git declares that.
func (t *translation) decodeProject(d desired.Declaration) (projectSpec, error) {
	project, err := decode[projectSpec](t, d)
	if inGit, _ := t.Find(d.ID); !inGit.Says(d) {
		t.unit.Needs = slices.DeleteFunc(t.unit.Needs, func(id object.ID) bool { return id == d.ID })
	}
	return project, err
}

// add takes in a global project, as Argo CD does: each list grows, whether it allows or denies.
func (p *projectSpec) add(global projectSpec) {
	p.SourceRepos, p.Destinations = append(p.SourceRepos, global.SourceRepos...), append(p.Destinations, global.Destinations...)
	p.AllowedAnywhere, p.DeniedAnywhere = append(p.AllowedAnywhere, global.AllowedAnywhere...), append(p.DeniedAnywhere, global.DeniedAnywhere...)
	p.Allowed, p.Denied = append(p.Allowed, global.Allowed...), append(p.Denied, global.Denied...)
	p.Accounts, p.SyncWindows = append(p.Accounts, global.Accounts...), append(p.SyncWindows, global.SyncWindows...)
}

func (t *translation) takeProject(app applicationSpec) error {
	u, argo := &t.unit, t.unit.Derived.Project
	argo.Name = cmp.Or(app.Project, defaultProject)
	d, found := t.findProject(argo.Name)
	if failure := t.installation.live.Failure; !found && failure != "" {
		return fmt.Errorf("its project %s is not in git, and cannot be read in the cluster: %s", argo.Name, failure)
	}
	if !found && argo.Name != defaultProject {
		return fmt.Errorf("its project %s %w by any unit, nor found in the cluster", argo.Name, declared.ErrUndeclared)
	}
	if _, isInGit := t.Find(d.ID); !isInGit {
		u.Assumes = object.ID{Group: AppProject.Group, Kind: AppProject.Kind, Namespace: argo.Namespace, Name: argo.Name}
	}
	if !found {
		switch {
		case t.ID.Namespace == argo.Namespace:
			return t.takeAccount(nil, app, &limits.Limits{Name: "project " + defaultProject})
		case t.installation.watches(t.ID.Namespace), t.above().Limits != nil:
			return fmt.Errorf("project %s takes no Application from the namespace %s", defaultProject, t.ID.Namespace)
		default:
			return errUnwatched
		}
	}
	argo.Namespace, t.project = d.ID.Namespace, manifest.Parse(d.JSON)
	project, err := t.readProject(d)
	if err != nil {
		return err
	}
	argo.SourceRepos = project.SourceRepos
	allowed := project.limits(argo.Name, t.Home.Cluster)
	if !allowed.AllowsAll() {
		argo.Limits = allowed
	}
	if t.ID.Namespace != argo.Namespace && !slices.ContainsFunc(project.SourceNamespaces, t.isItsNamespace) {
		return fmt.Errorf("%s takes no Application from the namespace %s", allowed.Name, t.ID.Namespace)
	}
	for _, source := range app.all() {
		if !limits.PermitsSource(project.SourceRepos, source.RepoURL) {
			return fmt.Errorf("%s does not permit the repository %s", allowed.Name, address.Redact(source.RepoURL))
		}
	}
	return cmp.Or(allowed.CheckNamespace(app.Destination.Namespace), t.takeAccount(project.Accounts, app, allowed), t.takeWindows(project.SyncWindows, app))
}

func (t *translation) isItsNamespace(pattern string) bool {
	return matchesNamespace(pattern, t.ID.Namespace)
}

// matchesNamespace takes a glob, or a regular expression between slashes.
func matchesNamespace(pattern, namespace string) bool {
	if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
		if files.CheckPattern(pattern) != nil {
			return false
		}
		isMatch, _ := regexp.MatchString(pattern[1:len(pattern)-1], namespace) // A faulty one matches nothing.
		return isMatch
	}
	return limits.Glob(pattern, namespace)
}

// limits allows any kind within a namespace and none outside, unless the project lists some.
func (p projectSpec) limits(name string, cluster config.Cluster) *limits.Limits {
	allowed := &limits.Limits{
		Name: "project " + name, Destinations: p.Destinations,
		Namespaced: limits.Kinds{Allowed: p.Allowed, Denied: p.Denied}, ClusterWide: limits.Kinds{Allowed: p.AllowedAnywhere, Denied: p.DeniedAnywhere},
	}
	allowed.Cluster, allowed.Server = application.NamesOf(cluster)
	if p.Allowed == nil {
		allowed.Namespaced.Allowed = []limits.Kind{limits.AnyKind}
	}
	return allowed
}

func (t *translation) takeAccount(accounts []account, app applicationSpec, allowed *limits.Limits) error {
	if len(accounts) == 0 && !t.installation.needsAccounts() {
		return nil
	}
	namespace := cmp.Or(app.Destination.Namespace, t.ID.Namespace)
	i := slices.IndexFunc(accounts, func(a account) bool {
		return limits.Glob(a.Server, allowed.Server) && limits.Glob(a.Namespace, app.Destination.Namespace)
	})
	if i < 0 {
		return fmt.Errorf("%s has no service account for the namespace %s", allowed.Name, namespace)
	}
	t.unit.ServiceAccount = strings.Replace(accounts[i].Name, ":", "/", 1)
	if !strings.Contains(accounts[i].Name, ":") {
		t.unit.ServiceAccount = namespace + "/" + accounts[i].Name
	}
	return nil
}

func (t *translation) takeWindows(windows []window, app applicationSpec) error {
	u := &t.unit
	name, server := application.NamesOf(t.Home.Cluster)
	for _, w := range windows {
		if w.isFor(t.ID.Name, app.Destination.Namespace, name, server) {
			u.Windows = append(slices.Clip(u.Windows), w.Window)
		}
	}
	if _, _, err := u.Schedule(); err != nil {
		return fmt.Errorf("a sync window of its project is invalid: %w", err)
	}
	return nil
}

// isFor wants one of the window's lists to match, or with andOperator all that it has.
func (w window) isFor(application, namespace, cluster, server string) bool {
	var results []bool
	test := func(patterns []string, texts ...string) {
		if len(patterns) > 0 {
			results = append(results, slices.ContainsFunc(patterns, func(pattern string) bool {
				return slices.ContainsFunc(texts, func(text string) bool { return limits.Glob(pattern, text) })
			}))
		}
	}
	test(w.Applications, application)
	test(w.Namespaces, namespace)
	test(w.Clusters, cluster, server)
	return slices.Contains(results, true) && (!w.AndOperator || !slices.Contains(results, false))
}
