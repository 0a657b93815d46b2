package fleet

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hub is a fleet's repository behind the real git, with a clock.
type hub struct {
	tb   testing.TB
	repo sandbox.Repo
	url  string
	now  time.Time
	// wants counts the commits that fetches have asked for.
	wants atomic.Int64
}

func newHub(tb testing.TB) *hub {
	h := &hub{tb: tb, repo: must(sandbox.NewRepo(tb.Context(), tb.TempDir())), now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)}
	backend := must(h.repo.Handler())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		h.wants.Add(int64(strings.Count(body, "want ")))
		r.Body = io.NopCloser(strings.NewReader(body))
		backend.ServeHTTP(w, r)
	}))
	tb.Cleanup(server.Close)
	h.url = server.URL + "/repo.git"
	return h
}

func (h *hub) source() *sources.Source {
	source := sources.New(sources.Options{URL: h.url})
	h.tb.Cleanup(source.Close)
	return source
}

func (h *hub) put(cluster string, report Report, signer ssh.Signer) {
	must(sources.New(sources.Options{URL: h.repo.Dir}).Replace(h.tb.Context(), sources.Replacement{
		Branch: branchPrefix + cluster, File: fileName, Content: must(json.Marshal(report)), Time: h.now, Signer: signer,
	}))
}

func (h *hub) read(r *Reader, keys Keys, globs ...string) Reading {
	return r.Read(h.tb.Context(), globs, keys, func() time.Time { return h.now })
}

func hash(i int) string { return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, i))) }

// reportOf has units with three runs and forty parts each, among 300 commits.
func reportOf(cluster string, units int, at time.Time) Report {
	r := Report{Version: Version, Cluster: cluster, Time: at, Next: at.Add(minPeriod), Units: map[string]Unit{}}
	for i := range units {
		u := Unit{State: record.Synced, Health: object.Healthy, Reason: record.ReasonApplied, Applied: hash(i % 300), Attempted: hash(i % 300), Reached: hash(0)}
		var stays [4][]proof.Part
		for part := range 40 {
			stays[min(part/2, 3)] = append(stays[min(part/2, 3)], proof.NewPart(proof.File, fmt.Sprint(i, part), ""))
		}
		u.Running, u.Timeline.Stays = []string{"image app:1.2.3"}, []proof.Stay{{Parts: stays[3]}}
		for run := range 3 {
			span := proof.Span{Start: proof.Tick(run * 1e9), End: proof.Tick((run + 1) % 3 * 1e9)}
			u.Timeline.Runs = append(u.Timeline.Runs, proof.Run{Span: span, From: proof.Revisions{proof.Home: hash((i + run) % 300)}, To: proof.Revisions{proof.Home: hash(i * run % 300)}})
			u.Timeline.Stays = append(u.Timeline.Stays, proof.Stay{Span: span, Parts: stays[run]})
		}
		r.Units[fmt.Sprint("app-", i)] = u
	}
	return r
}

func newSigner() (ssh.Signer, []byte) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer := must(ssh.NewSignerFromKey(key))
	return signer, ssh.MarshalAuthorizedKey(signer.PublicKey())
}

func TestAReportCountsOnlyIfItIsItsClustersOwnAndFresh(t *testing.T) {
	h := newHub(t)
	own, ownKey := newSigner()
	other, otherKey := newSigner()
	reader, keys := NewReader(h.source()), Keys{"eu.sshpub": ownKey, "us.sshpub": otherKey}
	// The reporter's clock is a day behind.
	says := func(cluster string, ago time.Duration, signer ssh.Signer) func() {
		return func() { h.put("eu", reportOf(cluster, 1, h.now.Add(-24*time.Hour-ago)), signer) }
	}
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() {}, "it has no report"},
		{says("eu", 0, own), "its report is stale"},
		{says("eu", 0, own), ""},
		{func() { h.now = h.now.Add(time.Minute) }, "its report is stale"},
		{says("eu", 0, nil), "its report is not signed"},
		{says("eu", 0, other), "its report is signed by the SSH key"},
		{says("us", 0, own), `its report is that of the cluster "us"`},
		{says("eu", time.Hour, own), "its report is older than one that it had before"},
		{says("eu", 0, own), ""},
		{says("eu", -100*time.Hour, own), ""},
		{says("eu", -24*time.Hour, own), ""},
		{func() { must(h.repo.Git(t.Context(), "branch", "-D", "status/eu")) }, "it has no report"},
	} {
		h.now = h.now.Add(time.Second)
		step.do()
		reading := h.read(reader, keys, "e*")
		have := reading.Members["eu"].Fault
		if len(reading.Members) != 1 || !strings.HasPrefix(have, step.want) || (have == "") != (step.want == "") {
			t.Errorf("have %q in %+v, want %q", have, reading, step.want)
		}
		if cell := reading.Matrix(nil).Clusters[0].Units["app-0"]; (cell.Health == object.Healthy) != (step.want == "") {
			t.Errorf("with %q it shows as %+v", have, cell)
		}
	}
}

func TestOnlyNamedReportsThatHaveChangedAreFetched(t *testing.T) {
	h := newHub(t)
	for _, cluster := range []string{"staging-eu", "staging-us", "prod-eu", "prod-us"} {
		h.put(cluster, reportOf(cluster, 1, h.now), nil)
	}
	reader := NewReader(h.source())
	h.read(reader, nil, "staging-*")
	h.put("staging-eu", reportOf("staging-eu", 2, h.now), nil)
	if reading := h.read(reader, nil, "staging-*"); h.wants.Load() != 3 || len(reading.Members["staging-eu"].Report.Units) != 2 {
		t.Errorf("%d were fetched, for %+v", h.wants.Load(), reading)
	}
}

func TestPushesThinOutWithoutNews(t *testing.T) {
	h := newHub(t)
	reporter, report, began := NewReporter(sources.New(sources.Options{URL: h.repo.Dir}), "eu", time.Hour), reportOf("eu", 1, h.now), h.now
	for h.now.Sub(began) < 3*time.Hour {
		if !must(reporter.Offer(t.Context(), report, nil, h.now)) || must(reporter.Offer(t.Context(), report, nil, h.now.Add(time.Second))) {
			t.Fatalf("after %s it is pushed at the wrong time", h.now.Sub(began))
		}
		if gap, limit := reporter.Due().Sub(h.now), min(max(h.now.Sub(began)/10, 10*time.Second), 10*time.Minute); gap > limit || gap < limit-time.Second {
			t.Fatalf("after %s the next is due in %s", h.now.Sub(began), gap)
		}
		h.now = reporter.Due()
	}
	if !must(reporter.Offer(t.Context(), reportOf("eu", 2, h.now), nil, h.now.Add(-time.Minute))) {
		t.Error("news has to wait")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(must(json.Marshal(reportOf("eu", 2, time.Now()))))
	f.Add([]byte(`{"version":2,"cluster":"eu","time":"2030-01-01T00:00:00Z","seen":["b"],"units":{"app-0":{"well":true,"timeline":{"clock":9000,"runs":[{},{"to":{"home":"b"}}],"stays":[{"parts":["","f"]}]}}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		report, err := Parse("eu", content)
		if err != nil {
			return
		}
		witnesses, _ := Reading{Members: map[string]Member{"eu": {Report: report}}}.Witnesses([]string{"*"}, "", Subject{Name: "app-0"})
		gate := proof.Gate{Witnesses: witnesses, Quorum: 1, Histories: proof.Histories{proof.Home: proof.NewHistory([]string{"b", "a"})}}
		newest := proof.Revisions{proof.Home: "b"}
		for _, found := range gate.Suggestions(newest, nil) {
			if gate.Histories[proof.Home][found.Revisions[proof.Home]] == 0 {
				t.Errorf("%v is not on the tracked ref", found.Revisions)
			}
		}
		gate.Judge(proof.Change{Content: proof.Content{"f": "", "s": "", "t": ""}, From: newest, To: newest})
	})
}

// BenchmarkAThousandClusters reads reports of 50 units each over HTTP.
func BenchmarkAThousandClusters(b *testing.B) {
	h := newHub(b)
	for i := range 1000 {
		name := fmt.Sprint("prod-", i)
		if i < 3 {
			name = fmt.Sprint("staging-", i)
		}
		h.put(name, reportOf(name, 50, h.now), nil)
	}
	for name, glob := range map[string]string{"agent": "staging-*", "fleet": "*"} {
		b.Run(name, func(b *testing.B) {
			h.wants.Store(0)
			for b.Loop() {
				if reading := h.read(NewReader(h.source()), nil, glob); len(reading.Matrix(nil).Units) != 50 {
					b.Fatal(reading.Failure)
				}
			}
			b.ReportMetric(float64(h.wants.Load())/float64(b.N), "reports/op")
		})
	}
}

// BenchmarkALargeReport pushes one of 2,500 units.
func BenchmarkALargeReport(b *testing.B) {
	h := newHub(b)
	report := reportOf("eu", 2500, h.now)
	for b.Loop() {
		must(NewReporter(h.source(), "eu", time.Hour).Offer(b.Context(), report, nil, h.now))
	}
	var size float64
	_, _ = fmt.Sscan(must(h.repo.Git(b.Context(), "rev-list", "--objects", "--disk-usage", "status/eu")), &size)
	b.ReportMetric(size/1024, "KiB/push")
}
