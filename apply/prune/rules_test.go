package prune_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/internal/testing/scene"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

func withRemoval(r inventory.Removal) func(*inventory.Entry) {
	return func(e *inventory.Entry) { e.Removal = &r }
}

func withManifest(content string) func(*inventory.Entry) {
	return func(e *inventory.Entry) { e.Applied = &inventory.Version{APIVersion: "v1", Manifest: []byte(content)} }
}

func TestAChangeMustHaveAskedForIt(t *testing.T) {
	inDefault := func(u *desired.Unit) {
		*u = scene.Following("a", "kept", "Secret/x")
		u.Target.Render.Manifests[1].ID.Namespace = ""
	}
	absent := inventory.Removal{Absent: "Secret values"}
	check(t, map[string]removal{
		"git has dropped it":            {want: prune.Delete},
		"an input is absent":            {entry: withRemoval(absent), want: prune.Hold, says: "only because Secret values is absent"},
		"its mark does not end that":    {entry: withRemoval(absent), option: policy.PruneAllow, want: prune.Hold},
		"approval does":                 {entry: withRemoval(inventory.Removal{Absent: "Secret values", Approved: true, Final: true}), want: prune.Delete},
		"its namespace is lost":         {dropped: []string{"Secret/shop/x"}, unit: inDefault, want: prune.Hold, says: "no longer names its namespace"},
		"it moves to one that is named": {dropped: []string{"Secret/shop/x"}, unit: func(u *desired.Unit) { *u = scene.Following("a", "kept", "Secret/x") }, want: prune.Delete},
	})
}

func TestNobodyMayBeTakingItOver(t *testing.T) {
	atC2 := func(u *desired.Unit) { u.Change = "c2" }
	tenant := func(k desired.Knowledge, change desired.Change, feed desired.Feed) []desired.Unit {
		u := scene.Tenant(scene.Known("b", k))
		u.Change, u.Feed.IsUnreadable, u.Feed.BehindOn = change, feed.IsUnreadable, feed.BehindOn
		return units(u)
	}
	declaring, limited := scene.Tenant(scene.Following("b", "x")), scene.Following("b", "x")
	limited.Limits = &limits.Limits{Name: "project b"}
	same, older, unreadable := desired.Change("c1 c2 c3"), desired.Change("c1"), desired.Feed{IsUnreadable: true}
	receiving := declaring
	receiving.Change = same
	inRepository := func(u *desired.Unit) { u.Feed.Repository = "ours" }
	check(t, map[string]removal{
		"another account declares it":       {others: units(declaring), want: prune.Wait, says: "until unit b takes it over"},
		"and has no right to it":            {others: units(declaring), barred: []string{"b"}, want: prune.Delete},
		"but got it with the same change":   {unit: atC2, others: units(receiving), barred: []string{"b"}, want: prune.Hold, says: "whose account may not write it"},
		"or its project forbids it":         {others: units(limited), want: prune.Delete},
		"the same change broke a tenant":    {unit: atC2, others: tenant(desired.Broken, same, desired.Feed{}), want: prune.Hold, says: "unit b, which fails to render"},
		"which has no right to it":          {unit: atC2, others: tenant(desired.Broken, same, desired.Feed{}), barred: []string{"b"}, want: prune.Delete},
		"an earlier change did":             {unit: atC2, others: tenant(desired.Broken, older, desired.Feed{}), want: prune.Delete},
		"it was a suspect at that change":   {others: tenant(desired.Broken, older, desired.Feed{}), entry: withRemoval(inventory.Removal{Suspects: []string{"b"}}), want: prune.Hold},
		"a new source is being read":        {unit: atC2, others: tenant(desired.Rendering, same, desired.Feed{}), want: prune.AwaitRenders},
		"and cannot be":                     {unit: atC2, others: tenant(desired.Rendering, same, unreadable), want: prune.Hold, says: "cannot read its source"},
		"another has yet to see the commit": {unit: inRepository, others: tenant(desired.AsApplied, older, desired.Feed{BehindOn: "ours"}), want: prune.AwaitRenders},
	})
}

func TestNothingDeclaredMayNeedIt(t *testing.T) {
	pod := func(ref string) func(name string) desired.Unit {
		return func(name string) desired.Unit {
			u := scene.Following(name, "kept", "Pod/web")
			u.Target.Render.Manifests[1].JSON = []byte(`{"kind":"Pod","spec":{"containers":[{"envFrom":[{"secretRef":` + ref + `}]}]}}`)
			return u
		}
	}
	login, reading := []string{"Secret/login"}, pod(`{"name":"login"}`)
	tenant := scene.Tenant(reading("b"))
	tenant.Change = "c2"
	check(t, map[string]removal{
		"its own unit reads it":                {dropped: login, unit: func(u *desired.Unit) { *u = reading("a") }, want: prune.Hold, says: "Pod default/web of unit a needs it"},
		"another unit does":                    {dropped: login, others: units(reading("b")), want: prune.Hold, says: "of unit b needs it"},
		"a tenant does, as of the same commit": {dropped: login, unit: func(u *desired.Unit) { u.Change = "c2" }, others: units(tenant), want: prune.Hold},
		"with a pod that it has never applied": {dropped: login, others: units(tenant), want: prune.Delete},
		"it is optional":                       {dropped: login, others: units(pod(`{"name":"login","optional":true}`)("b")), want: prune.Delete},
		"it reads another":                     {dropped: login, others: units(pod(`{"name":"other"}`)("b")), want: prune.Delete},
		"of another kind":                      {dropped: []string{"login"}, others: units(reading("b")), want: prune.Delete},
		"in another namespace":                 {dropped: []string{"Secret/shop/login"}, others: units(reading("b")), want: prune.Delete},
		"someone has approved":                 {dropped: login, others: units(reading("b")), entry: approved, want: prune.Delete},
	})
}

func TestGitMustBeAbleToBringItBack(t *testing.T) {
	service := func(kind string) removal {
		return removal{dropped: []string{"Service/web"}, entry: withManifest(`{"kind":"Service","spec":{"type":"` + kind + `"}}`), want: prune.Delete}
	}
	balanced := service("LoadBalancer")
	balanced.want, balanced.says = prune.Hold, "address would be lost"
	check(t, map[string]removal{
		"a Service":               service("ClusterIP"),
		"a load balancer":         balanced,
		"a database":              {outside: "Crossplane", want: prune.Hold, says: "Crossplane would destroy"},
		"a release is replaced":   {entry: withRemoval(inventory.Removal{Replaced: "shop/one"}), want: prune.Hold, says: "the release shop/one"},
		"a Secret has kept a key": {dropped: []string{"Secret/db"}, entry: func(e *inventory.Entry) { e.Retained = map[string]string{"password": "recipe"} }, want: prune.Hold, says: "generated"},
	})
}

func TestWhatStandsForSomethingOutside(t *testing.T) {
	for content, want := range map[string]string{
		`{apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket, spec: {forProvider: {}}}`:                                                                                "Crossplane",
		`{apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket, spec: {forProvider: {}, deletionPolicy: Orphan}}`:                                                        "",
		`{apiVersion: s3.aws.m.upbound.io/v1beta1, kind: Bucket, spec: {forProvider: {}, managementPolicies: [Observe]}}`:                                               "",
		`{apiVersion: s3.aws.m.upbound.io/v1beta1, kind: Bucket, spec: {forProvider: {}, managementPolicies: ["*"]}}`:                                                   "Crossplane",
		`{apiVersion: aws.upbound.io/v1beta1, kind: ProviderConfig, spec: {}}`:                                                                                          "",
		`{apiVersion: example.com/v1, kind: Database, metadata: {finalizers: [finalizer.apiextensions.crossplane.io]}}`:                                                 "Crossplane",
		`{apiVersion: rds.services.k8s.aws/v1alpha1, kind: DBInstance}`:                                                                                                 "AWS Controllers for Kubernetes",
		`{apiVersion: s3.services.k8s.aws/v1alpha1, kind: Bucket, metadata: {annotations: {services.k8s.aws/deletion-policy: retain}}}`:                                 "",
		`{apiVersion: sql.cnrm.cloud.google.com/v1beta1, kind: SQLInstance}`:                                                                                            "Config Connector",
		`{apiVersion: sql.cnrm.cloud.google.com/v1beta1, kind: SQLInstance, metadata: {annotations: {cnrm.cloud.google.com/deletion-policy: abandon}}}`:                 "",
		`{apiVersion: storage.azure.com/v1api20230101, kind: StorageAccount, spec: {owner: {name: group}}}`:                                                             "Azure Service Operator",
		`{apiVersion: resources.azure.com/v1api20200601, kind: ResourceGroup, metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}`: "",
		`{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster}`:                                                                                                         "Cluster API",
		`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate}`:                                                                               "",
		`{apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform, spec: {}}`:                                                                                     "",
		`{apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform, spec: {destroyResourcesOnDeletion: true}}`:                                                     "Tofu Controller",
		`{apiVersion: v1, kind: ConfigMap}`: "",
	} {
		live := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(content), live); err != nil || prune.OutsideOf(live) != want {
			t.Errorf("%s: have %q, %v", content, prune.OutsideOf(live), err)
		}
	}
}

func TestWavesAreDeletedInReverse(t *testing.T) {
	var leaving []inventory.Entry
	for name, wave := range map[string]int{"Namespace/space": 3, "network": -1, "database": 2, "Pod/app": 2} {
		leaving = append(leaving, inventory.Entry{ID: scene.ID(name), Applied: &inventory.Version{Wave: wave}})
	}
	var names []string
	for _, e := range slices.Concat(prune.InOrder(leaving)...) {
		names = append(names, e.ID.Name)
	}
	if have := strings.Join(names, " "); have != "app database network space" {
		t.Errorf("the order is %s", have)
	}
}
