package plans

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/prune"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

// server is the rehearsal.Server of a real cluster. Nothing that it returns quotes the cluster.
type server struct {
	Cluster
	// rights has the unit of the tracked ref whose account and limits each unit acts with. One that lacks them makes no request.
	rights map[string]units.Spec
	// newKinds are the API groups of the CRDs that change, whose objects the server cannot judge yet.
	newKinds sets.Set[string]

	// mu also has one request run at a time.
	mu sync.Mutex
	// tried has the changes that the server has judged.
	tried sets.Set[*rehearsal.Change]
	// judged has the removals that the guards have.
	judged sets.Set[object.ID]
}

func newServer(c Cluster, delta rehearsal.Delta) *server {
	s := &server{Cluster: c, rights: map[string]units.Spec{}, newKinds: sets.New[string](), tried: sets.New[*rehearsal.Change](), judged: sets.New[object.ID]()}
	byAccount := map[string]units.Spec{}
	for name, u := range c.Units {
		if s.rights[name] = u.Spec; u.Spec.Limits() == nil {
			byAccount[u.Spec.ServiceAccount] = u.Spec
		}
	}
	for _, p := range delta.Units {
		u := p.Last()
		_, exists := c.Units[u.Name]
		parent, hasRights := s.rights[u.Origin.Parent]
		switch peer, isInUse := byAccount[u.ServiceAccount]; {
		case exists, u.IsDeclared() && !hasRights:
		case parent.ServiceAccount != "" || parent.Limits() != nil:
			s.rights[u.Name] = parent
		case isInUse:
			s.rights[u.Name] = peer
		}
	}
	for _, change := range delta.Changes {
		if id := change.Last().ID; id.GroupKind() == kinds.CRD {
			_, group, _ := strings.Cut(id.Name, ".")
			s.newKinds.Insert(group)
		}
	}
	return s
}

func (s *server) stage() rehearsal.Stage {
	stage := rehearsal.Stage{Server: s, Options: s.Options, Credentials: s.Credentials, Confine: s.confine}
	var all []desired.Unit
	for _, name := range slices.Sorted(maps.Keys(s.Units)) {
		u, entries := s.Units[name], map[object.ID]inventory.Entry{}
		u.Inventory.Each(func(e *inventory.Entry) { entries[e.ID] = *e })
		copied := inventory.New(name)
		copied.Load(u.Inventory.Meta(), entries)
		// The units of the agent's repository are peers of those that the rehearsal changes.
		if u.Spec.Source == nil {
			u.Desired.Feed = desired.Feed{}
		}
		stage.Inventories, all = append(stage.Inventories, copied), append(all, u.Desired)
	}
	stage.Desired = (&desired.State{}).With(all...)
	return stage
}

// confine also drops the programs among the settings, which would run on live objects.
func (s *server) confine(p rehearsal.Pair, settings *apply.Settings) {
	own := s.rights[p.Last().Name].Settings(config.PruneLimit{})
	settings.User, settings.Limits, settings.Ignore = own.User, own.Limits, own.Ignore
	settings.HealthChecks, settings.HealthScripts = nil, nil
}

func (s *server) Find(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (object.Resource, error) {
	return s.DryRun.Find(ctx, kind, since)
}

// unchecked says why the server has not judged a change, if so.
func (s *server) unchecked(c *rehearsal.Change) string {
	if c.Action == rehearsal.Remove && !s.judged.HasAny(c.IDs()...) {
		return "the cluster has it under another name, or not at all"
	}
	if s.tried.Has(c) || c.After == nil || c.Action == rehearsal.Refuse {
		return ""
	}
	return cmp.Or(s.obstacle(c, nil), "it is a hook, or rests on another new object")
}

// obstacle says why a dry run would tell a secret, or nothing true. applied may be nil.
func (s *server) obstacle(c *rehearsal.Change, applied *inventory.Version) string {
	m := c.After
	_, hasRights := s.rights[m.Unit.Name]
	switch {
	case !hasRights:
		return "no unit of the tracked ref has its account"
	case m.ID.GroupKind() == kinds.Secret, m.Sensitive, applied != nil && applied.Sensitive:
		return "it has secret values"
	case bytes.Contains(m.JSON, []byte(sops.Placeholder)), bytes.Contains(m.JSON, []byte("${")) && len(m.Unit.VarsFrom) > 0, lacksValues(m.Unit):
		return "it has values that only the cluster knows"
	case s.newKinds.Has(m.ID.Group):
		return "its CRD changes too"
	default:
		return ""
	}
}

func (s *server) Try(ctx context.Context, u *apply.Unit, r write.Request, c *rehearsal.Change) (rehearsal.Action, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.obstacle(c, r.Entry.Applied) != "" {
		return "", ""
	}
	s.Yield(ctx)
	effect, err := s.DryRun.Preview(ctx, u, r)
	if apierrors.IsNotFound(effect.Doubt) && err == nil {
		return "", ""
	}
	s.tried.Insert(c)
	switch err := cmp.Or(err, effect.Doubt); {
	case err != nil:
		return rehearsal.Refuse, masked(err, c.After.JSON)
	case effect.Verb == write.VerbRecreate:
		return rehearsal.Recreate, "it changes an immutable field"
	default:
		return "", ""
	}
}

func (s *server) Judge(ctx context.Context, u *apply.Unit, r write.Request, judge apply.Judge) (prune.Verdict, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Yield(ctx)
	remover, err := s.DryRun.Remover(u)
	if err != nil {
		return prune.Verdict{}, err
	}
	s.judged.Insert(r.Entry.ID)
	removal, err := remover.Remove(ctx, r, func(e inventory.Entry, facts prune.Facts) prune.Verdict { return judge(e, withoutNames(facts)) })
	if err != nil {
		return prune.Verdict{}, errors.New("it cannot be deleted: " + masked(err, nil))
	}
	return removal.Verdict, nil
}
