package takeover

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
)

// Installed names the tools that have objects in the cluster.
func (t *Tools) Installed(ctx context.Context) (names []string, err error) {
	for _, tool := range liveTools {
		in := lookAt(ctx, t.cluster(), tool)
		if in.objectsErr != nil {
			return nil, in.objectsErr
		}
		if len(in.declarers()) > 0 {
			names = append(names, tool.Describe().Name)
		}
	}
	return names, nil
}

// Review compares the live tools with the units of a checkout. It changes nothing.
func (t *Tools) Review(ctx context.Context, wards []custody.Ward, home declared.Home) (all []tool.Finding) {
	s := t.newSurveyor(ctx, wards, home)
	for _, in := range s.installations {
		more, err := in.Findings(ctx, s.cluster, in.controllers, s.inGit)
		watchers, watchersErr := s.watchersOf(ctx, in)
		for _, err := range []error{in.objectsErr, in.controllersErr, err, watchersErr} {
			if err != nil {
				all = append(all, tool.Finding{Level: tool.Differs, Code: "NotChecked", Text: fmt.Sprintf("not all of %s can be read, so look with more rights: %v", in.title(), err)})
			}
		}
		all = slices.Concat(all, more, watchers, s.reviewUndeclared(in), s.reviewNeeds(in))
	}
	for _, w := range wards {
		for _, c := range s.counterparts[w.Spec.Name] {
			if c.object() != nil {
				all = append(all, s.reviewCounterpart(w, c)...)
			}
		}
	}
	return all
}

func (s *surveyor) reviewUndeclared(in *installation) (all []tool.Finding) {
	for _, obj := range s.undeclared(in) {
		id := live.IDOf(obj)
		if !in.IsHere(obj, s.home) {
			all = append(all, tool.Finding{Level: tool.Lost, Code: "OtherCluster", Text: fmt.Sprintf("%s deploys to another cluster, which needs an agent of its own", id)})
			continue
		}
		all = append(all, tool.Finding{Level: tool.Blocks, Code: "OnlyInCluster", Text: onlyInCluster(id)})
	}
	return all
}

// onlyInCluster words a tool's object that no unit stands for. Its spec may have secret values, so that is not shown.
func onlyInCluster(id object.ID) string {
	return fmt.Sprintf("%s is in the cluster and in no unit, so nothing applies it once its tool stops; commit what this prints: kubectl -n %s get %s.%s %s -o yaml",
		id, id.Namespace, strings.ToLower(id.Kind), id.Group, id.Name)
}

// reviewNeeds offers the sources and projects that units rest on, and git lacks.
func (s *surveyor) reviewNeeds(in *installation) (all []tool.Finding) {
	needed := live.Objects{}
	for _, obj := range in.declarers() {
		if id := in.Needs(obj); s.inGit.Has(live.IDOf(obj)) && !s.inGit.Has(id) && in.objects[id] != nil {
			needed[id] = in.objects[id]
		}
	}
	for _, id := range needed.IDs() {
		all = append(all, tool.Finding{Level: tool.Differs, Code: "OutsideGit", Text: id.String() + " is only in the cluster; commit it", Manifest: asFile(needed[id])})
	}
	return all
}

func (s *surveyor) reviewCounterpart(w custody.Ward, c counterpart) (all []tool.Finding) {
	obj := c.object()
	if markOf(obj, s.agent()) == custody.TakenByUs {
		return nil
	}
	add := func(code, text string) {
		all = append(all, tool.Finding{Level: tool.Differs, Code: code, Unit: w.Spec.Name, Text: c.id.String() + " " + text})
	}
	look := c.in.Look(obj, w.Declaration, c.in.objects)
	if look.IsHeldByHand && !w.Spec.Origin.Suspended {
		add("Suspended", "has been stopped by hand, itself or by its source, so its unit is suspended until holdfast resume")
	}
	switch {
	case !w.Spec.IsDeclared():
		add("OutsideGit", "applies this folder and is only in the cluster; commit it there if its settings are to count")
		all[len(all)-1].Manifest = asFile(obj)
	case w.Declaration != nil && !look.IsAsDeclared && !look.IsHeldByHand:
		add("LiveOverride", "has another spec than git, whose own will count; commit what a person or a program such as Image Updater has set")
	}
	encoded, _ := obj.MarshalJSON() // It came from JSON.
	for _, loss := range translators.ByTool[c.in.Describe().Name].Losses(desired.Declaration{ID: c.id, JSON: encoded}) {
		loss.Unit = w.Spec.Name
		all = append(all, loss)
	}
	return all
}

var withLogin = regexp.MustCompile(`\w+://[^\s/"']*@[^\s"']*`)

// asFile leaves out what the cluster has added, and the logins in URLs.
func asFile(obj *live.Object) string {
	file := live.Blank(obj)
	live.Set(file, obj.Object["spec"], "spec")
	encoded, _ := yaml.Marshal(file.Object) // It came from JSON.
	return withLogin.ReplaceAllStringFunc(string(encoded), address.Redact)
}

// watcherKinds have dashboards and alerts.
var watcherKinds = []schema.GroupKind{
	{Group: "monitoring.coreos.com", Kind: "PrometheusRule"}, {Group: "operator.victoriametrics.com", Kind: "VMRule"},
	{Group: "grafana.integreatly.org", Kind: "GrafanaDashboard"}, {Kind: "ConfigMap"},
}

// WatchesMetrics returns a finding for an object with a dashboard or an alert on the metrics of one of the named tools.
func WatchesMetrics(id object.ID, content []byte, tools []string) (all []tool.Finding) {
	for _, t := range interop.ToolsetOf(tools).Tools() {
		isQuery := bytes.Contains(content, []byte("expr")) && slices.ContainsFunc(t.Metrics, func(name string) bool { return bytes.Contains(content, []byte(name)) })
		if isQuery && slices.Contains(watcherKinds, id.GroupKind()) {
			text := fmt.Sprintf("%s has queries of %s's metrics, which end with it; holdfast install --monitoring brings alerts and a dashboard", id, t.Title)
			all = append(all, tool.Finding{Level: tool.Lost, Code: "Metrics", Text: text})
		}
	}
	return all
}

func (s *surveyor) watchersOf(ctx context.Context, in *installation) (all []tool.Finding, err error) {
	for _, kind := range watcherKinds {
		var options metav1.ListOptions
		if kind.Group == corev1.GroupName {
			options.LabelSelector = "grafana_dashboard" // By this Grafana's sidecar finds them.
		}
		found, err := s.cluster.List(ctx, kind, "", options)
		if err != nil {
			return all, err
		}
		for _, obj := range found {
			encoded, _ := obj.MarshalJSON() // It came from JSON.
			all = append(all, WatchesMetrics(live.IDOf(obj), encoded, []string{in.Describe().Name})...)
		}
	}
	return all, nil
}
