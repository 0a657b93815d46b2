package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
)

// Fleet is the repository in which clusters report to each other.
type Fleet struct {
	URL          string   `json:"url,omitempty" doc:"The repository. It may be empty, and should hold nothing else."`
	Secret       string   `json:"secret,omitempty" doc:"The Secret in the agent's namespace with its credentials. Its key signing-key signs reports."`
	VerifySecret string   `json:"verifySecret,omitempty" doc:"The Secret with a key CLUSTER.sshpub for each cluster whose reports count."`
	Interval     Duration `json:"interval,omitempty" doc:"The time between readings. The default is the agent's."`
}

// Prometheus is where checks ask.
type Prometheus struct {
	URL    string `json:"url,omitempty" doc:"The server, without /api/v1."`
	Secret string `json:"secret,omitempty" doc:"The Secret in the agent's namespace with its credentials."`
}

// After lets a change through once other clusters have proved it.
type After struct {
	Clusters []string `json:"clusters,omitzero" doc:"Names or globs of the clusters that go first. An empty list turns a default off."`
	Soak     Span     `json:"soak,omitempty" doc:"How long a render must have been healthy there."`
	Quorum   Quorum   `json:"quorum,omitempty" doc:"How many of them must have proved it: a number, or a share such as 50%. The default is all."`
	Unit     string   `json:"unit,omitempty" doc:"The unit's name there. The default is the same."`
}

// Check is a query that must hold after a rollout.
type Check struct {
	Name  string   `json:"name" doc:"What messages call it."`
	Query string   `json:"query" doc:"PromQL. Every series that it returns must be within the bounds."`
	Min   *float64 `json:"min,omitempty" doc:"The least value that holds."`
	Max   *float64 `json:"max,omitempty" doc:"The greatest value that holds."`
	For   Span     `json:"for,omitempty" doc:"How long it must hold without a break."`
}

// PinsMerged is the value of Pins with which only commits of the tracked ref can be pinned.
const PinsMerged = "merged"

// WithMergedPins returns the names of the units that have it.
func (c Config) WithMergedPins() (names []string) {
	for _, u := range c.Units {
		if u.Pins == PinsMerged {
			names = append(names, u.Name)
		}
	}
	return names
}

// Span is a Duration that may be zero.
type Span time.Duration

// MarshalText implements encoding.TextMarshaler.
func (s Span) MarshalText() ([]byte, error) { return Duration(s).MarshalText() }

// UnmarshalJSON takes text, or the number 0. Its error completes "must be".
func (s *Span) UnmarshalJSON(encoded []byte) error {
	if string(encoded) == "null" {
		return nil
	}
	parsed, err := time.ParseDuration(strings.Trim(string(encoded), `"`))
	if err != nil || parsed < 0 {
		return errors.New("a time such as 30s or 24h")
	}
	*s = Span(parsed)
	return nil
}

// Quorum is a number, or a share that ends in %. Empty is all.
type Quorum string

// UnmarshalJSON takes a number or text. Its error completes "must be".
func (q *Quorum) UnmarshalJSON(encoded []byte) error {
	if string(encoded) == "null" {
		return nil
	}
	*q = Quorum(strings.Trim(string(encoded), `"`))
	n, isShare := q.parse()
	if n < 1 || isShare && n > 100 {
		return errors.New("a number of clusters, or a share from 1% to 100%")
	}
	return nil
}

func (q Quorum) parse() (n int, isShare bool) {
	digits, isShare := strings.CutSuffix(cmp.Or(string(q), "100%"), "%")
	n, _ = strconv.Atoi(digits) // Zero is refused.
	return n, isShare
}

// Of returns how many of some clusters it asks for, which is at least one.
func (q Quorum) Of(clusters int) int {
	n, isShare := q.parse()
	if isShare {
		n = (n*clusters + 99) / 100
	}
	return max(n, 1)
}

// Gate returns the unit's after, or nil if it waits for no cluster.
func (u Unit) Gate() *After {
	if u.After == nil || len(u.After.Clusters) == 0 {
		return nil
	}
	return u.After
}

// passedOn returns the gate as a declared unit inherits it, with its own name.
func (a *After) passedOn() *After {
	if a == nil {
		return nil
	}
	inherited := *a
	inherited.Unit = ""
	return &inherited
}

// DiffersBeyondGates reports whether two units have other settings than those that hold a change back.
func (u Unit) DiffersBeyondGates(other Unit) bool {
	return u.WithoutGates().Digest() != other.WithoutGates().Digest()
}

// WithoutGates returns the settings less those.
func (u Unit) WithoutGates() Unit {
	u.Windows, u.Approval, u.After, u.Pins, u.DependsOn = nil, "", nil, "", nil
	if u.Derived.Project != nil {
		project := *u.Derived.Project
		project.Imposed = Gates{}
		u.Derived.Project = &project
	}
	return u
}

// KeepsGateOf reports whether a declared unit waits for all that its parent does.
func (u Unit) KeepsGateOf(parent Unit) bool {
	return parent.Gate() == nil || reflect.DeepEqual(u.After, parent.After.passedOn())
}

func (a *After) check() error {
	switch {
	case a == nil:
		return nil
	case a.Clusters == nil:
		return errors.New("clusters is missing; to turn a default off, write clusters: []")
	case a.Unit != "" && !isLabel(a.Unit):
		return fmt.Errorf("%q is no valid unit name (%s)", a.Unit, label)
	}
	for _, glob := range a.Clusters {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			return fmt.Errorf("%q is no name or glob", glob)
		}
	}
	return nil
}

func (c Check) check() error {
	switch {
	case c.Name == "" || strings.TrimSpace(c.Query) == "":
		return errors.New("each needs a name and a query")
	case c.Min == nil && c.Max == nil:
		return fmt.Errorf("%s needs min or max", c.Name)
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		return fmt.Errorf("%s can never hold, since min is above max", c.Name)
	default:
		return nil
	}
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// checkQueriesIn refuses a folder whose name would become more of a query than a label's value.
func (u Unit) checkQueriesIn(folder string) error {
	for _, check := range u.Checks {
		if strings.Contains(check.Query, dirVariable) && !plainName.MatchString(folder) {
			return fmt.Errorf("checks: %s has the folder's name in its query, so that may have only letters, digits, dots, hyphens and underscores", check.Name)
		}
	}
	return nil
}

func checkPromotion(u Unit, written layer) error {
	if err := u.After.check(); err != nil {
		return files.Errorf(written["after"].at, "after: %w", err)
	}
	for i, c := range u.Checks {
		if slices.ContainsFunc(u.Checks[:i], func(other Check) bool { return other.Name == c.Name }) {
			return files.Errorf(written["checks"].item(i), "checks: two are named %s", c.Name)
		}
	}
	return checkItems(written, "checks", u.Checks)
}

// readServices merges key by key, so that a cluster can add its own Secret to a shared URL.
func (l *loader) readServices(top layer) {
	for _, key := range []string{"fleet", "plans", "prometheus", "teams"} {
		if s, isSet := top[key]; isSet {
			s.value = merged(l.services[key].value, s.value)
			l.services[key] = s
		}
	}
}

func (l *loader) finishServices(into *Config) error {
	fleet, prometheus := l.services["fleet"], l.services["prometheus"]
	if fleet.value != nil {
		if err := cmp.Or(decode(fleet.value, &into.Fleet), into.Fleet.check()); err != nil {
			return files.Errorf(fleet.at, "fleet: %w", err)
		}
	}
	if plans := l.services["plans"]; plans.value != nil {
		if err := cmp.Or(decode(plans.value, &into.Plans), into.Plans.check(into.Fleet)); err != nil {
			return files.Errorf(plans.at, "plans: %w", err)
		}
	}
	if teams := l.services["teams"]; teams.value != nil {
		if err := cmp.Or(decode(teams.value, &into.Teams), checkTeams(into.Teams)); err != nil {
			return files.Errorf(teams.at, "teams: %w", err)
		}
	}
	if prometheus.value != nil {
		if err := cmp.Or(decode(prometheus.value, &into.Prometheus), into.Prometheus.check()); err != nil {
			return files.Errorf(prometheus.at, "prometheus: %w", err)
		}
	}
	return nil
}

func (f Fleet) check() error {
	if f.URL == "" {
		return errors.New("url is missing")
	}
	a, err := address.Parse(f.URL)
	if err == nil && a.Scheme == address.OCI {
		err = errors.New("url must be that of a git repository")
	}
	return cmp.Or(err, about("secret", checkSecretName(f.Secret)), about("verifySecret", checkSecretName(f.VerifySecret)))
}

func (p Prometheus) check() error {
	switch parsed, err := url.Parse(p.URL); {
	case err != nil || parsed.Host == "" || parsed.Scheme != address.HTTP && parsed.Scheme != address.HTTPS:
		return errors.New("url must begin with http:// or https://")
	case parsed.User != nil:
		return errors.New("url must hold no credentials; put them in its secret")
	default:
		return about("secret", checkSecretName(p.Secret))
	}
}

func about(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %w", key, err)
}

// checkServed refuses a gate or a check that has nowhere to ask.
func (c *Config) checkServed(u Unit, written layer) error {
	switch {
	case u.Gate() != nil && c.Fleet.URL == "":
		return files.Errorf(written["after"].at, "after needs fleet, the repository in which clusters report")
	case len(u.Checks) > 0 && c.Prometheus.URL == "":
		return files.Errorf(written["checks"].at, "checks need prometheus, the server to ask")
	default:
		return nil
	}
}
