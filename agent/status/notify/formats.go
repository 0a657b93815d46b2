package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

// pace is the least time between two requests, by each service's documented limits.
var pace = map[string]time.Duration{"slack": time.Second, "discord": 500 * time.Millisecond, "teams": 250 * time.Millisecond, "github": time.Second}

func isCommitStatus(kind string) bool { return kind == "github" || kind == "gitlab" || kind == "gitea" }

// call is a POST.
type call struct {
	url    string
	header http.Header
	body   []byte
}

var errNoToken = errors.New("it has no key named token")

func (c call) bear(token string) {
	if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
}

func (n *Notifier) request(to config.Notification, k keys, e event) (*http.Request, error) {
	header, err := k.header()
	c, token := call{url: k.url(), header: header}, k["token"]
	switch kind := to.Type; {
	case err != nil:
	case isCommitStatus(kind):
		err = n.commitStatus(&c, to, k, e)
	case kind == "slack":
		c.body = slack(k["channel"], n.headline(e), n.details(e))
		c.bear(token)
	case kind == "teams":
		c.body = teams(n.headline(e), n.details(e))
	case kind == "discord":
		// Other tools post to the same webhook in Slack's form.
		c.url, c.body = strings.TrimSuffix(c.url, "/slack"), discord(n.headline(e), n.details(e))
	case kind == "alertmanager":
		c.body = n.alert(e)
		c.bear(token)
	case to.Declared.IsUnsigned:
		c.body = n.generic(e)
	case token == "":
		err = errNoToken
	default:
		c.body = n.generic(e)
		c.header.Set(webhook.SignatureHeader, webhook.Sign([]byte(token), c.body))
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(n.ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	if err != nil || request.URL.Host == "" {
		return nil, errors.New("its key url is missing, or not a URL")
	}
	c.header.Set("Content-Type", "application/json")
	c.header.Set("User-Agent", "holdfast")
	request.Header = c.header
	return request, nil
}

func (n *Notifier) subject(e event) string {
	return strings.Trim(e.Cluster+"/"+n.options.Agent+"/"+e.Unit, "/")
}

func (n *Notifier) headline(e event) string {
	if e.isRemoval() {
		return n.subject(e) + " is removed at " + prose.Revision(e.After.AttemptedRevision)
	}
	return fmt.Sprintf("%s is %s and %s at %s", n.subject(e), e.After.State, e.After.Health, cmp.Or(prose.Revision(e.After.AttemptedRevision), "no revision"))
}

// details are the lines below the headline.
func (n *Notifier) details(e event) string {
	lines := []string{prose.Line(e.After.Message, 400)}
	if e.Subject != "" {
		lines = append(lines, prose.Line(e.Subject, 80)+" ("+prose.Line(e.Author, 40)+")")
	}
	for _, key := range slices.Sorted(maps.Keys(e.labels)) {
		lines = append(lines, prose.Line(key+": "+e.labels[key], 200))
	}
	return strings.TrimSpace(strings.Join(append(lines, prose.Line(n.link(e), 300)), "\n"))
}

// link returns the page of the attempted commit, if its repository is on a git host. GitHub, GitLab and Gitea all answer at this path.
func (n *Notifier) link(e event) string {
	repo, err := address.Parse(cmp.Or(e.Repo, n.options.Repo))
	if err != nil || repo.IsLocal() || len(e.After.AttemptedRevision) != 40 {
		return ""
	}
	return siteOf(repo) + "/" + projectOf(repo) + "/commit/" + e.After.AttemptedRevision
}

func siteOf(repo address.Address) string {
	if repo.Scheme == address.SSH {
		return "https://" + repo.URL().Hostname()
	}
	return repo.Scheme + "://" + repo.Host
}

func projectOf(repo address.Address) string {
	return strings.TrimSuffix(strings.Trim(repo.Path, "/"), ".git")
}

func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // These types always encode.
	return encoded
}

func (n *Notifier) generic(e event) []byte {
	body := map[string]string{
		"agent": n.options.Agent, "unit": e.Unit, "time": e.time.UTC().Format(time.RFC3339),
		"state": string(e.After.State), "previousState": string(e.Before.State), "health": string(e.After.Health), "message": e.After.Message,
		"attemptedRevision": e.After.AttemptedRevision, "appliedRevision": e.After.AppliedRevision,
	}
	for key, value := range map[string]string{"cluster": e.Cluster, "subject": e.Subject, "author": e.Author, "link": n.link(e)} {
		if value != "" {
			body[key] = value
		}
	}
	for key, value := range e.labels {
		body["label."+key] = value
	}
	return encode(body)
}

// slack puts the message in plain_text, in which nothing mentions anyone or links anywhere.
func slack(channel, headline, message string) []byte {
	// A section holds 3,000 characters, and an escape has five.
	message = string([]rune(message)[:min(utf8.RuneCountInString(message), 550)])
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// An incoming webhook has its own channel, and chat.postMessage needs one.
	to := ""
	if channel != "" {
		to = fmt.Sprintf(`"channel":%s,`, encode(channel))
	}
	return fmt.Appendf(nil, `{%s"text":%s,"blocks":[{"type":"section","text":{"type":"plain_text","emoji":false,"text":%s}}]}`,
		to, encode(escape(headline)), encode(strings.TrimSpace(headline+"\n"+escape(message))))
}

// teams is an Adaptive Card. Unlike a TextBlock, a TextRun has no Markdown.
func teams(headline, message string) []byte {
	// Cards expand {{DATE(...)}}.
	message = strings.ReplaceAll(cmp.Or(message, "-"), "{{", "{ {")
	return fmt.Appendf(nil, `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","contentUrl":null,"content":`+
		`{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","type":"AdaptiveCard","version":"1.2","body":[`+
		`{"type":"RichTextBlock","inlines":[{"type":"TextRun","weight":"Bolder","text":%s}]},{"type":"RichTextBlock","inlines":[{"type":"TextRun","text":%s}]}]}}]}`,
		encode(headline), encode(message))
}

// discord has the message in a block of code, in which nothing is Markdown, and lets it mention nobody.
func discord(headline, message string) []byte {
	// A message holds 2,000 characters.
	text := fmt.Sprintf("%.1900s", strings.ReplaceAll(strings.TrimSpace(headline+"\n"+message), "`", "'"))
	return fmt.Appendf(nil, `{"content":%s,"allowed_mentions":{"parse":[]}}`, encode("```\n"+text+"\n```"))
}

// alertLife is how long an alert fires if the agent never reports its end.
const alertLife = 30 * 24 * time.Hour

var notInLabelName = regexp.MustCompile(`^[^a-zA-Z_]|\W`)

// alert is for Alertmanager's API v2. The labels say only which unit it is, so that the end of trouble resolves the same alert.
func (n *Notifier) alert(e event) []byte {
	labels := map[string]string{}
	for key, value := range e.labels {
		labels[notInLabelName.ReplaceAllString(key, "_")] = value
	}
	maps.Copy(labels, map[string]string{"alertname": "HoldfastTrouble", "severity": cmp.Or(labels["severity"], "error"), "agent": n.options.Agent, "unit": e.Unit, "cluster": cmp.Or(e.Cluster, labels["cluster"])})
	maps.DeleteFunc(labels, func(name, value string) bool { return name == "" || value == "" })
	end := e.time
	if isTrouble(e.After) {
		end = end.Add(alertLife)
	}
	type alert struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
		StartsAt    time.Time         `json:"startsAt"`
		EndsAt      time.Time         `json:"endsAt"`
	}
	return encode([]alert{{labels, map[string]string{"summary": n.headline(e), "message": n.details(e)}, e.time.UTC(), end.UTC()}})
}

// slackRefusal returns the code of a failure that Slack's API reports with the status 200, or "".
func slackRefusal(body []byte) string {
	var answer struct {
		OK    *bool
		Error string
	}
	if json.Unmarshal(body, &answer) != nil || answer.OK == nil || *answer.OK {
		return ""
	}
	return prose.Line(cmp.Or(answer.Error, "an error"), 100)
}

// passingAtSlack are the codes for which its documentation advises another try.
var passingAtSlack = []string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
