package units

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/translate"
)

// These tests are about whose word on Argo CD's own settings counts.

func settings(namespace, name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, labels: {app.kubernetes.io/part-of: argocd}}, data: {%s}}", name, namespace, data)
}

// installed is what an agent knows of a cluster with these objects.
func installed(t *testing.T, manifests ...string) *declared.Installed {
	in := &declared.Installed{}
	for _, namespace := range []string{"argocd", "team"} {
		answer := declared.Answer{Question: declared.Question{Tool: argocd.Name, Namespace: namespace}}
		for _, d := range declaring(t, listed("live"), manifests...).Said.Declarations {
			if d.ID.Namespace == namespace {
				answer.Objects = append(answer.Objects, translate.SettingsIn(d)...)
			}
		}
		in = in.With(answer)
	}
	return in
}

func resolveIn(in *declared.Installed, members ...Member) Resolution {
	knowing := home
	knowing.Installed = in
	return new(Resolver).Resolve(Members{Home: knowing, All: members})
}

const (
	openProject   = "sourceRepos: ['*'], sourceNamespaces: ['*'], destinations: [{server: '*', namespace: '*'}]"
	lockedProject = "sourceRepos: ['*'], sourceNamespaces: ['*'], destinations: [{server: '*', namespace: other}]"
	locked        = "does not permit"
)

func TestArgoCDsSettingsLimitItsObjects(t *testing.T) {
	plain, inTeam := settings("argocd", "argocd-cm", ""), inNamespace("team", application("", "project: team"))
	parameters := func(data string) string { return settings("argocd", "argocd-cmd-params-cm", data) }
	teams := []string{argoObject("AppProject", "team", "", lockedProject), inNamespace("team", argoObject("AppProject", "team", "", openProject))}
	unlabelled := strings.Replace(settings("argocd", "argocd-cm", "application.sync.impersonation.enabled: 'true'"), "part-of", "name", 1)
	for name, c := range map[string]struct {
		live        []string
		declaration string
		want        string
	}{
		"a watched namespace has settings": {append(teams, plain, parameters("application.namespaces: team"), settings("team", "argocd-cm", "")), inTeam, locked},
		"settings lack the label":          {[]string{unlabelled}, application("", ""), "<nil>"},
		"a team has its own installation":  {append(teams, plain, settings("team", "argocd-cm", "")), inTeam, "<nil>"},
		"it impersonates":                  {[]string{settings("argocd", "argocd-cm", "application.sync.impersonation.enabled: 'true'")}, application("", ""), "has no service account"},
		"it does not insist on that": {
			[]string{settings("argocd", "argocd-cm", "application.sync.impersonation.enabled: 'true', application.sync.impersonation.enforced: 'false'")}, application("", ""), "<nil>",
		},
		"sets may only create": {[]string{plain, parameters("applicationsetcontroller.policy: create-only")}, applicationSet(""), "is create-only"},
	} {
		r := resolveIn(installed(t, c.live...), declaring(t, listed("top"), c.declaration))
		if len(r.Children) != 1 || !strings.Contains(fmt.Sprint(r.Children[0].Problem), c.want) {
			t.Errorf("%s: have %+v %v, want %s", name, r.Children, r.Notices, c.want)
		}
	}
}

func TestTheControllersPolicyKeepsASetFromDeleting(t *testing.T) {
	const policy = "applicationsetcontroller.policy: create-update"
	for data, deletes := range map[string]bool{"": true, policy: false, policy + ", applicationsetcontroller.enable.policy.override: 'true'": true} {
		in := installed(t, settings("argocd", "argocd-cmd-params-cm", data))
		set := resolveIn(in, declaring(t, listed("top"), applicationSet("syncPolicy: {applicationsSync: sync}"))).Children[0].Spec
		if have := set.Prune != config.PruneNothing; have != deletes {
			t.Errorf("with %q, it deletes: %t", data, have)
		}
	}
}

func TestAProjectThatLeavesGitDoesNotOpenAgain(t *testing.T) {
	in, app := installed(t, settings("argocd", "argocd-cm", ""), argoObject("AppProject", "team", "", openProject)), application("", "project: team")
	in.FromGit = resolveIn(in, declaring(t, listed("top"), argoObject("AppProject", "team", "", lockedProject), app)).Settings
	if have := fmt.Sprint(resolveIn(in, declaring(t, listed("top"), app)).Children[0].Problem); !strings.Contains(have, locked) {
		t.Errorf("have %s", have)
	}
}

func TestOnlyThePlatformsSettingsAreRemembered(t *testing.T) {
	for account, isKept := range map[string]bool{"": true, "argocd/deployer": true, "team/deployer": false} {
		spec := listed("top")
		spec.ServiceAccount = account
		r := resolveIn(installed(t), declaring(t, spec, settings("argocd", "argocd-cm", ""), application("", "")))
		if have := slices.ContainsFunc(r.Settings, func(d desired.Declaration) bool { return d.ID.Name == "argocd-cm" }); have != isKept {
			t.Errorf("of the account %q, they are kept: %t", account, have)
		}
	}
}

func TestAWaveGoesAfterAllEarlierOnes(t *testing.T) {
	all := []string{settings("argocd", "argocd-cm", "resource.customizations.health.argoproj.io_Application: script")}
	for wave, name := range []string{"a", "b", "c"} {
		all = append(all, strings.Replace(application(fmt.Sprintf("annotations: {argocd.argoproj.io/sync-wave: '%d'}", wave), automated), "name: app", "name: "+name, 1))
	}
	if have := resolve(declaring(t, listed("top"), all...)).Children[2].Spec.DependsOn; !slices.Equal(have, []string{"a", "b"}) {
		t.Errorf("the last goes after %v", have)
	}
}
