package config

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
)

// Settings returns the part of the settings that applying depends on.
func (u Unit) Settings(limit PruneLimit) apply.Settings {
	settings := apply.Settings{
		KeepRemoved:       u.Prune == PruneNothing,
		ConfirmRemovals:   u.Prune == PruneConfirmed,
		ContinueOnError:   u.OnError == "continue",
		ReportDrift:       u.ReportsDrift(),
		ChangeUndoesDrift: u.Drift == DriftOnChange,
		Manner:            u.Manner(),
		DependsOn:         u.dependencies(u.DependsOnObjects),
		Awaits:            u.dependencies(u.Derived.Awaits),
		PruneLimit:        desired.PruneLimit(limit),
		User:              User(u.ServiceAccount),
		CreateNamespace:   u.Derived.Namespace,
		Recreate:          u.Derived.Recreate,
		HealthScripts:     u.Derived.HealthScripts,
		Reads:             u.Read,
		Limits:            u.Limits(),
		Ignore:            u.Derived.Ignore,
	}
	if u.Source != nil {
		settings.Source = u.Source.URL + " " + u.Source.Ref
	}
	if u.CreateNamespace {
		settings.CreateNamespace = cmp.Or(u.TargetNamespace, u.Namespace)
	}
	for _, rule := range u.IgnoreFields {
		settings.IgnoreFields = append(settings.IgnoreFields, ignore.Fields(rule))
	}
	for _, check := range u.HealthChecks {
		settings.HealthChecks = append(settings.HealthChecks, health.Check(check))
	}
	return settings
}

// Manner says how the unit's objects are treated. A listed unit that stands for a tool's root shares objects as that would.
func (u Unit) Manner() apply.Manner {
	manner := u.Derived.Manner
	manner.SharesObjects = manner.SharesObjects || u.Derived.Render.Scan
	return manner
}

func (u Unit) dependencies(written []Dependency) (all []health.Dependency) {
	for _, d := range written {
		d.Namespace = cmp.Or(d.Namespace, u.TargetNamespace, u.Namespace)
		all = append(all, health.Dependency(d))
	}
	return all
}

// RetriesAt returns the retries of a unit that has been healthy before, or not.
func (u Unit) RetriesAt(hasBeenHealthy bool) Retries {
	if first := u.Derived.FirstRetries; first != nil && !hasBeenHealthy {
		return *first
	}
	return u.Retries
}
