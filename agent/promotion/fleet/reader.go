package fleet

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/proof"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

const (
	// A report is stale once its successor is overdue by as long as it was to take, and this much more.
	staleSlack = 20 * time.Second
	// maxSkew is how far ahead a reporter's clock may be, until a second report shows that it is alive.
	maxSkew = 5 * time.Minute

	keySuffix = ".sshpub"
)

// Member is one cluster, as far as it can be known.
type Member struct {
	// Report is blank if it cannot be read or is wrongly signed.
	Report Report
	// Fault says why it proves nothing, if so.
	Fault string
	// IsThere is set if it has a branch.
	IsThere bool
	// Age is the time since it was made.
	Age time.Duration

	names map[string][]string
}

// Reading is all reports that some globs name, at one moment.
type Reading struct {
	Globs   []string
	Members map[string]Member
	// Failure says why nothing is known.
	Failure string
}

// Covers reports whether the reading has looked for all that some globs name.
func (r Reading) Covers(globs []string) bool {
	return !slices.ContainsFunc(globs, func(glob string) bool { return !slices.Contains(r.Globs, glob) })
}

// Witnesses returns what the clusters that globs name say of a unit, and a glob that names none.
// No cluster is its own witness.
func (r Reading) Witnesses(globs []string, self string, unit Subject) (witnesses []proof.Witness, unmatched string) {
	var names []string
	for _, glob := range globs {
		matches := slices.DeleteFunc(slices.Collect(maps.Keys(r.Members)), func(name string) bool {
			return name == self || !config.Selects([]string{glob}, name)
		})
		if len(matches) == 0 {
			unmatched = glob
		}
		names = append(names, matches...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		member := r.Members[name]
		witnesses = append(witnesses, member.witness(name, member.subjectIn(name, self, unit)))
		r.Members[name] = member // It keeps its index.
	}
	return witnesses, unmatched
}

// Keys has each cluster's as CLUSTER.sshpub. Nil takes reports unsigned.
type Keys map[string][]byte

// OwnKeys returns those with which a cluster verifies its own report. Its signer, if any, stands for itself.
func OwnKeys(cluster string, keys Keys, signer ssh.Signer) Keys {
	if signer == nil {
		return keys
	}
	file := cluster + keySuffix
	return Keys{file: slices.Concat(ssh.MarshalAuthorizedKey(signer.PublicKey()), keys[file])}
}

// Reader fetches a report only when it has changed. It is not safe for concurrent use.
type Reader struct {
	source *sources.Source
	keys   Keys
	known  map[string]*observation
}

// observation is the last commit on one cluster's branch.
type observation struct {
	commit string
	report Report
	fault  string
	// newest is the time of the newest good report, and arrived when that came, by this machine's clock.
	newest, arrived time.Time
}

// NewReader returns one for a repository.
func NewReader(source *sources.Source) *Reader {
	return &Reader{source: source, known: map[string]*observation{}}
}

// Read returns the clusters that globs name. One that is named outright, or has a key, counts even without a report.
func (r *Reader) Read(ctx context.Context, globs []string, keys Keys, now func() time.Time) Reading {
	if (keys == nil) != (r.keys == nil) || !maps.EqualFunc(keys, r.keys, bytes.Equal) {
		r.keys, r.known = keys, map[string]*observation{}
	}
	clusterOf := func(branch string) (string, bool) {
		name, isReport := ClusterOf(branch)
		return name, isReport && config.Selects(globs, name)
	}
	tips, err := r.source.Branches(ctx, func(branch, commit string) bool {
		name, isWanted := clusterOf(branch)
		return isWanted && (r.known[name] == nil || r.known[name].commit != commit)
	}, func(branch sources.Branch) {
		name, _ := clusterOf(branch.Name)
		r.take(name, branch, now())
	})
	reading := Reading{Globs: globs, Members: map[string]Member{}}
	if err != nil {
		reading.Failure = err.Error()
		return reading
	}
	for _, name := range r.expected(globs) {
		reading.Members[name] = Member{Fault: "it has no report"}
	}
	for branch := range tips {
		if name, isWanted := clusterOf(branch); isWanted {
			reading.Members[name] = r.known[name].asOf(now())
		}
	}
	return reading
}

// expected keeps the deletion of a branch from lowering a quorum, where that can be told.
func (r *Reader) expected(globs []string) []string {
	return slices.DeleteFunc(slices.Concat(globs, r.keys.Clusters()), func(name string) bool { return CheckName(name) != nil || !config.Selects(globs, name) })
}

func (r *Reader) take(name string, branch sources.Branch, now time.Time) {
	s := cmp.Or(r.known[name], &observation{})
	r.known[name] = s
	report, err := r.open(name, branch)
	s.commit, s.report, s.fault = branch.Commit, report, ""
	// A clock that was ahead has been put right.
	if err == nil && report.Time.Before(s.newest) && s.newest.After(now.Add(maxSkew)) {
		s.newest = time.Time{}
	}
	switch {
	case err != nil:
		s.fault = "its report " + prose.Line(err.Error(), MaxText)
	case report.Time.Before(s.newest):
		s.fault = "its report is older than one that it had before"
	case s.newest.IsZero() && report.Time.After(now.Add(maxSkew)):
		s.newest, s.fault = report.Time, "its report is dated ahead of this machine's clock"
	case s.newest.IsZero():
		// Only here must two clocks be compared. From the second report on, its arrival shows that it is fresh.
		s.newest, s.arrived = report.Time, now.Add(-max(now.Sub(report.Time), 0))
	case report.Time.After(s.newest):
		s.newest, s.arrived = report.Time, now
	}
}

// open returns an error that completes "its report".
func (r *Reader) open(name string, branch sources.Branch) (Report, error) {
	content, err := r.keys.Open(name, branch, fileName)
	if err != nil {
		return Report{}, err
	}
	return Parse(name, content)
}

// Open returns a file of a cluster's branch, if that cluster has signed it. Its error completes a sentence about the file.
func (k Keys) Open(cluster string, branch sources.Branch, name string) ([]byte, error) {
	content, err := branch.Read(name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if k == nil {
		return content, nil
	}
	file := cluster + keySuffix
	if k[file] == nil {
		return nil, fmt.Errorf("cannot be verified, for want of the key %s", file)
	}
	signers, err := sources.ParseSigners(Keys{file: k[file]})
	if err != nil {
		return nil, fmt.Errorf("cannot be verified: %w", err)
	}
	return content, branch.CheckSignature(signers)
}

// Clusters returns those that have a key.
func (k Keys) Clusters() (names []string) {
	for file := range k {
		if name, isKey := strings.CutSuffix(file, keySuffix); isKey {
			names = append(names, name)
		}
	}
	return names
}

// ClusterOf returns the cluster whose report a branch has, if it has one.
func ClusterOf(branch string) (string, bool) {
	name, isReport := strings.CutPrefix(branch, branchPrefix)
	return name, isReport && CheckName(name) == nil
}

func (s *observation) asOf(now time.Time) Member {
	m := Member{Report: s.report, Fault: s.fault, IsThere: true}
	if s.fault != "" {
		return m
	}
	m.Age = now.Sub(s.arrived)
	period := min(max(s.report.Next.Sub(s.report.Time), minPeriod), maxPeriod)
	switch {
	case m.Age > 2*period+staleSlack:
		m.Fault = "its report is stale, from " + s.report.Time.UTC().Format(time.RFC3339)
	case s.report.IsContested:
		m.Fault = "two agents report under its name"
	}
	return m
}
