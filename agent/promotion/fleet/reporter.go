package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// A report without news is pushed again after a tenth of the time since the last news, within these bounds.
const (
	minPeriod = 10 * time.Second
	maxPeriod = 10 * time.Minute
	// minRetry is the first wait after a push that has failed.
	minRetry = time.Second
	// maxUnanswered bounds the pushes that are remembered for having perhaps landed.
	maxUnanswered = 20
)

// SigningKey is the key of the fleet's Secret that signs reports.
const SigningKey = "signing-key"

// ParseSigner returns nil for a Secret without that key.
func ParseSigner(secret map[string][]byte) (ssh.Signer, error) {
	if secret[SigningKey] == nil {
		return nil, nil
	}
	signer, err := ssh.ParsePrivateKey(prose.Decode(secret[SigningKey]))
	if err != nil {
		return nil, errors.New(SigningKey + " is not an SSH private key without a passphrase")
	}
	return signer, nil
}

// Reporter pushes one cluster's reports. It is not safe for concurrent use.
type Reporter struct {
	source  *sources.Source
	cluster string
	// interval is the time between looks at the branch.
	interval time.Duration

	// last is the last report that was tried, news when it began to say what it does, and due when another is.
	last      Report
	news, due time.Time
	failures  int
	// own are the commits that the branch may have from this Reporter. It has had one if hasLanded is set.
	own       []string
	hasLanded bool
	// looked is when the branch was last looked at, and contested when it last had another's commit.
	looked, contested time.Time
}

// NewReporter returns one for a cluster whose name has been checked.
func NewReporter(source *sources.Source, cluster string, interval time.Duration) *Reporter {
	return &Reporter{source: source, cluster: cluster, interval: interval}
}

// Due returns when Offer must next be called, even without news.
func (r *Reporter) Due() time.Time {
	if look := r.looked.Add(r.interval); r.failures == 0 && look.Before(r.due) {
		return look
	}
	return r.due
}

// Offer pushes a report if it has news or is due, and reports whether it tried. The error also tells of a rival.
func (r *Reporter) Offer(ctx context.Context, report Report, signer ssh.Signer, now time.Time) (tried bool, err error) {
	report.IsContested = r.isContested(now)
	isDue := !now.Before(r.due) || r.failures == 0 && !report.hasSameNews(r.last)
	if !isDue && now.Before(r.Due()) {
		return false, nil
	}
	isLost, err := r.look(ctx, now)
	if err == nil && !isDue && !isLost {
		return false, nil
	}
	report.IsContested = r.isContested(now)
	if !report.hasSameNews(r.last) {
		r.last, r.news = report, now
	}
	report.Time = now.UTC().Truncate(time.Millisecond)
	report.Next = report.Time.Add(min(max(now.Sub(r.news)/10, minPeriod), maxPeriod).Truncate(time.Second))
	if err == nil {
		err = r.push(ctx, report, signer)
	}
	if err != nil {
		r.due = now.Add(min(minRetry<<min(r.failures, 10), max(r.interval, minRetry), maxPeriod))
		r.failures++
		return true, err
	}
	r.due, r.failures = report.Next, 0
	if report.IsContested {
		return true, fmt.Errorf("another agent reports as the cluster %s, so its reports prove nothing; give each cluster its own name", r.cluster)
	}
	return true, nil
}

// isContested lasts until a rival would have shown itself again.
func (r *Reporter) isContested(now time.Time) bool {
	return now.Sub(r.contested) < 3*min(r.interval, maxPeriod)+minPeriod
}

// look reports whether the branch has lost this Reporter's commit. What it has at the start is a predecessor's.
func (r *Reporter) look(ctx context.Context, now time.Time) (isLost bool, err error) {
	r.looked = now
	tips, err := r.source.Branches(ctx, func(string, string) bool { return false }, nil)
	tip := tips[branchPrefix+r.cluster]
	if err != nil || slices.Contains(r.own, tip) {
		return false, err
	}
	if r.hasLanded && tip != "" {
		r.contested = now
	}
	return true, nil
}

func (r *Reporter) push(ctx context.Context, report Report, signer ssh.Signer) error {
	content, err := json.Marshal(report)
	if err != nil {
		return err
	}
	commit, err := r.source.Replace(ctx, sources.Replacement{
		Branch: branchPrefix + r.cluster, File: fileName, Content: append(content, '\n'), Time: report.Time, Signer: signer,
	})
	if err == nil {
		r.own, r.hasLanded = []string{commit}, true
		return nil
	}
	r.own = append(r.own, commit)
	if len(r.own) > maxUnanswered {
		r.own = slices.Delete(r.own, 1, 2) // The first is the last that is known to have landed.
	}
	return err
}
