package units

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/render"
)

// These tests are about what one of Argo CD's objects passes on to those below it.

const automated = "syncPolicy: {automated: {prune: true}}"

func argoObject(kind, name, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: %s, metadata: {name: %s, namespace: argocd, %s}, spec: {%s}}", kind, name, metadata, spec)
}

func application(metadata, spec string) string {
	return argoObject("Application", "app", metadata, "source: {repoURL: 'https://example.com/fleet', path: app}, destination: {name: in-cluster, namespace: shop}, "+spec)
}

func applicationSet(spec string) string { return argoObject("ApplicationSet", "set", "", spec) }

func inNamespace(namespace, manifest string) string {
	return strings.Replace(manifest, "namespace: argocd", "namespace: "+namespace, 1)
}

// named keeps a unit from being taken for one that it declares.
func named(name string, child Child) Spec {
	child.Spec.Name, child.Spec.Origin.ID.Name = name, name
	return child.Spec
}

func TestApprovalPassesOnOnlyWhereItIsImposed(t *testing.T) {
	careful := listed("top")
	careful.Approval = config.ApprovalRequired
	for name, c := range map[string]struct {
		parent Spec
		want   bool
	}{
		"a manual Application":    {named("parent", childOf(t, listed("top"), application("", ""))), false},
		"one below a listed gate": {named("parent", childOf(t, careful, application("", automated))), true},
		"a set":                   {childOf(t, listed("top"), applicationSet("")).Spec, false},
	} {
		child := childOf(t, c.parent, application("", automated))
		if child.Problem != nil || child.Spec.NeedsApproval() != c.want {
			t.Errorf("below %s, it needs approval: %t (%v)", name, child.Spec.NeedsApproval(), child.Problem)
		}
	}
}

func TestASetThatOnlyCreatesAndUpdatesDeletesNothing(t *testing.T) {
	for policy, deletes := range map[string]bool{"sync": true, "create-update": false, "create-only": false} {
		set := childOf(t, listed("top"), applicationSet("syncPolicy: {applicationsSync: "+policy+"}")).Spec
		if have := set.Prune != config.PruneNothing && set.Origin.Removal != declared.Keep; have != deletes {
			t.Errorf("with %s, it deletes: %t", policy, have)
		}
	}
}

func TestNothingBelowAProjectEscapesItsLimits(t *testing.T) {
	const anywhere = "sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}]"
	project := argoObject("AppProject", "team", "", anywhere+", sourceNamespaces: ['shop-*']")
	parent := named("parent", childOf(t, listed("top"), project, application("", "project: team")))
	for name, c := range map[string]struct {
		manifests []string
		want      string
	}{
		"where its project takes it":  {[]string{project, inNamespace("shop-eu", application("", "project: team"))}, "<nil>"},
		"where it does not":           {[]string{project, inNamespace("other", application("", "project: team"))}, "takes no Application from the namespace other"},
		"in the default project":      {[]string{inNamespace("shop-eu", application("", ""))}, "takes no Application from the namespace shop-eu"},
		"beside a project of its own": {[]string{inNamespace("shop-eu", project), inNamespace("shop-eu", application("", "project: team"))}, "its project team is not declared"},
		"a set in another namespace":  {[]string{inNamespace("shop-eu", applicationSet(""))}, "a set must be in the namespace argocd"},
	} {
		if have := fmt.Sprint(childOf(t, parent, c.manifests...).Problem); !strings.Contains(have, c.want) {
			t.Errorf("%s: have %s, want %s", name, have, c.want)
		}
	}
	if childOf(t, parent, applicationSet("")).Spec.Limits() == nil {
		t.Errorf("a set has lost the limits")
	}
}

// answering is a render's cluster that has one answer to every lookup.
type answering struct {
	render.Cluster
	answer string
}

func (a answering) Lookup(context.Context, string, string, string, string) (json.RawMessage, error) {
	return json.RawMessage(a.answer), nil
}

func TestARenderSeesOnlyWhatItsProjectPermits(t *testing.T) {
	project := argoObject("AppProject", "team", "", `sourceRepos: ['*'], destinations: [{server: '*', namespace: shop}],
	  clusterResourceWhitelist: [{group: '*', kind: '*'}], clusterResourceBlacklist: [{group: '', kind: Node}]`)
	allowed := childOf(t, listed("top"), project, application("", "project: team")).Spec.Limits()
	one := func(kind, namespace, name string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"namespace":%q,"name":%q}}`, kind, namespace, name)
	}
	own, foreign := one("Secret", "shop", "own"), one("Secret", "kube-system", "foreign")
	for name, c := range map[string]struct {
		kind, namespace, name, answer string
		seesOwn                       bool
	}{
		"in its namespace":                      {"Secret", "shop", "own", own, true},
		"in another":                            {"Secret", "kube-system", "foreign", foreign, false},
		"in all":                                {"Secret", "", "", `{"apiVersion":"v1","kind":"SecretList","items":[` + own + "," + foreign + "]}", true},
		"a cluster-wide kind, with a namespace": {"Node", "shop", "foreign", one("Node", "", "foreign"), false},
	} {
		found, err := limitedCluster{answering{answer: c.answer}, allowed}.Lookup(t.Context(), "v1", c.kind, c.namespace, c.name)
		if err != nil || strings.Contains(string(found), "own") != c.seesOwn || strings.Contains(string(found), "foreign") {
			t.Errorf("%s it finds %s (%v)", name, found, err)
		}
	}
}
