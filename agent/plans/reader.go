package plans

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Answer is one cluster's plan, unless Missing says why there is none.
type Answer struct {
	Cluster, Missing string
	Plan
}

// Reader gathers the plans of the clusters that globs name. It is not safe for concurrent use.
type Reader struct {
	source          *sources.Source
	keys            fleet.Keys
	globs, expected []string
	known           map[string]opened
}

type opened struct {
	commit string
	book   Book
	err    error
}

// NewReader takes the clusters that must answer, beside those that have a report, a plan or a key.
func NewReader(source *sources.Source, keys fleet.Keys, globs, expected []string) *Reader {
	return &Reader{source: source, keys: keys, globs: globs, expected: expected, known: map[string]opened{}}
}

// Read returns an answer for each cluster, by name, and one for each glob that names none.
func (r *Reader) Read(ctx context.Context, commit string, isOutdated func(base string) bool) (answers []Answer, err error) {
	tips, err := r.source.Branches(ctx, func(branch, tip string) bool {
		name, isPlan := strings.CutPrefix(branch, branchPrefix)
		return isPlan && config.Selects(r.globs, name) && r.known[name].commit != tip
	}, func(branch sources.Branch) {
		name, o := strings.TrimPrefix(branch.Name, branchPrefix), opened{commit: branch.Commit}
		var content []byte
		if content, o.err = r.keys.Open(name, branch, fileName); o.err == nil {
			o.book, o.err = parse(name, content)
		}
		r.known[name] = o
	})
	if err != nil {
		return nil, err
	}
	names := sets.New(slices.Concat(r.expected, r.keys.Clusters())...)
	for branch := range tips {
		if IsFleets(branch) {
			_, name, _ := strings.Cut(branch, "/")
			names.Insert(name)
		}
	}
	for _, name := range sets.List(names) {
		if fleet.CheckName(name) == nil && config.Selects(r.globs, name) {
			answers = append(answers, r.answerOf(name, commit, isOutdated))
		}
	}
	for _, glob := range r.globs {
		if !slices.ContainsFunc(answers, func(a Answer) bool { return config.Selects([]string{glob}, a.Cluster) }) {
			answers = append(answers, Answer{Cluster: glob, Missing: "no cluster has such a name"})
		}
	}
	return answers, nil
}

func (r *Reader) answerOf(cluster, commit string, isOutdated func(base string) bool) Answer {
	o, hasBook := r.known[cluster]
	i := slices.IndexFunc(o.book.Plans, func(p Plan) bool { return p.Commit == commit })
	switch {
	case !hasBook:
		return Answer{Cluster: cluster, Missing: "it has never made one; its holdfast.yaml needs plans.branches"}
	case o.err != nil:
		return Answer{Cluster: cluster, Missing: "its answer " + o.err.Error()}
	case i < 0:
		return Answer{Cluster: cluster, Missing: "it has none for " + prose.Revision(commit) + ", which must be pushed to a branch that plans.branches names"}
	case isOutdated(o.book.Plans[i].Base):
		return Answer{Cluster: cluster, Missing: "it has one only for the earlier base " + prose.Revision(o.book.Plans[i].Base)}
	default:
		return Answer{Cluster: cluster, Plan: o.book.Plans[i]}
	}
}
