package apply

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/observed"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// outranks reports whether an object that this process sees for the first time shows
// the store to be an older copy: the agent has written to it what the entry does not know.
func (u *Unit) outranks(live *unstructured.Unstructured, e inventory.Entry) bool {
	first := observed.State{Digest: live.GetAnnotations()[object.AnnotationDigest]}
	if live.GetUID() != e.UID || !first.HasForeignDigest(e) || e.Newest().Hook {
		return false
	}
	// Such an object is not written when git changes it.
	if e.Options().Apply >= policy.ApplyOnce {
		return false
	}
	// A person's undo also brings back an old digest, and then owns it.
	owners, err := u.applier.options.Managers.Owners(live)
	return err == nil && owners.Ours().Has(fieldpath.MakePathOrDie("metadata", "annotations", object.AnnotationDigest))
}

// Observed returns what is known of one of the unit's live objects.
func (u *Unit) Observed(id object.ID) observed.Object { return u.observed.Get(id) }

func (u *Unit) doubt(id object.ID) {
	u.observed.Update(id, func(s *observed.Object) { s.Doubted = true })
}

// conclude records what a write or a repair has found.
func (u *Unit) conclude(id object.ID, v observed.Conclusion) {
	var changed bool
	u.observed.Update(id, func(s *observed.Object) {
		changed = s.Note != v.Note || s.Drift != v.Drift || (s.Tolerated == observed.ContentGone) != (v.Tolerated == observed.ContentGone)
		s.Conclusion = v
	})
	if changed {
		u.healthChanged(id)
	}
}

func (u *Unit) healthChanged(id object.ID) {
	u.wakeWaiters(id)
	u.applier.signals.Status(u.name)
}

func (u *Unit) wakeWaiters(id object.ID) {
	var waiters []string
	u.observed.Update(id, func(s *observed.Object) { waiters, s.Waiters = s.Waiters, nil })
	for _, name := range waiters {
		u.applier.signals.Sync(name)
	}
}

// see takes in an observation, unless a later one is known: replies and watch
// events overtake each other. It returns the state that it was given.
func (u *Unit) see(s object.Observation) (now observed.State, changed bool) {
	now = observed.Reduce(s, u.applier.options.Managers, u.setup.Load().checks)
	lacksClass := u.lacksClass(now.Class)
	if lacksClass {
		now.Health = health.WithoutClass(now.Class)
	}
	before, stale := u.observed.See(s, now)
	if stale {
		return now, false
	}
	if before.UID != now.UID {
		u.inventory.Stir(s.ID)
	}
	if now.Ending.State != object.Progressing && s.Object != nil {
		u.noteEndedJob(s.ID, s.Object, now.Ending)
	}
	if lacksClass && (before.Version != now.Version || before.Health != now.Health) {
		u.awaitClass(s.ID, now)
	}
	if before.Health != now.Health || before.Ending != now.Ending || before.Gone != now.Gone {
		u.healthChanged(s.ID)
	}
	if now.Unreported > 0 {
		time.AfterFunc(now.Unreported, func() { u.giveUpOnStatus(s.ID, now.Version) })
	}
	if now.RolledOut && !before.RolledOut && kinds.IsWorkload(s.ID) {
		u.applier.wakeWaiting("")
	}
	return now, before.Print.Content != now.Print.Content
}

// Observe takes in what a watch saw, and reports whether the object needs a
// Repair. It keeps no reference to the object, and makes no request but for a pending claim's class.
func (a *Applier) Observe(s object.Observation) (suspect bool) {
	u := a.Owner(s.ID)
	if u == nil {
		return false
	}
	e, ok := u.inventory.Get(s.ID)
	if !ok {
		return false
	}
	// A kind that is in use at two versions is watched at both.
	if resource, err := a.writer.Find(context.Background(), e.Kind(), time.Time{}); err == nil && resource.Version != s.Resource.Version {
		return false
	}
	if isFirst := u.Observed(s.ID).Version == ""; isFirst && !s.Gone && u.outranks(s.Object, e) {
		u.inventory.UpdateMeta((*inventory.Meta).MarkOutdated)
		a.signals.Status(u.name)
	}
	_, changed := u.see(s)
	// Repair may be waiting or suspended, and the object deleted before it looks.
	if changed && !s.Gone && policy.PauseOf(s.Object) != "" {
		write.NotePause(owner{u}, e, s.Object)
	}
	now := u.Observed(s.ID)
	if changed && (e.Removal != nil || now.Deferred) {
		a.signals.Sync(u.name)
	}
	return now.IsSuspect(e)
}

// Doubt makes an object's next Repair compare it with its manifest.
func (a *Applier) Doubt(id object.ID) {
	if u := a.Owner(id); u != nil {
		u.doubt(id)
	}
}

// noteEndedJob keeps a result that would otherwise go with its Job.
func (u *Unit) noteEndedJob(id object.ID, job *unstructured.Unstructured, ending object.Health) {
	if id.GroupKind() != kinds.Job || !observed.HasTTL(job) {
		return
	}
	u.inventory.Update(id, func(e *inventory.Entry) {
		switch {
		case e.Newest() == nil || e.Newest().Hook:
		case ending.State == object.Healthy:
			if e.Running == job.GetUID() {
				e.Running = ""
			}
		default:
			e.Failure = &inventory.Failure{UID: job.GetUID(), Why: prose.Line(ending.Reason, maxReason)}
		}
	})
}
