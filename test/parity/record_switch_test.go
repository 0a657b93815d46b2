//go:build record

package parity

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// trial is one switch there and back, beside a real tool.
type trial struct {
	*agent
	story story
	tool  realTool
	// seen is the last observation.
	seen observation
	// cutter is set if each write of the switch is followed by a kill.
	cutter *cutter
}

func TestTheSwitch(t *testing.T) {
	ways := map[string]func(*trial){"beside": (*trial).besideTheTool, "killed": (*trial).withKills, "down": (*trial).whileTheToolIsDown}
	for _, of := range clusters["usual"] {
		for name, way := range ways {
			t.Run(of.tool+"/"+name, func(t *testing.T) {
				t.Parallel()
				st := newStage(t, startCluster(t), of, scenario{Name: "switch"})
				way(&trial{agent: &agent{stage: st, namespace: "agent-" + st.name}, story: stories[of.tool]})
			})
		}
	}
}

func (r *trial) withKills() {
	r.cutter = newCutter(r.stage)
	r.besideTheTool()
}

func (r *trial) besideTheTool() {
	r.withTool(func() {
		r.install()
		r.start()
		eventually(r.t, func() string { return r.unlessAll(record.ReasonOtherTool, r.story.first...) })
		r.expect("beside the agent", nil)
		r.takeOver(r.story.first...)
		r.expect("after the first takeover", nil)
		r.play(r.story.split.step)
		r.poll()
		r.expect("while both have apps", r.story.split.changes)
		if why := r.unlessAll(record.ReasonApplied, r.story.first...); why != "" {
			r.t.Fatal(why)
		}
		r.takeOver()
		r.awaitWell()
		r.expect("after the takeover", nil)
		r.week()
		r.handBack()
		r.expect("after the way back", nil)
		r.toolGoesOn()
	})
}

func (r *trial) whileTheToolIsDown() {
	r.withTool(func() {
		r.install()
		r.play(r.story.split.step)
		r.expect("under the tool", r.story.split.changes)
	})
	r.start()
	r.awaitWell()
	r.expect("after the takeover", nil)
	r.week()
	r.withTool(func() { r.expect("after the tool's restart", nil) })
	r.process.Kill()
	r.handBack()
	r.withTool(func() {
		r.expect("after the way back", nil)
		r.toolGoesOn()
	})
}

// withTool runs the tool for a while. Its workloads only say that it runs.
func (r *trial) withTool(do func()) {
	outer := r.t
	scale := func(replicas int) {
		for _, name := range r.story.controllers {
			workload := strings.Replace(stoppedController(name, ""), "replicas: 0", fmt.Sprint("replicas: ", replicas), 1)
			r.cluster.apply(outer, namespace(r.story.home), strings.Replace(workload, "flux-system", r.story.home, 1))
		}
	}
	scale(1)
	isWell := outer.Run("running", func(t *testing.T) {
		r.t, r.tool = t, starters[r.suite.tool](t, r.cluster, r.suite)
		do()
	})
	if r.t, r.tool = outer, nil; !isWell {
		outer.FailNow()
	}
	scale(0)
}

func (r *trial) install() {
	r.play(r.story.install)
	r.tool.begin(r.stage)
	var state toolState
	if r.seen, state = settle(r.stage, r.tool); len(state.complaints) > 0 {
		r.t.Fatal(state.complaints)
	}
}

func (r *trial) unlessAll(reason record.Reason, units ...string) string {
	for _, unit := range units {
		if have := r.record(r.expand(unit)); have.Reason != reason {
			return fmt.Sprintf("unit %s is %s: %s", unit, have.Reason, have.Message)
		}
	}
	return ""
}

func (r *trial) awaitWell() {
	r.poll()
	eventually(r.t, func() string {
		if status, message := r.status(); status != well {
			return status + ": " + message
		}
		return ""
	})
}

func (r *trial) week() {
	r.play(r.story.week.step)
	r.awaitWell()
	r.expect("after the week", r.story.week.changes)
}

// toolGoesOn shows that the tool has everything again, down to the fields that the agent has added.
func (r *trial) toolGoesOn() {
	if _, state := settle(r.stage, r.tool); len(state.complaints) > 0 {
		r.t.Fatal(state.complaints)
	}
	r.play(r.story.after.step)
	r.expect("under the tool again", r.story.after.changes)
}

// expect fails unless exactly the named lines have changed since the last time, each to one with that text. An empty text is for a line that has gone.
func (r *trial) expect(when string, changes observation) {
	r.t.Helper()
	var now observation
	eventually(r.t, func() string {
		if now = r.observe(); r.tool != nil {
			now, _ = settle(r.stage, r.tool)
		}
		var faults []string
		all := maps.Clone(now)
		maps.Copy(all, r.seen)
		maps.Copy(all, changes)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			has, isDue := changes[key]
			if isChanged := now[key] != r.seen[key]; isChanged != isDue || isDue && (!strings.Contains(now[key], has) || has == "" && now[key] != "") {
				faults = append(faults, fmt.Sprintf("%s: %s\n  was %s\n  is  %s", when, key, r.seen[key], now[key]))
			}
		}
		return strings.Join(faults, "\n")
	})
	r.seen = now
}

func (r *trial) takeOver(units ...string) {
	args := []string{"migrate", "start", "--yes", "--timeout=" + patience.String()}
	for _, unit := range units {
		args = append(args, r.expand(unit))
	}
	if r.cutter != nil {
		// The command only asks. The agent disarms and adopts.
		r.process.Kill()
		r.killedAtEachWrite(append(args, "--wait=false"))
		r.kubeconfig = r.cutter.kubeconfig
		for isDone := false; !isDone; r.process.Kill() {
			r.cutter.arm()
			r.startInNewPod()
			eventually(r.t, func() string {
				if r.cutter.hasFallen() {
					return ""
				}
				awaited := r.unlessAll(record.ReasonApplied, units...)
				if status, message := r.status(); len(units) == 0 && status != well {
					awaited = cmp.Or(message, status)
				}
				isDone = awaited == ""
				return awaited
			})
		}
		r.kubeconfig = ""
		r.startInNewPod()
		r.poll()
	}
	r.t.Log(r.command(args...))
}

// startInNewPod drops the journal of crashes, by which an agent sets aside a unit that it has died of twice.
func (r *trial) startInNewPod() {
	must(r.t, os.RemoveAll(filepath.Join(r.dir, "cache")))
	r.start()
}

func (r *trial) handBack() {
	args := []string{"migrate", "back", "--yes", "--timeout=" + patience.String()}
	if r.cutter != nil {
		r.killedAtEachWrite(args)
	}
	r.t.Log(r.command(args...))
}

func (r *trial) killedAtEachWrite(args []string) {
	for kills := 0; ; kills++ {
		r.cutter.arm()
		process, err := sandbox.Start(filepath.Join(r.dir, "command.log"), binary, r.home.Env(), r.commandLine(r.cutter.kubeconfig, args...)...)
		must(r.t, err)
		select {
		case <-r.cutter.fallen:
			process.Kill()
			r.tool.reconcile(r.stage)
		case <-process.Done():
			if r.t.Logf("%s was killed %d times", args[1], kills); process.ExitCode() != 0 || kills == 0 {
				r.t.Fatal(process.Output())
			}
			return
		}
	}
}

// cutter is a proxy that lets the first write which it has not seen before reach the server, and then refuses all until it is armed again.
type cutter struct {
	kubeconfig string

	mu     sync.Mutex
	seen   map[string]bool
	isDown bool
	fallen chan struct{}
}

var (
	numbers = regexp.MustCompile(`\d+`)
	// What an agent keeps for itself differs at each write, so the path stands for those.
	agentsOwn = regexp.MustCompile(`/namespaces/agent-`)
	uncounted = regexp.MustCompile(`/(events|leases|selfsubject\w+)|dryRun`)
)

func newCutter(st *stage) *cutter {
	c := &cutter{kubeconfig: filepath.Join(st.dir, "cut"), seen: map[string]bool{}}
	target, err := url.Parse(st.cluster.Config.Host)
	must(st.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(st.cluster.Config)
	must(st.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isDown, fallen := c.admit(r)
		switch {
		case fallen != nil:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			close(fallen)
			<-r.Context().Done()
		case isDown:
			<-r.Context().Done()
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	st.t.Cleanup(server.Close)
	must(st.t, sandbox.WriteKubeconfig(c.kubeconfig, &rest.Config{Host: server.URL}))
	return c
}

// admit returns a channel for the request that is the last.
func (c *cutter) admit(r *http.Request) (isDown bool, fallen chan struct{}) {
	body, _ := io.ReadAll(r.Body) // The server refuses what is cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	key := r.Method + r.URL.Path
	if !agentsOwn.MatchString(key) {
		key += numbers.ReplaceAllString(string(body), "")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isDown || r.Method == http.MethodGet || uncounted.MatchString(r.URL.String()) || c.seen[key] {
		return c.isDown, nil
	}
	c.seen[key], c.isDown = true, true
	return true, c.fallen
}

func (c *cutter) arm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isDown, c.fallen = false, make(chan struct{})
}

func (c *cutter) hasFallen() bool {
	select {
	case <-c.fallen:
		return true
	default:
		return false
	}
}
