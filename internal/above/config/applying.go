package config

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/apply"
)

// Settings returns the part of the settings that applying depends on.
func (u Unit) Settings(limit PruneLimit) apply.Settings {
	settings := apply.Settings{
		KeepRemoved:     !u.Prune,
		ContinueOnError: u.OnError == "continue",
		ReportDrift:     u.Drift == "report",
		PruneLimit:      apply.PruneLimit(limit),
	}
	if u.Source != nil {
		settings.Source = u.Source.URL + " " + u.Source.Ref
	}
	if u.ServiceAccount != "" {
		settings.User = "system:serviceaccount:" + strings.Replace(u.ServiceAccount, "/", ":", 1)
	}
	if u.CreateNamespace {
		settings.CreateNamespace = u.Namespace
	}
	for _, rule := range u.IgnoreFields {
		settings.IgnoreFields = append(settings.IgnoreFields, apply.IgnoreFields(rule))
	}
	for _, check := range u.HealthChecks {
		settings.HealthChecks = append(settings.HealthChecks, apply.HealthCheck(check))
	}
	return settings
}
