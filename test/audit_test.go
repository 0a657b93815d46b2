package test

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

type request = sandbox.Request

// tally is the agent's requests from some moment on.
type tally struct {
	w    *world
	from int
}

func (w *world) tally() tally { return tally{w, len(tally{w: w}.all())} }

func (t tally) all() []request {
	t.w.t.Helper()
	requests, err := t.w.cluster.Audit.Requests(t.w.user())
	t.w.must(err)
	return requests[t.from:]
}

func (t tally) where(match func(request) bool) []request {
	t.w.t.Helper()
	return slices.DeleteFunc(slices.Clone(t.all()), func(r request) bool { return !match(r) })
}

// isNoWatch also leaves out the renewals of a Lease, which never pause.
func isNoWatch(r request) bool { return r.Verb != "watch" && r.ObjectRef.Resource != "leases" }

// isChange is a write other than the agent's heartbeat.
func isChange(r request) bool { return isNoWatch(r) && r.IsWrite() }

// managed returns the requests for single objects, other than the agent's own
// records, store and Events.
func (t tally) managed() []request {
	t.w.t.Helper()
	return t.where(func(r request) bool {
		o := r.ObjectRef
		return o.Name != "" && o.Namespace != t.w.system() && o.Resource != "events" && o.Resource != "selfsubjectreviews"
	})
}

func (t tally) managedWrites() []request {
	t.w.t.Helper()
	return slices.DeleteFunc(t.managed(), func(r request) bool { return !r.IsWrite() })
}

func (w *world) none(what string, requests []request) {
	w.t.Helper()
	if len(requests) > 0 {
		w.t.Fatalf("want no %s, have %d: %v", what, len(requests), requests[:min(len(requests), 10)])
	}
}

// awaitCheck waits until the agent has compared an object with its manifest
// since the tally began, so that a test knows its change has been judged.
func (t tally) awaitCheck(name string) {
	t.w.t.Helper()
	t.w.eventually(func() string {
		checks := t.where(func(r request) bool {
			return r.ObjectRef.Name == t.w.expand(name) && r.Verb == "patch" && !r.IsWrite() && r.Status.Code == 200
		})
		return unless(len(checks) > 0, "the agent has not checked %s", name)
	})
}

// awaitPolls uses the agent's own polls as a clock, for showing that nothing happens.
func (w *world) awaitPolls(n int64) {
	w.t.Helper()
	want := w.polls.Load() + n
	w.eventually(func() string { return unless(w.polls.Load() >= want, "the agent does not poll") })
}

// fastPolls is the flag for tests that use awaitPolls or settle.
const fastPolls = "--interval=200ms"

// settle waits until the agent has made no request for longer than it ever defers one.
func (w *world) settle() {
	w.t.Helper()
	w.eventually(func() string {
		since := w.tally()
		w.awaitPolls(8)
		requests := since.where(isNoWatch)
		return unless(len(requests) == 0, "the agent keeps making requests: %v", requests)
	})
}
