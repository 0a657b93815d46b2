package translate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

// NotificationGroup has Alerts, their Providers, and Receivers.
const NotificationGroup = "notification.toolkit.fluxcd.io"

// maxFilters bounds the expressions, and the sources, of one Alert.
const maxFilters = 100

type alertSpec struct {
	ProviderRef   reference `json:"providerRef"`
	EventSeverity string    `json:"eventSeverity"`
	EventSources  []struct {
		reference
		MatchLabels map[string]string `json:"matchLabels"`
	} `json:"eventSources"`
	InclusionList []string          `json:"inclusionList"`
	ExclusionList []string          `json:"exclusionList"`
	EventMetadata map[string]string `json:"eventMetadata"`
	Summary       string            `json:"summary"`
	Suspend       bool              `json:"suspend"`
}

type providerSpec struct {
	Type           string    `json:"type"`
	Address        string    `json:"address"`
	Channel        string    `json:"channel"`
	SecretRef      reference `json:"secretRef"`
	CertSecretRef  reference `json:"certSecretRef"`
	ProxySecretRef reference `json:"proxySecretRef"`
	Proxy          string    `json:"proxy"`
	Suspend        bool      `json:"suspend"`
}

// typeOfProvider has the agent's type for each of Flux's that it has.
var typeOfProvider = map[string]string{
	"github": "github", "gitlab": "gitlab", "gitea": "gitea", "slack": "slack", "msteams": "teams",
	"discord": "discord", "alertmanager": "alertmanager", "generic": "webhook", "generic-hmac": "webhook",
}

// everyOutcome stands for the severity info. Without states, a target hears of trouble and of its end.
var everyOutcome = []string{"Synced", "Held", "RolledBack", "Failed", "Degraded", "Removed"}

func listens(id object.ID) bool {
	return id.Group == NotificationGroup && (id.Kind == "Alert" || id.Kind == "Receiver")
}

func listen(d desired.Declaration, find func(object.ID) (desired.Declaration, bool)) declared.Listening {
	if d.ID.Kind == "Receiver" {
		return receive(d)
	}
	a := alerting{id: d.ID}
	if err := a.read(d, find); err != nil {
		return lost(d.ID, fmt.Errorf("sends nothing, since %w; use notifications in holdfast.yaml", err))
	}
	return a.Listening
}

func lost(id object.ID, why error) declared.Listening {
	return declared.Listening{Findings: []tool.Finding{{Level: tool.Lost, Code: "Notification", Text: fmt.Sprintf("%s %v", id, why)}}}
}

// alerting is the translation of one Alert.
type alerting struct {
	declared.Listening
	id object.ID
}

func (a *alerting) differs(text string) {
	a.Findings = append(a.Findings, tool.Finding{Level: tool.Differs, Code: "Notification", Text: a.id.String() + " " + text})
}

func (a *alerting) read(d desired.Declaration, find func(object.ID) (desired.Declaration, bool)) error {
	alert, err := declared.Spec[alertSpec](d.JSON)
	if err != nil || alert.Suspend {
		return err
	}
	id := object.ID{Group: NotificationGroup, Kind: "Provider", Namespace: d.ID.Namespace, Name: alert.ProviderRef.Name}
	found, isDeclared := find(id)
	if !isDeclared {
		return fmt.Errorf("%s %w by any unit", id, declared.ErrUndeclared)
	}
	provider, err := declared.Spec[providerSpec](found.JSON)
	if err != nil || provider.Suspend {
		return err
	}
	a.Subscription = &declared.Subscription{}
	a.takeSources(alert)
	return cmp.Or(a.takeProvider(provider), a.takeFilters(alert))
}

func (a *alerting) takeProvider(p providerSpec) error {
	to := &a.Subscription.To
	to.Type, to.Secret = typeOfProvider[p.Type], config.Elsewhere(a.id.Namespace, p.SecretRef.Name)
	to.Declared = config.DeclaredTarget{Values: map[string]string{"address": p.Address, "channel": p.Channel}, AddressIsRepository: true, IsUnsigned: p.Type == "generic"}
	if to.Type == "" {
		return fmt.Errorf("the agent has no receiver of the type %q", p.Type)
	}
	if to.Type == "webhook" {
		a.differs("posts the agent's own JSON, and no event of Flux's; see that its receiver reads that")
	}
	if p.CertSecretRef.Name+p.ProxySecretRef.Name+p.Proxy != "" {
		a.differs("has a Provider whose certificates and proxy are not used; set SSL_CERT_FILE or HTTPS_PROXY for the agent")
	}
	return checkNames(p.SecretRef.Name)
}

func (a *alerting) takeFilters(alert alertSpec) error {
	to := &a.Subscription.To
	switch isStatus, isInfo := strings.HasPrefix(to.Type, "git"), alert.EventSeverity != "error"; {
	case isStatus && !isInfo:
		to.States = []string{"Failed", "RolledBack", "Degraded"}
	case !isStatus && isInfo && to.Type != "alertmanager":
		to.States = everyOutcome
	}
	if len(alert.InclusionList)+len(alert.ExclusionList)+len(alert.EventSources)+len(alert.EventMetadata) > maxFilters {
		return fmt.Errorf("it has more than the limit of %d sources, filters and labels", maxFilters)
	}
	// Flux passes over an expression that is not valid.
	isInvalid := func(expression string) bool { return ignore.CheckRegexp(expression) != nil }
	to.Declared.Include, to.Declared.Exclude = anyOf(alert.InclusionList), anyOf(slices.DeleteFunc(alert.ExclusionList, isInvalid))
	if err := cmp.Or(ignore.CheckRegexp(to.Declared.Include), ignore.CheckRegexp(to.Declared.Exclude)); err != nil {
		return fmt.Errorf("a list of its filters, taken together, is not valid: %w", err)
	}
	if len(alert.InclusionList) > 0 {
		a.differs("has an inclusionList, which now meets the agent's messages; see that it matches their words")
	}
	to.Declared.Labels = map[string]string{}
	maps.Copy(to.Declared.Labels, alert.EventMetadata)
	if alert.Summary != "" {
		to.Declared.Labels["summary"] = alert.Summary
	}
	return nil
}

// anyOf makes one expression, so that one limit holds for all.
func anyOf(expressions []string) string {
	if len(expressions) == 0 {
		return ""
	}
	return "(?:" + strings.Join(expressions, ")|(?:") + ")"
}

func (a *alerting) takeSources(alert alertSpec) {
	s := a.Subscription
	for _, source := range alert.EventSources {
		id := object.ID{Kind: source.Kind, Namespace: cmp.Or(source.Namespace, a.id.Namespace), Name: source.Name}
		if i := slices.IndexFunc(flux.Kinds(), func(kind schema.GroupKind) bool { return kind.Kind == id.Kind }); i >= 0 {
			id.Group = flux.Kinds()[i].Group
		}
		selector, bootstraps := declared.Selector{ID: id, Labels: source.MatchLabels}, id
		bootstraps.Namespace, bootstraps.Name = Root.Namespace, Root.Name
		selectsBootstraps := selector.Selects(desired.Declaration{ID: bootstraps})
		switch {
		case DeclaresUnit(id):
			s.Units, s.HearsRoot = append(s.Units, selector), s.HearsRoot || selectsBootstraps && bootstraps == Root
		case id.Group == sourceGroup:
			s.Sources, s.HearsAgent = append(s.Sources, selector), s.HearsAgent || selectsBootstraps && (id.Kind == gitRepository || id.Kind == ociRepository)
		case id.Group == flux.ImageGroup:
			a.differs("no longer hears of image automation; its commits are reported as they are applied")
		}
	}
}

// How each type of Receiver that the agent has proves its token.
var (
	signingReceivers = []string{"github", "gitlab", "bitbucket", "harbor", "generic-hmac"}
	pathReceivers    = []string{"generic", "quay", "dockerhub", "acr"}
)

func receive(d desired.Declaration) declared.Listening {
	spec, err := declared.Spec[providerSpec](d.JSON)
	hook := &declared.Webhook{Secret: config.Elsewhere(d.ID.Namespace, spec.SecretRef.Name)}
	if slices.Contains(pathReceivers, spec.Type) {
		hook.PathSalt = d.ID.Name + d.ID.Namespace
	} else if !slices.Contains(signingReceivers, spec.Type) {
		err = cmp.Or(err, fmt.Errorf("the agent cannot check a call of the type %q", spec.Type))
	}
	if !isName(spec.SecretRef.Name) {
		err = cmp.Or(err, errors.New("it names no Secret"))
	}
	switch {
	case spec.Suspend:
		return declared.Listening{}
	case err != nil:
		return lost(d.ID, fmt.Errorf("takes no call, since %w; the agent polls, or takes its own token at --webhook-listen", err))
	default:
		text := d.ID.String() + " keeps its token and its path; lead its Ingress or route to " + tool.WebhookAddress
		if bytes.Contains(d.JSON, []byte(`"kind":"Image`)) {
			text += ". A call then starts no scan of images, so those wait for their interval"
		}
		return declared.Listening{Webhook: hook, Findings: []tool.Finding{{Level: tool.Differs, Code: tool.CodeWebhook, Text: text}}}
	}
}
