package notify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

var projectPattern = regexp.MustCompile(`^\.?\w[\w.-]*(/\.?\w[\w.-]*)*$`)

// repositoryFor returns the host that gets a commit status, and the project there.
func (n *Notifier) repositoryFor(to config.Notification, k keys, e event) (host address.Address, project string, err error) {
	own := n.options.Repo
	if to.Declared.AddressIsRepository {
		own, e.Repo = k["address"], ""
	}
	host, err = address.Parse(own)
	if err != nil || host.IsLocal() {
		return host, "", errors.New("commit statuses need a repository on a git host")
	}
	if e.Repo == "" {
		return host, projectOf(host), nil
	}
	// A team chooses its URL, so that must decide neither where the token goes nor what it is used for.
	other, err := address.Parse(e.Repo)
	if err != nil || other.URL().Hostname() != host.URL().Hostname() || !projectPattern.MatchString(projectOf(other)) {
		return host, "", fmt.Errorf("it is for repositories at %s, and unit %s has another", host.URL().Hostname(), e.Unit)
	}
	return host, projectOf(other), nil
}

// apiOf returns the root of a git host's API, unless the keys have one.
func apiOf(to config.Notification, k keys, host address.Address) string {
	given := cmp.Or(k["githubAppBaseURL"], k.url())
	if to.Declared.AddressIsRepository {
		given = k["githubAppBaseURL"]
	}
	switch {
	case given != "":
		return strings.TrimSuffix(given, "/")
	case to.Type == "github" && strings.HasSuffix("."+host.URL().Hostname(), ".github.com"):
		return "https://api.github.com"
	default:
		return siteOf(host) + map[string]string{"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}[to.Type]
	}
}

func (n *Notifier) commitStatus(c *call, to config.Notification, k keys, e event) error {
	host, project, err := n.repositoryFor(to, k, e)
	api, token := apiOf(to, k, host), k["token"]
	if err == nil && token == "" && to.Type == "github" && k[appKey] != "" {
		token, err = n.tokenOfApp(k, api)
	}
	if err != nil || token == "" {
		return cmp.Or(err, errNoToken)
	}
	// GitHub refuses a longer one, and characters of four bytes.
	description := prose.Line(strings.Map(func(r rune) rune { return min(r, '\uFFFD') }, strings.TrimSuffix(string(e.After.State)+": "+e.After.Message, ": ")), 140)
	body := map[string]string{"state": string(e.verdict()), "context": n.subject(e), "description": description}
	path := "/repos/" + project
	switch to.Type {
	case "github":
		c.bear(token)
		c.header.Set("Accept", "application/vnd.github+json")
	case "gitlab":
		path = "/projects/" + url.PathEscape(project)
		body["state"] = map[verdict]string{pending: "running", success: "success", failure: "failed"}[e.verdict()]
		c.header.Set("Private-Token", token)
	default:
		c.header.Set("Authorization", "token "+token)
	}
	c.url, c.body = api+path+"/statuses/"+e.After.AttemptedRevision, encode(body)
	return nil
}

// hasStatusAlready knows GitLab's refusal to go from running to running, which has no code of its own.
func hasStatusAlready(code int, body []byte) bool {
	return code == http.StatusBadRequest && bytes.Contains(body, []byte("Cannot transition status via :run from :running"))
}
