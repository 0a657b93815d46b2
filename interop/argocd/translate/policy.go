package translate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
)

type syncPolicy struct {
	Automated *struct {
		Enabled    *bool `json:"enabled"`
		Prune      bool  `json:"prune"`
		SelfHeal   bool  `json:"selfHeal"`
		AllowEmpty bool  `json:"allowEmpty"`
	} `json:"automated"`
	Retry *struct {
		Limit int `json:"limit"`
	} `json:"retry"`
	SyncOptions              []string `json:"syncOptions"`
	ManagedNamespaceMetadata *struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"managedNamespaceMetadata"`
}

func (p syncPolicy) has(option string) bool { return slices.Contains(p.SyncOptions, option) }

// finalizers have Argo CD delete an Application's objects with it.
var finalizers = []string{
	"resources-finalizer.argocd.argoproj.io", "resources-finalizer.argocd.argoproj.io/foreground", "resources-finalizer.argocd.argoproj.io/background",
}

// automatedRetries are those of an automated sync whose policy has no retry.
const automatedRetries = 5

// takePolicy begins with what is safe, and allows only what the policy does.
func (t *translation) takePolicy(p syncPolicy) {
	u := &t.unit
	u.Prune, u.Drift, u.Removal = config.PruneConfirmed, config.DriftOnChange, declared.Keep
	if auto := p.Automated; auto == nil || auto.Enabled != nil && !*auto.Enabled {
		u.Approval = config.ApprovalRequired
	} else {
		u.Optional, u.Retries = auto.AllowEmpty, automatedRetries
		if auto.Prune {
			u.Prune = config.PruneAll
		}
		if auto.SelfHeal {
			u.Drift = config.DriftRepair
		}
	}
	if p.has("Prune=false") {
		u.Prune = config.PruneNothing
	}
	if p.Retry != nil {
		u.Retries = max(config.Retries(p.Retry.Limit), config.ForEver)
	}
	cascades := slices.ContainsFunc(t.object.GetFinalizers(), func(name string) bool { return slices.Contains(finalizers, name) })
	if cascades && !p.has("Delete=false") {
		u.Removal = declared.Delete
	}
	u.NeedsConsent = p.has("Delete=confirm")
	u.Derived.Recreate = p.has("Replace=true") && p.has("Force=true")
	if p.has("Prune=confirm") || p.has(orphaning) {
		u.Annotations = map[string]string{object.AnnotationPrune: "confirm"}
	}
	for _, option := range p.SyncOptions {
		isHonoured := u.Derived.Recreate && option == "Replace=true"
		if note := noteOn(option); note != "" && !isHonoured {
			u.Notices = append(u.Notices, fmt.Sprintf("the sync option %s is not honoured: %s", option, note))
		}
	}
}

// takeRollout is for an Application of a set with RollingSync, whose controller syncs it in its turn, whatever its own policy.
func (t *translation) takeRollout(p syncPolicy) {
	u := &t.unit
	step, isRolledOut := application.StepOf(t.object)
	if !isRolledOut || t.Parent.Derived.Render.Generator == nil {
		return
	}
	// A flag can turn that on too, so the order always holds. Only what syncs by itself depends on the setting.
	isOn := !t.installation.isKnown || t.installation.settings[setsRollOut] == "true"
	u.Derived.IsRolledOut, u.Wave = true, step.Turn
	switch {
	case step.IsManual:
		u.Approval = config.ApprovalRequired
	case isOn:
		u.Approval = t.Parent.Imposed().Approval
	}
	if p.Retry == nil {
		u.Retries = automatedRetries
	}
}

const orphaning = "PrunePropagationPolicy=orphan"

// harmless are the options that are translated, or that ask for what Holdfast always does or for how Argo CD does it.
var harmless = []string{
	"CreateNamespace", "Prune", "Delete", "Force", "Replace", "Validate", "PruneLast", "PrunePropagationPolicy", "ServerSideApply",
	"ApplyOutOfSyncOnly", "RespectIgnoreDifferences", "SkipDryRunOnMissingResource", "FailOnSharedResource", "ClientSideApplyMigration",
}

func noteOn(option string) string {
	switch name, _, _ := strings.Cut(option, "="); {
	case option == "Replace=true":
		return "objects are applied in place"
	case option == "Validate=false":
		return "the API server refuses a field that it does not know"
	case option == orphaning:
		return "what an object owns goes with it, so each deletion waits for consent"
	case !slices.Contains(harmless, name):
		return "Argo CD 3.6 has no such option"
	default:
		return ""
	}
}

// takeNamespace makes the destination an object of the unit's, if it is to have metadata.
func (t *translation) takeNamespace(p syncPolicy, app *application.Application) {
	u := &t.unit
	if !p.has("CreateNamespace=true") || app.Namespace != u.Namespace {
		return
	}
	if err := u.Limits().Check(object.ID{Kind: "Namespace", Name: app.Namespace}); err != nil {
		u.Notices = append(u.Notices, "its namespace is not created, since "+err.Error())
		return
	}
	u.CreateNamespace = true
	if p.ManagedNamespaceMetadata == nil {
		return
	}
	annotations := map[string]string{}
	maps.Copy(annotations, p.ManagedNamespaceMetadata.Annotations)
	const options = "argocd.argoproj.io/sync-options"
	annotations[options] = strings.TrimPrefix(annotations[options]+",ServerSideApply=true", ",")
	// Argo CD never deletes a namespace that it has made.
	annotations[object.AnnotationPrune] = "never"
	app.Extra, _ = json.Marshal(metav1.PartialObjectMetadata{ // The type always encodes.
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: app.Namespace, Labels: p.ManagedNamespaceMetadata.Labels, Annotations: annotations},
	})
}
