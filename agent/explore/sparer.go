package explore

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/reach"
)

// Sparer keeps explorations of one or two trees from rendering what cannot matter. It leaves a unit blank that reads the
// same in each tree and declares none, and shares a render between the trees where its inputs hold for both.
type Sparer struct {
	finder *reach.Finder

	mu sync.Mutex
	// needed are rendered in any case.
	needed   sets.Set[unitAt]
	needsAll bool
	// hasTaker is set once a unit has been rendered that takes the data of others.
	hasTaker bool
	made     map[unitAt][]made
}

// unitAt is a unit of the configuration in a folder.
type unitAt struct{ dir, name string }

type made struct {
	Outcome
	tree     render.Tree
	settings config.Unit
	home     declared.Home
	data     Data
}

// NewSparer takes trees whose hashes are of one kind.
func NewSparer(trees ...render.Tree) *Sparer {
	return &Sparer{finder: reach.New(declaringWords(), trees...), needed: sets.New[unitAt](), made: map[unitAt][]made{}}
}

// declaringWords has a word of each manifest that could declare a unit.
func declaringWords() []string {
	return append(interop.Collect(func(t tool.Tool) []string { return []string{t.Word} }), kinds.Unit.Kind)
}

// Over changes the Explorer of one of the trees.
func (s *Sparer) Over(tree render.Tree, e Explorer) Explorer {
	renderUnit := e.Render
	e.Render = func(ctx context.Context, spec units.Spec, home declared.Home, data Data) Outcome {
		at := unitAt{home.Path, spec.Name}
		takesData := len(spec.DataSources()) > 0 && (spec.IsDeclared() || e.ListedTakeData)
		if spec.Source == nil && !takesData && !s.isNeeded(at) && s.finder.IsQuiet(spec.Render()) {
			return Outcome{}
		}
		next := made{tree: tree, settings: spec.Unit, home: home, data: data}
		if earlier, isFound := s.find(at, next); isFound {
			return earlier
		}
		next.Outcome = renderUnit(ctx, spec, home, data)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.made[at] = append(s.made[at], next)
		s.hasTaker = s.hasTaker || takesData
		return next.Outcome
	}
	return e
}

func (s *Sparer) isNeeded(at unitAt) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.needsAll || s.needed.Has(at)
}

func (s *Sparer) find(at unitAt, wanted made) (Outcome, bool) {
	s.mu.Lock()
	all := s.made[at]
	s.mu.Unlock()
	for _, m := range all {
		isAlike := reflect.DeepEqual(m.settings, wanted.settings) && reflect.DeepEqual(m.home, wanted.home) && reflect.DeepEqual(m.data, wanted.data)
		if isAlike && m.holdsFor(wanted.tree) {
			return m.Outcome, true
		}
	}
	return Outcome{}, false
}

// holdsFor reports whether a render of the tree would give the same.
func (m made) holdsFor(tree render.Tree) bool {
	switch {
	case m.tree == tree:
		return true
	case m.Err != nil:
		return false
	case m.settings.Source != nil:
		return true
	default:
		return units.Inputs{Settings: m.settings.Digest(), Render: m.Inputs}.HoldFor(tree, &m.settings)
	}
}

// Need has the next exploration render a unit. It reports whether that is news.
func (s *Sparer) Need(dir, name string) bool {
	at := unitAt{dir, name}
	if s.isNeeded(at) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.needed.Insert(at)
	return true
}

// NeedAll is Need for every unit.
func (s *Sparer) NeedAll() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNews := !s.needsAll
	s.needsAll = true
	return isNews
}

// NeedData is NeedAll if a blank unit may have a ConfigMap or a Secret that a rendered one takes.
func (s *Sparer) NeedData() bool {
	s.mu.Lock()
	hasTaker := s.hasTaker
	s.mu.Unlock()
	return hasTaker && s.NeedAll()
}
