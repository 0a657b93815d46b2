package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool/live"
	"github.com/holdfast-gitops/holdfast/object"
)

// Survey is the outcome of a look at the tools.
type Survey struct {
	// Findings are by unit.
	Findings map[string]custody.Finding
	// OnlyInCluster are sentences about the tools' objects for this cluster that no unit stands for.
	OnlyInCluster []string
	// Failures are those that keep no unit waiting.
	Failures []error
	// IsInstalled is set if any tool has objects, and IsInTransition while it may act on any unit.
	IsInstalled, IsInTransition bool
}

// surveyor makes one Survey.
type surveyor struct {
	*Tools
	Survey
	cluster       live.Cluster
	home          declared.Home
	installations []*installation
	wards         map[string]custody.Ward
	// inGit has all that the units declare.
	inGit sets.Set[object.ID]
	// counterparts are by unit.
	counterparts map[string][]counterpart
	isReadOnly   bool
}

// counterpart is a tool's object for a unit.
type counterpart struct {
	in *installation
	id object.ID
}

func (c counterpart) object() *live.Object { return c.in.objects[c.id] }

// Settle finds out who has each unit, and disarms what is to be the agent's. Parents come before their children.
func (t *Tools) Settle(ctx context.Context, wards []custody.Ward, home declared.Home) Survey {
	s := t.newSurveyor(ctx, wards, home)
	s.decideAll(ctx, wards)
	for _, w := range wards {
		if s.Findings[w.Spec.Name].State == custody.Taken {
			s.report(ctx, w)
		}
	}
	return s.Survey
}

// Foresee is Settle without any write.
func (t *Tools) Foresee(ctx context.Context, wards []custody.Ward, home declared.Home) Survey {
	s := t.newSurveyor(ctx, wards, home)
	s.isReadOnly = true
	s.decideAll(ctx, wards)
	return s.Survey
}

func (t *Tools) newSurveyor(ctx context.Context, wards []custody.Ward, home declared.Home) *surveyor {
	s := &surveyor{Tools: t, cluster: t.cluster(), home: home, wards: map[string]custody.Ward{}, inGit: sets.New[object.ID](), counterparts: map[string][]counterpart{}}
	s.Findings = map[string]custody.Finding{}
	read, namespaces := sets.New[string](), sets.New[string]()
	for _, w := range wards {
		s.wards[w.Spec.Name] = w
		read.Insert(w.Spec.Read...)
		s.inGit.Insert(w.Spec.Origin.ID)
		namespaces.Insert(w.Spec.Origin.ID.Namespace)
		for _, d := range w.Declares {
			s.inGit.Insert(d.ID)
			namespaces.Insert(d.ID.Namespace)
		}
		if w.Was == custody.Unknown {
			s.cluster.Since = time.Now()
		}
	}
	s.cluster.Namespaces = sets.List(namespaces.Delete(""))
	for _, tool := range liveTools {
		if read.Has(tool.Describe().Name) {
			in := lookAt(ctx, s.cluster, tool)
			s.installations, s.IsInstalled = append(s.installations, in), s.IsInstalled || len(in.objects) > 0
		}
	}
	for _, w := range wards {
		s.counterparts[w.Spec.Name] = s.counterpartsOf(w)
	}
	return s
}

// counterpartsOf returns at least one for each tool that the unit may be of, though its object may be missing.
func (s *surveyor) counterpartsOf(w custody.Ward) (all []counterpart) {
	for _, in := range s.installations {
		switch id := w.Spec.Origin.ID; {
		case slices.Contains(in.Kinds(), id.GroupKind()):
			all = append(all, counterpart{in, id})
		case !w.Spec.IsDeclared() && slices.Contains(w.Spec.Read, in.Describe().Name):
			roots := in.rootsOf(w.Spec, w.Declares, s.inGit, s.home)
			for _, root := range roots {
				all = append(all, counterpart{in, live.IDOf(root)})
			}
			if len(roots) == 0 {
				all = append(all, counterpart{in: in})
			}
		}
	}
	return all
}

// undeclared returns the objects that stand for no unit, and that no agent has disarmed.
func (s *surveyor) undeclared(in *installation) []*live.Object {
	known := s.inGit.Clone()
	for _, all := range s.counterparts {
		for _, c := range all {
			known.Insert(c.id)
		}
	}
	return slices.DeleteFunc(in.declarers(), func(obj *live.Object) bool {
		return known.Has(live.IDOf(obj)) || obj.GetAnnotations()[object.AnnotationTakenBy] != ""
	})
}

func (s *surveyor) decideAll(ctx context.Context, wards []custody.Ward) {
	for _, w := range wards {
		finding := custody.Finding{State: custody.Free}
		// The states are in the order of how little the agent may do.
		for _, c := range s.counterparts[w.Spec.Name] {
			if found := s.decide(ctx, w, c); found.State > finding.State {
				finding = found
			}
		}
		if s.areAsLive(w.Declares) {
			finding.AsLive = w.Declares
		}
		s.Findings[w.Spec.Name] = finding
		s.IsInTransition = s.IsInTransition || finding.State == custody.Theirs || finding.IsHeldByHand
	}
	for _, in := range s.installations {
		for _, obj := range s.undeclared(in) {
			if in.IsHere(obj, s.home) {
				s.OnlyInCluster = append(s.OnlyInCluster, onlyInCluster(live.IDOf(obj)))
			}
		}
	}
}

// above returns the state of the nearest unit above that a tool has an object for.
func (s *surveyor) above(w custody.Ward) custody.State {
	for parent, found := s.wards[w.Spec.Origin.Parent]; found; parent, found = s.wards[parent.Spec.Origin.Parent] {
		if state := s.Findings[parent.Spec.Name].State; state != custody.Free {
			return state
		}
	}
	return custody.Free
}

func (s *surveyor) decide(ctx context.Context, w custody.Ward, c counterpart) custody.Finding {
	if c.in.objectsErr != nil {
		return s.inDoubt(w, c.in.objectsErr)
	}
	sight, look := custody.Sight{Controller: c.in.activity()}, live.Look{}
	if obj := c.object(); obj != nil {
		look = c.in.Look(obj, w.Declaration, c.in.objects)
		sight.Exists, sight.Mark = true, markOf(obj, s.agent())
		sight.IsPaused, sight.IsOffered, sight.IsAtWork = look.IsPaused, look.IsOffered, look.IsAtWork
	}
	verdict := custody.Decide(w, sight, s.above(w))
	finding := custody.Finding{State: verdict.State(), Why: s.explain(verdict, w, c), IsReady: look.IsReady}
	// Disarming pauses it too, so that only an object without the mark tells of a person.
	wasHeld := look.IsHeldByHand && sight.Mark != custody.TakenByUs && w.Progress != custody.Applied && !w.Spec.Origin.Suspended
	if sight.Exists {
		finding.IsHeldByHand = wasHeld || c.object().GetAnnotations()[object.AnnotationWasSuspended] != "" && !w.IsSuspended
	}
	if verdict == custody.Forget && s.above(w) == custody.Taken && !s.isReadOnly {
		if s.IsInTransition = true; sight.Exists {
			s.noteFailure(s.keepUp(ctx, w, c.in))
		}
	}
	if s.isReadOnly || verdict != custody.Take && verdict != custody.TakeLater {
		return finding
	}
	switch err := s.disarm(ctx, w, c, finding.IsHeldByHand); {
	case err != nil && sight.Mark == custody.TakenByUs && sight.IsPaused:
		s.noteFailure(err)
	case err != nil:
		return custody.Finding{State: custody.Theirs, Why: err.Error()}
	}
	return finding
}

// noteFailure has the next survey come soon, unless the error is nil.
func (s *surveyor) noteFailure(err error) {
	if err != nil {
		s.Failures, s.IsInTransition = append(s.Failures, err), true
	}
}

// inDoubt is the finding while a tool's objects cannot be read.
func (s *surveyor) inDoubt(w custody.Ward, cause error) custody.Finding {
	// An agent that is kept from them could not disarm them either, and would wait for ever.
	isWaived := apierrors.IsForbidden(cause) && (w.Progress == custody.Applied || w.Request == custody.Start)
	switch {
	case w.Request == custody.Back:
	case isWaived:
		return custody.Finding{State: custody.Free}
	case w.Was == custody.Taken, w.Was == custody.Free && w.Progress == custody.Applied:
		s.noteFailure(cause)
		return custody.Finding{State: w.Was}
	}
	return custody.Finding{State: custody.Theirs, Why: "another tool may apply it too, since the agent " + cause.Error()}
}

func (s *surveyor) explain(verdict custody.Verdict, w custody.Ward, c counterpart) string {
	title, command := c.in.title(), func(verb string) string {
		return record.Command(s.options.Namespace, s.options.Name, "migrate "+verb+" "+w.Spec.Name)
	}
	switch verdict {
	case custody.GoOn, custody.Take:
		return ""
	case custody.TakeLater:
		return fmt.Sprintf("%s is disarmed, and %s has yet to finish with it", c.id, title)
	case custody.LeaveToParent:
		return fmt.Sprintf("%s still applies unit %s, which declares it", title, w.Spec.Origin.Parent)
	case custody.LeaveToAgent:
		return fmt.Sprintf("the agent %s has taken %s; if that one is gone, run: %s", c.object().GetAnnotations()[object.AnnotationTakenBy], c.id, command("start"))
	case custody.LeaveReturning:
		return fmt.Sprintf("it is being handed back to %s; if that has stopped, run %s or %s", title, command("back"), command("start"))
	case custody.Forget:
		return fmt.Sprintf("it has been handed back to %s; to take it again, run: %s", title, command("start"))
	}
	if c.in.controllersErr != nil {
		return fmt.Sprintf("%s may still reconcile %s, since its controllers cannot be read (%v); to take it over, run: %s", title, c.id, c.in.controllersErr, command("start"))
	}
	return fmt.Sprintf("%s still reconciles %s; to take it over, run: %s%s", title, c.id, command("start"), howToStop(c.in.controllers))
}

func howToStop(controllers []*live.Object) string {
	var names []string
	for _, workload := range controllers {
		if live.IsRunning(workload) && workload.GetNamespace() == controllers[0].GetNamespace() {
			names = append(names, strings.ToLower(workload.GetKind())+"/"+workload.GetName())
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("; or for all: kubectl -n %s scale %s --replicas=0", controllers[0].GetNamespace(), strings.Join(names, " "))
}

// areAsLive reports whether the tools' objects say what some declarations do.
func (s *surveyor) areAsLive(all []desired.Declaration) bool {
	return !slices.ContainsFunc(all, func(d desired.Declaration) bool {
		for _, in := range s.installations {
			if slices.Contains(in.Kinds(), d.ID.GroupKind()) {
				return in.objects[d.ID] == nil || hasSpec(d) && !in.Look(in.objects[d.ID], d.JSON, in.objects).IsAsDeclared
			}
		}
		return d.ID.Group == kinds.Unit.Group
	})
}

func hasSpec(d desired.Declaration) bool {
	return len(live.At[map[string]any](manifest.Parse(d.JSON).Object, "spec")) > 0
}
