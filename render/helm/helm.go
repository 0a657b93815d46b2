// Package helm renders charts as Helm would install or upgrade them, and keeps what they have
// generated. Package release numbers the revisions, and package engine runs the templates.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
	"github.com/holdfast-gitops/holdfast/render/helm/generated"
	"github.com/holdfast-gitops/holdfast/render/helm/release"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// rendering is one chart being rendered, perhaps several times.
type rendering struct {
	job *render.Job
	Chart
	served render.Capabilities
	// last is the outcome of the latest pass.
	last engine.Rendered
	pins map[int]string
	// names holds those that it has generated for its objects, by their key.
	names map[string]string
	// certifiedAt is the earlier version of the chart whose certificates are kept, if any.
	certifiedAt string
	// number tells it from the unit's other releases.
	number int
	lookups
}

// Render returns the objects of a chart that is no release of its own, such as one in a kustomization.
func Render(ctx context.Context, j *render.Job, c Chart) ([]object.Manifest, error) {
	return newRendering(j, c).run(ctx)
}

func newRendering(j *render.Job, c Chart) *rendering {
	c.Namespace = cmp.Or(c.Namespace, "default")
	j.Charts++
	return &rendering{job: j, Chart: c, number: j.Charts, names: map[string]string{}, lookups: lookups{answers: map[engine.Query]answer{}}}
}

// run returns the chart's objects, with what it generates as it is live.
func (r *rendering) run(ctx context.Context) (manifests []object.Manifest, err error) {
	j := r.job
	if j.Cluster == nil {
		r.KubeVersion, r.APIVersions = cmp.Or(r.KubeVersion, j.Offline.KubeVersion), slices.Concat(r.APIVersions, j.Offline.APIVersions)
		var chance engine.Chance
		if j.Offline.Steady {
			chance.Sample = 1
		}
		return r.pass(ctx, chance, nil)
	}
	if r.served, err = j.Capabilities(ctx); err != nil {
		return nil, err
	}
	r.KubeVersion, r.APIVersions, r.Exact = cmp.Or(r.KubeVersion, r.served.KubeVersion), slices.Concat(r.APIVersions, r.served.APIVersions), true
	manifests, err = r.pass(ctx, engine.Chance{}, nil)
	if err = cmp.Or(r.noteAPIs(manifests), err); err != nil {
		return nil, err
	}
	if own := r.ownLookups(manifests); r.last.UsedChance || len(own) > 0 {
		return r.keepGenerated(ctx, manifests, own)
	}
	return manifests, nil
}

// noteAPIs leaves out those that the chart defines. One that makes a CRD only
// while the cluster lacks it would otherwise create and prune it for ever.
func (r *rendering) noteAPIs(manifests []object.Manifest) error {
	asked := maps.Clone(r.last.APIs)
	for _, m := range manifests {
		if len(asked) > 0 && m.ID.Kind == "CustomResourceDefinition" {
			for _, api := range engine.DefinedAPIs(m.JSON) {
				delete(asked, api)
			}
		}
	}
	for _, api := range slices.Sorted(maps.Keys(asked)) {
		if err := r.job.CheckAPI(r.served, api); err != nil {
			return err
		}
	}
	return nil
}

// keepGenerated takes the chart's lookups that found the release's own objects.
func (r *rendering) keepGenerated(ctx context.Context, manifests []object.Manifest, own []engine.Query) ([]object.Manifest, error) {
	// What a lookup finds changes how many passwords are drawn, and so their places.
	drawn, pinnable := r.last.Drawn, len(r.answers) == 0
	if before := cmp.Or(r.Last.CertifiedAt, r.Last.Version); before != r.last.Version && r.Last.Content != "" {
		r.certifiedAt = before
	}
	first := r.last
	unpinned, err := r.findGenerated(ctx, manifests, own)
	// Whoever trusts an authority loses that with a new one, so a new version of the chart replaces only those that are running out.
	if err == nil && r.certifiedAt != "" && r.Last.Version != first.Version && unpinned.HasAgedCertificate(time.Now()) {
		r.certifiedAt, r.last = "", first
		unpinned, err = r.findGenerated(ctx, manifests, own)
	}
	if err != nil {
		return nil, err
	}
	found := unpinned
	if pins := unpinned.Pins(drawn); pinnable && len(pins) > 0 {
		r.pins = pins
		if manifests, err = r.pass(ctx, engine.Chance{}, nil); err == nil {
			found, err = r.findGenerated(ctx, manifests, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	kept, notices, err := found.Keep(unpinned)
	for _, notice := range notices {
		r.job.Notice("%s", notice)
	}
	return kept, err
}

func (r *rendering) findGenerated(ctx context.Context, manifests []object.Manifest, own []engine.Query) (_ *generated.Findings, err error) {
	renders, certificates := generated.Renders{Real: manifests, Drawn: r.last.Drawn, LooksUp: len(r.answers) > 0}, cmp.Or(r.certifiedAt, r.last.Version)+r.last.Certificates
	if r.job.History.Last != nil {
		renders.Revision = r.last.Release.Revision
	}
	if r.Wanted != nil && r.Wanted.AsTemplate {
		renders.Revision = min(renders.Revision, 1)
	}
	isUpgrade := r.last.Release.IsUpgrade
	sample := func(n int, hidden []engine.Query) (sampled []object.Manifest) {
		if err == nil {
			sampled, err = r.pass(ctx, engine.Chance{Sample: n, Certificates: certificates}, hidden)
		}
		return sampled
	}
	renders.A, renders.B = sample(1, own), sample(2, own)
	// Many charts refuse an upgrade that does not find its passwords.
	needsInstall := err != nil && isUpgrade && len(own) > 0
	if needsInstall {
		err, r.AsInstall = nil, true
		renders.A, renders.B = sample(1, own), sample(2, own)
		r.AsInstall = false
	}
	// Some charts make a Secret only if they do not find it. Left out, it would be pruned.
	omitted := slices.DeleteFunc(slices.Clone(own), func(q engine.Query) bool { return r.declares(manifests, q) || !r.declares(renders.A, q) })
	if len(omitted) > 0 && err == nil {
		renders.Real, err = r.pass(ctx, engine.Chance{}, omitted)
	}
	if renders.Steady = renders.A; len(omitted) < len(own) || needsInstall {
		renders.Steady = sample(1, omitted)
	}
	if err != nil {
		return nil, err
	}
	if renders.Revision > 0 {
		r.keepNames(renders)
	}
	return generated.Find(renders, r.live(ctx))
}

// pass renders the chart once. The hidden lookups find nothing.
func (r *rendering) pass(ctx context.Context, chance engine.Chance, hidden []engine.Query) (manifests []object.Manifest, err error) {
	c := r.Chart.Chart
	c.Chance, c.Chance.Pins = chance, r.pins
	c.FindsUnread = r.job.Offline.FindsSlips && r.last.Version == ""
	r.last, err = r.job.Workers.Helm(ctx, c, func(q engine.Query) ([]byte, error) {
		if r.job.Cluster == nil || r.job.Unit.Derived.IsBlind() || slices.Contains(hidden, q) {
			return nil, nil
		}
		return r.lookup(ctx, q)
	})
	if err != nil {
		return nil, r.place(err)
	}
	if r.Packs {
		r.job.Packed, r.Packs = r.last.Packed, false
	}
	r.job.UnreadValues = append(r.job.UnreadValues, r.last.Unread...)
	for _, notice := range r.last.Notices {
		r.job.Notice("%s: %s", r.Label, notice)
	}
	places := map[manifest.Identity]int{}
	for _, built := range r.last.Objects {
		value, err := parse.DecodeJSON(built.JSON)
		if err != nil {
			return nil, err
		}
		found, err := parse.ObjectsAt(value, object.Position{File: r.Label + "/" + built.Origin}, parse.AsWritten)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			manifests = r.include(manifests, places, m)
		}
	}
	return manifests, nil
}

// include adds an object, or settles which of two with one name counts, as Helm does: of the
// CRDs that subcharts bring the first, and of any other the last. places has those so far.
func (r *rendering) include(manifests []object.Manifest, places map[manifest.Identity]int, m object.Manifest) []object.Manifest {
	id := manifest.IdentityOf(m)
	id.Namespace = cmp.Or(id.Namespace, r.Namespace)
	i, isTaken := places[id]
	if !isTaken {
		places[id] = len(manifests)
		return append(manifests, m)
	}
	isSpareCRD := release.IsInCRDs(r.Label, m.Position.File) || bytes.Contains(m.JSON, []byte(`"`+policy.CRDInstall+`"`))
	if !isSpareCRD {
		r.job.Notice("%s: %s is also declared at %s, and this one counts", m.Position, m.ID, manifests[i].Position)
		manifests[i] = m
	}
	return manifests
}

var chartPlace = regexp.MustCompile(`(?:(?:execution|parse) error at \(|YAML parse error on |template: )?` + engine.ChartRoot + `/([^\s:)"]+)(?::(\d+))?(?::\d+)?\)?:?\s*`)

// place gives Helm's error the first template that it names.
func (r *rendering) place(err error) error {
	text, at := err.Error(), object.Position{File: r.Label}
	if errors.Is(err, worker.ErrAborted) {
		return &files.Error{Position: at, Err: err}
	}
	if match := chartPlace.FindStringSubmatch(text); match != nil {
		at.File += "/" + match[1]
		at.Line, _ = strconv.Atoi(match[2])
		text = strings.Replace(text, match[0], "", 1)
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "error converting YAML to JSON: yaml: "), engine.ChartRoot+"/", "")
	if strings.HasPrefix(text, "line ") {
		text = "what it renders is invalid YAML, at " + text
	}
	return &files.Error{Position: at, Err: fmt.Errorf("%s", strings.Join(strings.Fields(text), " "))}
}
