package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/webhook"
	"github.com/holdfast-gitops/holdfast/object"
)

var commit = strings.Repeat("a", 40)

func summary(state record.State, health object.HealthState, message string) record.Summary {
	return record.Summary{Outcome: record.Outcome{State: state, AttemptedRevision: commit}, Health: health, Message: message}
}

// inProcess stands in for the network, so that the clock can be faked.
type inProcess http.HandlerFunc

func (f inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	f(reply, r)
	return reply.Result(), nil
}

func newNotifier(repo, url string, receive inProcess, done func(error)) *Notifier {
	n := New(Options{Agent: "prod", Repo: repo, Done: func(_ config.Notification, err error) { done(err) },
		Secret: func(context.Context, string, string) (map[string][]byte, error) {
			return map[string][]byte{"url": []byte(url), "token": []byte("token\n")}, nil
		}})
	n.client.Transport = receive
	return n
}

func TestFormats(t *testing.T) {
	const hook, hostile = "https://hooks.example.com/secret", `<!channel> [a](b) {{DATE(x)}} " 😀`
	for _, c := range []struct{ kind, repo, url, wantURL, header, body string }{
		{"slack", "", hook, hook, "", `"plain_text","emoji":false,"text":"prod/web is Failed and Healthy at aaaaaaa\n\u0026lt;!channel\u0026gt;`},
		{"teams", "", hook, hook, "", `{"type":"TextRun","text":"\u003c!channel\u003e [a](b) { {DATE`},
		{"discord", "", hook + "/slack", hook, "", `"allowed_mentions":{"parse":[]}`},
		{"webhook", "", hook, hook, "X-Signature", `"previousState":"Synced","state":"Failed"`},
		{"github", "git@github.com:o/r.git", "", "https://api.github.com/repos/o/r/statuses/" + commit, "Authorization: Bearer token", `"state":"failure"`},
		{"github", "https://u:p@git.example.com/o/r", "", "https://git.example.com/api/v3/repos/o/r/statuses/" + commit, "", `"context":"prod/web"`},
		{"gitlab", "ssh://git@git.example.com:2222/g/s/r.git", "", "https://git.example.com/api/v4/projects/g%2Fs%2Fr/statuses/" + commit, "Private-Token: token", `"state":"failed"`},
		{"gitea", "https://git.example.com/o/r.git", "https://api.example.com/v1/", "https://api.example.com/v1/repos/o/r/statuses/" + commit, "Authorization: token token", `"state":"failure"`},
	} {
		calls := 0
		n := newNotifier(c.repo, c.url, func(_ http.ResponseWriter, r *http.Request) {
			calls++
			body, _ := io.ReadAll(r.Body)
			name, value, _ := strings.Cut(c.header, ": ")
			if c.kind == "webhook" {
				value = webhook.Sign([]byte("token"), body)
			}
			var status struct{ Description string }
			if json.Unmarshal(body, &status) != nil || len(status.Description) > 140 || r.URL.String() != c.wantURL || r.Header.Get(name) != value || !strings.Contains(string(body), c.body) {
				t.Errorf("%s: %s %v %s", c.kind, r.URL, r.Header, body)
			}
		}, func(error) {})
		n.Send([]config.Notification{{Type: c.kind, Secret: "s", Units: []string{"*"}}},
			Change{Unit: "web", Before: summary(record.Synced, object.Healthy, ""), After: summary(record.Failed, object.Healthy, hostile+strings.Repeat("x", 900))})
		if n.Close(); calls != 1 {
			t.Errorf("%s: %d calls", c.kind, calls)
		}
	}
}

// Alertmanager knows an alert by its labels, and takes one whose endsAt has passed for resolved (its docs on the alerts API).
func TestTheEndOfTroubleResolvesTheSameAlert(t *testing.T) {
	type alert struct {
		Labels map[string]string
		EndsAt time.Time
	}
	var heard []alert
	n := newNotifier("", "https://alerts.example.com/api/v2/alerts", func(_ http.ResponseWriter, r *http.Request) {
		var posted []alert
		_ = json.NewDecoder(r.Body).Decode(&posted)
		heard = append(heard, posted...)
	}, func(error) {})
	to := []config.Notification{{Type: "alertmanager", Secret: "s", Declared: config.DeclaredTarget{Labels: map[string]string{"team-name": "shop", "unit": "another"}}}}
	failed := summary(record.Failed, object.Healthy, "broken")
	n.Send(to, Change{Unit: "web", After: failed})
	n.Send(to, Change{Unit: "web", Before: failed, After: summary(record.Synced, object.Healthy, "")})
	if n.Close(); len(heard) != 2 {
		t.Fatalf("it heard %v", heard)
	}
	want := map[string]string{"alertname": "HoldfastTrouble", "severity": "error", "agent": "prod", "unit": "web", "team_name": "shop"}
	if !maps.Equal(heard[0].Labels, want) || !maps.Equal(heard[1].Labels, want) || heard[0].EndsAt.Before(time.Now()) || heard[1].EndsAt.After(time.Now()) {
		t.Errorf("it heard %v", heard)
	}
}

func TestRetriesBackOffAndRespectRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, codes, outcome := time.Now(), []int{500, 503, 429, 404}, make(chan error)
		var times []string
		n := newNotifier("", "https://hooks.example.com/secret", func(w http.ResponseWriter, _ *http.Request) {
			if times = append(times, time.Since(began).String()); codes[0] == 429 {
				w.Header().Set("Retry-After", "60")
			}
			w.WriteHeader(codes[0])
			codes = codes[1:]
		}, func(err error) { outcome <- err })
		defer n.Close()
		n.Send([]config.Notification{{Type: "slack", Secret: "s"}}, Change{Unit: "web", After: summary(record.Failed, object.Healthy, "")})
		if err := <-outcome; err == nil || strings.Contains(err.Error(), "hooks.example") || strings.Join(times, " ") != "0s 1s 3s 1m3s" {
			t.Errorf("attempts at %v, then %v", times, err)
		}
	})
}

func TestByDefaultAChatHearsOfTroubleAndItsEnd(t *testing.T) {
	var heard []string
	n := newNotifier("", "https://hooks.example.com", func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ State, Health string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		heard = append(heard, body.State+"/"+body.Health)
	}, func(error) {})
	var before record.Summary
	for step := range strings.FieldsSeq("Syncing/Unknown Synced/Progressing Synced/Healthy Failed/Healthy Failed/Progressing Syncing/Healthy Synced/Healthy Synced/Degraded Synced/Healthy") {
		state, health, _ := strings.Cut(step, "/")
		after := summary(record.State(state), object.HealthState(health), "")
		for _, unit := range []string{"", "web"} {
			n.Send([]config.Notification{{Type: "webhook", Secret: "s"}}, Change{Unit: unit, Before: before, After: after})
		}
		before = after
	}
	if n.Close(); strings.Join(heard, " ") != "Failed/Healthy Synced/Healthy Synced/Degraded Synced/Healthy" {
		t.Errorf("it heard %v", heard)
	}
}

func TestEachClusterHasItsOwnCommitStatus(t *testing.T) {
	n := &Notifier{options: Options{Agent: "holdfast", Repo: "https://example.com/team/platform.git"}}
	for change, want := range map[Change]string{
		{}:                             `"context":"holdfast"`,
		{Cluster: "prod"}:              `"context":"prod/holdfast"`,
		{Cluster: "prod", Unit: "web"}: `"context":"prod/holdfast/web"`,
	} {
		c := call{header: http.Header{}}
		if err := n.commitStatus(&c, config.Notification{Type: "github"}, keys{"token": "token"}, event{Change: change}); err != nil || !strings.Contains(string(c.body), want) {
			t.Errorf("have %s, %v; want %s", c.body, err, want)
		}
	}
}

// Slack's Web API answers 200 with "ok": false (api.slack.com/web#responses). GitLab's state machine
// for a CommitStatus has no event from running to running, and its API passes that on as a 400.
func TestWhatAnAnswerMeans(t *testing.T) {
	for _, c := range []struct {
		kind       string
		code       int
		body, want string
	}{
		{"slack", 200, `{"ok": true}`, "<nil>"},
		{"slack", 200, "ok", "<nil>"},
		{"slack", 200, `{"ok": false, "error": "channel_not_found"}`, "answered channel_not_found"},
		{"gitlab", 400, `{"message":"Cannot transition status via :run from :running (Reason(s): Status cannot transition via \"run\")"}`, "<nil>"},
		{"gitlab", 400, `{"error":"state does not have a valid value"}`, "answered 400"},
	} {
		var outcome, token string
		n := newNotifier("https://git.example.com/o/r", "https://example.com/api/chat.postMessage", func(w http.ResponseWriter, r *http.Request) {
			token = r.Header.Get("Authorization") + r.Header.Get("Private-Token")
			w.WriteHeader(c.code)
			_, _ = io.WriteString(w, c.body)
		}, func(err error) { outcome = fmt.Sprint(err) })
		n.Send([]config.Notification{{Type: c.kind, Secret: "s", Units: []string{"*"}}},
			Change{Unit: "web", Before: summary(record.Synced, object.Healthy, ""), After: summary(record.Failed, object.Healthy, "")})
		n.Close()
		if !strings.Contains(outcome, c.want) || !strings.HasSuffix(token, "token") {
			t.Errorf("%s %s gives %q, with the token %q", c.kind, c.body, outcome, token)
		}
	}
}
