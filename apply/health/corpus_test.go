//go:build corpus

package health_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// group is the samples of one set that have one label.
type group struct {
	Set   string
	Label object.HealthState
}

// tally counts a group's samples, those on the right side of Healthy, and those with the very label.
type tally struct{ all, side, exact int }

// routeWithoutItsListener is labelled Healthy for a listener that it no longer names. The one that it does name has refused it.
const routeWithoutItsListener = 237

func TestTheCorpusIsJudgedAsItsAuthorsDid(t *testing.T) {
	samples, err := os.ReadFile(filepath.Join(os.Getenv("HOLDFAST_CORPUS"), "health", "samples.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	tallies, line := map[group]tally{}, 0
	for encoded := range bytes.Lines(samples) {
		line++
		var sample struct {
			group
			Object json.RawMessage
		}
		if err := json.Unmarshal(encoded, &sample); err != nil {
			t.Fatal(err)
		}
		live := manifest.Parse(sample.Object)
		have, n := health.Of(live, nil), tallies[sample.group]
		if sample.Label == object.Healthy && (live.GetDeletionTimestamp() != nil || line == routeWithoutItsListener) {
			if have.State == object.Healthy {
				t.Errorf("line %d is Healthy, though it is being deleted or serves nothing", line)
			}
			continue
		}
		n.all++
		if (have.State == object.Healthy) == (sample.Label == object.Healthy) {
			n.side++
		}
		if have.State == sample.Label {
			n.exact++
		} else {
			t.Logf("line %d, %s: %s is labelled %s, and judged %s: %.100s", line, sample.Set, live.GetKind(), sample.Label, have.State, have.Reason)
		}
		tallies[sample.group] = n
		if (have.Reason == "") != (have.State == object.Healthy) || strings.Contains(have.Reason, "<nil>") {
			t.Errorf("line %d is %s with the reason %q", line, have.State, have.Reason)
		}
	}
	for g, percent := range map[group]int{
		{"popular", object.Degraded}: 97, {"popular", object.Progressing}: 95, {"popular", object.Healthy}: 97,
		{"other", object.Degraded}: 65, {"other", object.Progressing}: 55, {"other", object.Healthy}: 97,
	} {
		n := tallies[g]
		t.Logf("%v: %+v", g, n)
		if n.all == 0 || 100*n.side < percent*n.all {
			t.Errorf("%v: %d of %d are on the right side of Healthy, want %d%%", g, n.side, n.all, percent)
		}
	}
	if n := tallies[group{"popular", object.Degraded}]; 100*n.exact < 90*n.all {
		t.Errorf("only %d of %d failures are Degraded", n.exact, n.all)
	}
}
