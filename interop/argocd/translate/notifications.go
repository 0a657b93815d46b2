package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

const (
	subscribePrefix = "notifications.argoproj.io/subscribe."
	// olderSubscription may follow a trigger, and has a list of SERVICE:RECIPIENT.
	olderSubscription  = "recipients.argocd-notifications.argoproj.io"
	servicePrefix      = "service."
	subscriptionsKey   = "subscriptions"
	defaultTriggersKey = "defaultTriggers"
	// notificationsSecret has the keys that a service's settings name as $KEY.
	notificationsSecret = "argocd-notifications-secret"
)

// maxSubscriptions bounds those of one Application.
const maxSubscriptions = 50

// statesOf has the triggers of Argo CD's catalog.
var statesOf = map[string][]string{
	"on-deployed": {"Healthy"}, "on-health-degraded": {"Degraded"}, "on-deleted": {"Removed"},
	"on-sync-running": {"Syncing"}, "on-sync-succeeded": {"Synced"}, "on-sync-failed": {"Failed", "RolledBack"}, "on-sync-status-unknown": {"Failed"},
}

// subscription has an empty trigger for the default ones.
type subscription struct{ trigger, service, recipient string }

// takeSubscriptions reads those of the Application, of its project, and of all Applications.
func (t *translation) takeSubscriptions() {
	i := slices.IndexFunc(t.installation.configMaps, func(d desired.Declaration) bool { return IsSetting(d.ID) && d.ID.Name == notifications })
	var settings map[string]string
	if i >= 0 {
		settings = readConfigMap(t.installation.configMaps[i]).Data
	}
	all := slices.Concat(subscriptionsIn(t.object.GetAnnotations()), subscriptionsIn(t.project.GetAnnotations()), subscriptionsOfAll(settings, t.object.GetLabels()))
	switch {
	case len(all) > maxSubscriptions:
		t.loseNotification(fmt.Errorf("it has more than the limit of %d", maxSubscriptions))
		return
	case len(all) > 0 && i < 0 && t.Home.Installed == nil:
		t.unit.Findings = append(t.unit.Findings, tool.Finding{Level: tool.Differs, Code: "NotChecked", Text: "Applications subscribe to notifications, and " + notifications + " is not in git; look again without --offline"})
		return
	}
	for _, s := range all {
		if to, err := t.targetOf(s, settings); err != nil {
			t.loseNotification(err)
		} else {
			t.unit.Notifications = append(t.unit.Notifications, to)
		}
	}
}

func (t *translation) loseNotification(why error) {
	loss := tool.Finding{Level: tool.Lost, Code: "Notification", Text: fmt.Sprintf("%s has a subscription that is not sent, since %v; use notifications in holdfast.yaml", t.ID, why)}
	if !slices.Contains(t.unit.Findings, loss) {
		t.unit.Findings = append(t.unit.Findings, loss)
	}
}

// subscriptionsIn reads subscribe.TRIGGER.SERVICE and subscribe.SERVICE, whose recipients are separated by semicolons.
func subscriptionsIn(annotations map[string]string) (all []subscription) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if trigger, isOlder := strings.CutSuffix(key, olderSubscription); isOlder {
			for destination := range strings.FieldsSeq(strings.ReplaceAll(annotations[key], ",", " ")) {
				service, recipient, _ := strings.Cut(destination, ":")
				all = append(all, subscription{strings.TrimSuffix(trigger, "."), service, recipient})
			}
		}
		rest, isSubscription := strings.CutPrefix(key, subscribePrefix)
		if !isSubscription {
			continue
		}
		trigger, service, hasTrigger := strings.Cut(rest, ".")
		if !hasTrigger {
			trigger, service = "", rest
		}
		for recipient := range strings.SplitSeq(strings.Trim(annotations[key], "; "), ";") {
			all = append(all, subscription{trigger, service, strings.TrimSpace(recipient)})
		}
	}
	return all
}

func subscriptionsOfAll(settings, appLabels map[string]string) (all []subscription) {
	type written struct {
		Recipients, Triggers []string
		Selector             string
	}
	list, _ := decodeSetting[[]written](subscriptionsKey, settings[subscriptionsKey]) // With a faulty one, Argo CD sends nothing either.
	for _, w := range list {
		if selector, err := labels.Parse(w.Selector); err != nil || !selector.Matches(labels.Set(appLabels)) {
			continue
		}
		if len(w.Triggers) == 0 {
			w.Triggers = []string{""}
		}
		for _, trigger := range w.Triggers {
			for _, destination := range w.Recipients {
				service, recipient, _ := strings.Cut(destination, ":")
				all = append(all, subscription{trigger, service, recipient})
			}
		}
	}
	return all
}

func (t *translation) targetOf(s subscription, settings map[string]string) (to config.Notification, err error) {
	triggers := []string{s.trigger}
	if s.trigger == "" {
		triggers, _ = decodeSetting[[]string](defaultTriggersKey, cmp.Or(settings[defaultTriggersKey+"."+s.service], settings[defaultTriggersKey]))
	}
	for _, trigger := range triggers {
		if to.States = append(to.States, statesOf[trigger]...); statesOf[trigger] == nil {
			return to, fmt.Errorf("no state stands for the trigger %s", trigger)
		}
	}
	kind, text := serviceNamed(s.service, settings)
	switch {
	case kind == "" || len(to.States) == 0:
		return to, fmt.Errorf("%s lacks the service %s or its triggers", notifications, s.service)
	// A recipient is a tenant's text, and must not name a key of the platform's Secret.
	case strings.Contains(s.recipient, "$"):
		return to, errors.New("its recipient has a $")
	}
	service, err := decodeSetting[service](servicePrefix+kind, text)
	if err != nil {
		return to, fmt.Errorf("the service %s of %s is not valid", s.service, notifications)
	}
	// A parent with an account could declare services of its own, so it reads their Secret.
	to.Secret, to.Declared = config.Elsewhere(t.installation.namespace, notificationsSecret), config.DeclaredTarget{Reader: t.Parent.ServiceAccount, RefersToKeys: true, IsUnsigned: true}
	if to.Type, to.Declared.Values = service.translate(kind, s.recipient); to.Type == "" {
		return to, fmt.Errorf("the agent has no receiver like the service %s, of the type %s", s.service, kind)
	}
	if to.Type == "alertmanager" {
		to.States = nil
	}
	return to, nil
}

// serviceNamed finds the key service.TYPE.NAME, or service.TYPE whose type is its name.
func serviceNamed(name string, settings map[string]string) (kind, text string) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if rest, isService := strings.CutPrefix(key, servicePrefix); isService && (rest == name || strings.HasSuffix(rest, "."+name)) {
			kind, _, _ = strings.Cut(rest, ".")
			return kind, settings[key]
		}
	}
	return "", ""
}

// service has the fields of all types that are read.
type service struct {
	Token, APIURL                 string
	RecipientURLs                 map[string]string
	URL                           string
	Headers                       []struct{ Name, Value string }
	BasicAuth                     struct{ Username, Password string }
	Targets                       []string
	Scheme, APIPath, BearerToken  string
	AppID, InstallationID         string
	PrivateKey, EnterpriseBaseURL string
}

// translate returns an empty type for a service that the agent does not have.
func (s service) translate(kind, recipient string) (own string, values map[string]string) {
	values = map[string]string{"username": s.BasicAuth.Username, "password": s.BasicAuth.Password}
	switch {
	case kind == "slack":
		values["url"], values["token"], values["channel"] = cmp.Or(s.APIURL, "https://slack.com/api/")+"chat.postMessage", s.Token, recipient
		return kind, values
	case (kind == "teams" || kind == "teams-workflows") && s.RecipientURLs[recipient] != "":
		values["url"] = s.RecipientURLs[recipient]
		return "teams", values
	case kind == "alertmanager" && len(s.Targets) > 0:
		values["url"], values["token"] = cmp.Or(s.Scheme, "http")+"://"+s.Targets[0]+cmp.Or(s.APIPath, "/api/v2/alerts"), s.BearerToken
		return kind, values
	case kind == "github":
		values["githubAppID"], values["githubAppInstallationID"] = s.AppID, s.InstallationID
		values["githubAppPrivateKey"], values["githubAppBaseURL"] = s.PrivateKey, s.EnterpriseBaseURL
		return kind, values
	case kind == "webhook":
		return s.translateWebhook(values), values
	default:
		return "", nil
	}
}

// translateWebhook knows the services that people reach by one, with a body that a template makes.
func (s service) translateWebhook(values map[string]string) (own string) {
	values["url"] = s.URL
	for _, header := range s.Headers {
		if values[config.HeaderKey+header.Name] = header.Value; strings.EqualFold(header.Name, "Authorization") {
			values["token"] = header.Value[strings.LastIndex(header.Value, " ")+1:]
		}
	}
	switch at, _ := url.Parse(s.URL); cmp.Or(at, &url.URL{}).Hostname() {
	case "api.github.com":
		values["url"] = ""
		return "github"
	case "discord.com", "discordapp.com":
		return "discord"
	case "hooks.slack.com":
		return "slack"
	default:
		return "webhook"
	}
}
