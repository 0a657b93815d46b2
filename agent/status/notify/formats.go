package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
)

// pace is the least time between two requests, by each service's documented limits.
var pace = map[string]time.Duration{"slack": time.Second, "teams": 250 * time.Millisecond, "github": time.Second}

func isCommitStatus(kind string) bool { return kind == "github" || kind == "gitlab" || kind == "gitea" }

// call is a POST.
type call struct {
	url    string
	header http.Header
	body   []byte
}

func (n *Notifier) request(kind string, secret map[string][]byte, e event) (*http.Request, error) {
	value := func(key string) string { return strings.TrimSpace(string(secret[key])) }
	// Other tools' Secrets call it address.
	c, token := call{url: cmp.Or(value("url"), value("address")), header: http.Header{}}, value("token")
	switch {
	case token == "" && kind != "slack" && kind != "teams":
		return nil, errors.New("it has no key named token")
	case isCommitStatus(kind):
		if err := n.commitStatus(&c, kind, token, e); err != nil {
			return nil, err
		}
	case kind == "slack":
		c.body = slack(value("channel"), n.headline(e), n.details(e))
		if token != "" {
			c.header.Set("Authorization", "Bearer "+token)
		}
	case kind == "teams":
		c.body = teams(n.headline(e), n.details(e))
	default:
		c.body = n.generic(e)
		c.header.Set(webhook.SignatureHeader, webhook.Sign([]byte(token), c.body))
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

var projectPattern = regexp.MustCompile(`^\.?\w[\w.-]*(/\.?\w[\w.-]*)*$`)

// commitStatus takes the call's URL, if it has one, for the root of the host's API.
func (n *Notifier) commitStatus(c *call, kind, token string, e event) error {
	repo, err := address.Parse(n.options.Repo)
	if err != nil || repo.IsLocal() {
		return errors.New("commit statuses need a repository on a git host")
	}
	site, project, revision := siteOf(repo), projectOf(repo), e.After.AttemptedRevision
	if e.Repo != "" {
		// A team chooses its URL, so that must decide neither where the token goes nor what it is used for.
		other, err := address.Parse(e.Repo)
		if err != nil || other.URL().Hostname() != repo.URL().Hostname() || !projectPattern.MatchString(projectOf(other)) {
			return fmt.Errorf("it is for repositories at %s, and unit %s has another", repo.URL().Hostname(), e.Unit)
		}
		project = projectOf(other)
	}
	// GitHub refuses a longer one, and characters of four bytes.
	description := prose.Line(strings.Map(func(r rune) rune { return min(r, '\uFFFD') }, strings.TrimSuffix(string(e.After.State)+": "+e.After.Message, ": ")), 140)
	body := map[string]string{"state": string(e.verdict()), "context": n.subject(e), "description": description}
	root, path := site+"/api/v1", "/repos/"+project+"/statuses/"+revision
	switch kind {
	case "github":
		if root = site + "/api/v3"; strings.HasSuffix("."+repo.URL().Hostname(), ".github.com") {
			root = "https://api.github.com"
		}
		c.header.Set("Authorization", "Bearer "+token)
		c.header.Set("Accept", "application/vnd.github+json")
	case "gitlab":
		root, path = site+"/api/v4", "/projects/"+url.PathEscape(project)+"/statuses/"+revision
		body["state"] = map[verdict]string{pending: "running", success: "success", failure: "failed"}[e.verdict()]
		c.header.Set("Private-Token", token)
	default:
		c.header.Set("Authorization", "token "+token)
	}
	c.url, c.body = strings.TrimSuffix(cmp.Or(c.url, root), "/")+path, encode(body)
	return nil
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

// hasStatusAlready knows GitLab's refusal to go from running to running, which has no code of its own.
func hasStatusAlready(code int, body []byte) bool {
	return code == http.StatusBadRequest && bytes.Contains(body, []byte("Cannot transition status via :run from :running"))
}
