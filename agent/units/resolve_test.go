package units

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/object"
)

var home = declared.Home{URL: "https://example.com/fleet", Refs: declared.UsualRefs}

func unit(name, spec string) string {
	return fmt.Sprintf("{apiVersion: holdfast.dev/v1, kind: Unit, metadata: {name: %s, namespace: team}, spec: {%s}}", name, spec)
}

func listed(name string) Spec {
	u := config.Default()
	u.Name, u.Read = name, []string{argocd.Name}
	return Spec{Unit: u}
}

// declaring returns a unit whose complete render has these manifests.
func declaring(t *testing.T, spec Spec, manifests ...string) Member {
	t.Helper()
	m := Member{Spec: spec, Digest: spec.Digest(), Standing: Complete, Said: Said{Unit: spec.Unit, Digest: spec.Digest()}}
	for _, text := range manifests {
		encoded, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		obj := manifest.Parse(encoded)
		id := object.ID{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
		m.Said.Declarations = append(m.Said.Declarations, desired.Declaration{ID: id, JSON: encoded})
	}
	return m
}

func resolve(members ...Member) Resolution {
	return new(Resolver).Resolve(Members{Home: home, All: members})
}

// childOf returns the one unit that the manifests declare.
func childOf(t *testing.T, parent Spec, manifests ...string) Child {
	t.Helper()
	children := resolve(declaring(t, parent, manifests...)).Children
	if len(children) != 1 {
		t.Fatalf("%v gives %d units", manifests, len(children))
	}
	return children[0]
}

func TestAChildIsDroppedOnlyWhenNoRenderMayDeclareIt(t *testing.T) {
	app := unit("app", "path: app")
	child, top, other := declaring(t, childOf(t, listed("top"), app).Spec), declaring(t, listed("top")), declaring(t, listed("other"))
	tenant := listed("tenant")
	tenant.ServiceAccount = "team/deployer"
	as := func(standing Standing, m Member) Member {
		m.Standing = standing
		return m
	}
	for name, c := range map[string]struct {
		members   []Member
		isDropped bool
	}{
		"its parent has dropped it":    {[]Member{top, other}, true},
		"its parent is removed":        {[]Member{as(Leaving, top)}, true},
		"its parent still has it":      {[]Member{declaring(t, listed("top"), app)}, false},
		"its parent is broken":         {[]Member{as(InDoubt, top)}, false},
		"its parent is being rendered": {[]Member{as(Rendering, top)}, false},
		"another has it now":           {[]Member{top, declaring(t, listed("other"), app)}, false},
		"another is being rendered":    {[]Member{top, as(Rendering, other)}, false},
		"a new unit may have it":       {[]Member{declaring(t, listed("top"), unit("new", "path: new"))}, false},
		"a tenant is being rendered":   {[]Member{top, as(Rendering, declaring(t, tenant))}, true},
	} {
		if have := slices.Contains(resolve(append(c.members, child)...).Dropped, "app"); have != c.isDropped {
			t.Errorf("%s: it is dropped: %t", name, have)
		}
	}
}

func TestAUnitThatMovesPastTheLimitOnDepthStays(t *testing.T) {
	app, deepest := unit("app", "path: app"), listed("top")
	members := []Member{declaring(t, childOf(t, deepest, app).Spec)}
	for i := range MaxDepth {
		next := unit(fmt.Sprint("u", i), "path: next")
		members, deepest = append(members, declaring(t, deepest, next)), childOf(t, deepest, next).Spec
	}
	have := resolve(append(members, declaring(t, deepest, app))...)
	if len(have.Dropped)+len(have.Adrift) > 0 || len(have.Faults) != 1 {
		t.Errorf("%v are dropped, %v adrift, and the faults are %v", have.Dropped, have.Adrift, have.Faults)
	}
}

func TestAnApplicationThatGoesToAnotherClusterKeepsItsObjectsHere(t *testing.T) {
	here := application("finalizers: [resources-finalizer.argocd.argoproj.io]", automated)
	moved := declaring(t, listed("top"), strings.Replace(here, "in-cluster", "far", 1))
	children := resolve(moved, declaring(t, childOf(t, listed("top"), here).Spec)).Children
	if len(children) != 1 || children[0].Problem == nil || children[0].Spec.AsDropped(nil).Prune != config.PruneNothing {
		t.Errorf("have %+v", children)
	}
}

func TestTheLimitOnUnitsPushesOutNoneThatExists(t *testing.T) {
	var manifests []string
	for i := range MaxUnits + 1 {
		manifests = append(manifests, unit(fmt.Sprint("u", i), "path: app"))
	}
	last := childOf(t, listed("top"), manifests[MaxUnits]).Spec
	have := resolve(declaring(t, listed("top"), manifests...), declaring(t, last))
	isKept := slices.ContainsFunc(have.Children, func(c Child) bool { return c.Spec.Name == last.Name })
	if len(have.Children) != MaxUnits || !isKept {
		t.Errorf("there are %d units, and the one that exists is among them: %t", len(have.Children), isKept)
	}
	if faults := fmt.Sprint(have.Faults["top"]); !strings.Contains(faults, "more than the limit of 5000") {
		t.Errorf("the faults are %s", faults)
	}
}

func TestADroppedUnitTakesItsObjectsOnlyIfAllAgree(t *testing.T) {
	const cascades = "finalizers: [resources-finalizer.argocd.argoproj.io]"
	top, keeping, notReading := listed("top"), listed("top"), listed("top")
	keeping.Prune, notReading.Read = config.PruneNothing, nil
	for name, c := range map[string]struct {
		manifest string
		parent   Spec
		deletes  bool
	}{
		"a unit":                    {unit("a", "path: a"), top, true},
		"that does not prune":       {unit("a", "path: a, prune: false"), top, false},
		"whose parent does not":     {unit("a", "path: a"), keeping, false},
		"that cannot be read":       {unit("a", "path: a, prnue: false"), top, false},
		"an Application":            {application("", automated), top, false},
		"with a finalizer":          {application(cascades, ""), top, true},
		"that is no longer read":    {application(cascades, automated), notReading, false},
		"that Argo CD is to skip":   {application(cascades+", annotations: {argocd.argoproj.io/skip-reconcile: 'true'}", automated), top, false},
		"whose parent keeps things": {application(cascades, automated), keeping, false},
	} {
		if have := childOf(t, top, c.manifest).Spec.AsDropped(&c.parent).Prune == config.PruneAll; have != c.deletes {
			t.Errorf("%s: its objects are deleted: %t", name, have)
		}
	}
}
