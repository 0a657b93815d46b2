package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// ErrStale is for an action whose effect is no longer the one that was shown.
var ErrStale = errors.New("the unit has changed since this was shown, so nothing was done")

// Action is something that a person can have done to a unit now.
type Action struct {
	Verb string `json:"verb"`
	// Effect says what it will do, and Items lists what to.
	Effect string   `json:"effect"`
	Items  []string `json:"items,omitempty"`
	Diff   string   `json:"diff,omitempty"`
	// Token stands for all of that.
	Token string `json:"token"`
	// Refusal says why this person may not, if so.
	Refusal     string `json:"refusal,omitempty"`
	TakesReason bool   `json:"takesReason,omitempty"`
	IsGrave     bool   `json:"grave,omitempty"`

	// fixed are the requests that do not depend on when they are made, or why.
	fixed     Annotations
	workloads []object.ID
	// version is that of the record which it was made from.
	version string
}

// requests returns the annotations that ask for it.
func (a Action) requests(reason string) Annotations {
	all, now := Annotations{}, stamp()
	maps.Copy(all, a.fixed)
	switch a.Verb {
	case "force":
		all[object.AnnotationSyncRequested], all[object.AnnotationForceRequested] = now, now
	case "sync":
		all[object.AnnotationSyncRequested] = now
	case "restart":
		all[object.AnnotationRestarted] = now
	case "suspend":
		all[object.AnnotationSuspendReason] = prose.Line(reason, 500)
	case "freeze":
		all[object.AnnotationFreezeReason] = prose.Line(reason, 500)
	}
	return all
}

// actionsOf decides from a record alone.
func actionsOf(u Status) (all []Action) {
	if u.HeldPrune != "" {
		a := Action{Verb: "approve", Effect: "These are deleted. That cannot be undone.", Items: u.Held, IsGrave: true, fixed: Annotations{object.AnnotationApprovePrune: u.HeldPrune}}
		if u.OmitsHeld() {
			a.Refusal = "more deletions are held than can be listed here; see them with holdfast diff"
		}
		all = append(all, a)
	}
	if g := cmp.Or(pointerIfWaiting(u.GatedEarlier), pointerIfWaiting(u.Gated)); g != nil {
		effect := "The change of " + prose.Revision(g.Revision) + " is let through without waiting for its gates. No later one is."
		if more := g.Count - len(g.Changes); more > 0 {
			effect += " Beside these it has " + prose.Count(more, "more change") + "."
		}
		if g.IsStopped {
			effect += " The clusters that go first have found it bad."
		}
		all = append(all, Action{Verb: "promote", Effect: effect, Items: g.Changes, Diff: g.Diff, IsGrave: g.IsStopped, fixed: Annotations{object.AnnotationPromote: g.Token}})
	}
	if u.State != record.Suspended {
		all = append(all, syncActions(u)...)
	}
	return append(all, holdActions(u)...)
}

func pointerIfWaiting(g record.Gated) *record.Gated {
	if g.Token == "" {
		return nil
	}
	return &g
}

func syncActions(u Status) []Action {
	again := ""
	if u.State == record.RolledBack {
		again = " That deploys " + prose.Revision(u.AttemptedRevision) + " again, which was rolled back."
	}
	all := []Action{{Verb: "sync", Effect: "Git is read now, and what has failed is tried again." + again, IsGrave: again != ""}}
	if len(u.Standing) > 0 {
		force := Action{Verb: "force", Effect: "These changes by hand are undone, and git is read now." + again, IsGrave: true}
		for _, d := range u.Standing {
			force.Items = append(force.Items, d.ID.String()+": "+cmp.Or(prose.List(d.Fields, 10), "it is deleted"))
		}
		if len(u.Standing) >= record.MaxHistory {
			force.Refusal = "more may have been changed by hand than can be listed here; see it with holdfast diff"
		}
		all = append(all, force)
	}
	if pin, err := u.WayBack(u.isAtLastHealthy() && u.Requests.Pin == ""); err == nil && pin != u.Requests.Pin {
		target := pin
		if pin == PinLastHealthy {
			target = u.HealthyRevision
		}
		effect := fmt.Sprintf("The unit goes from %s back to %s, and stays there until it is unpinned.", prose.Revision(u.AppliedRevision), prose.Revision(target))
		all = append(all, Action{Verb: "rollback", Effect: effect, IsGrave: true, fixed: Annotations{object.AnnotationPin: pin}})
	}
	return all
}

func holdActions(u Status) (all []Action) {
	if pin := u.Requests.Pin; pin != "" {
		all = append(all, Action{Verb: "unpin", Effect: "This pin ends, and the unit follows git again.", Items: []string{pin}, fixed: Annotations{object.AnnotationPin: ""}})
	}
	if IsFrozen(u.Requests) {
		all = append(all, Action{Verb: "unfreeze", Effect: withWhy("The unit's own freeze ends. What it holds is applied, unless the agent or a parent is frozen too.", u.Requests.FreezeReason),
			fixed: Annotations{object.AnnotationFreezeUntil: "", object.AnnotationFreezeReason: ""}})
	} else {
		all = append(all, Action{Verb: "freeze", Effect: "New commits wait until the unit is unfrozen. Drift is still repaired.", TakesReason: true, fixed: Annotations{object.AnnotationFreezeUntil: "forever"}})
	}
	if u.Requests.Suspend {
		return append(all, Action{Verb: "resume", Effect: withWhy("Git is applied again, which undoes changes by hand.", u.Requests.SuspendReason),
			fixed: Annotations{object.AnnotationSuspend: "", object.AnnotationSuspendReason: ""}})
	}
	return append(all, Action{Verb: "suspend", Effect: "Nothing is applied, deleted or repaired until the unit is resumed.", TakesReason: true, fixed: Annotations{object.AnnotationSuspend: "true"}})
}

func withWhy(effect, reason string) string {
	if reason == "" {
		return effect
	}
	return effect + " The reason given for the hold was: " + reason
}

// actions reads the unit's record anew, since a view may be behind.
func (c *Client) actions(ctx context.Context, v View, unit string) ([]Action, error) {
	live, err := c.CoreV1().ConfigMaps(c.Namespace).Get(ctx, record.Name(c.Agent, unit), metav1.GetOptions{})
	if err != nil {
		return nil, c.explain(err, "get")
	}
	u := Status{Name: unit, Record: record.Read(live), Requests: record.ReadRequests(live)}
	all := actionsOf(u)
	if workloads, err := c.Workloads(ctx, v, u); err != nil {
		all = append(all, Action{Verb: "restart", Refusal: "you may not list all its workloads"})
	} else if len(workloads) > 0 {
		all = append(all, Action{Verb: "restart", Effect: "These replace their pods.", Items: prose.Texts(workloads), workloads: workloads})
	}
	for i, a := range all {
		shown, _ := json.Marshal([]any{live.UID, a, a.fixed}) // These types always encode.
		all[i].Token, all[i].version = fmt.Sprintf("%.16x", sha256.Sum256(shown)), live.ResourceVersion
	}
	return all, nil
}

// Actions returns those that a unit has now. A dry run of each finds out whether the user may, by RBAC and by admission.
func (c *Client) Actions(ctx context.Context, v View, unit string) ([]Action, error) {
	all, err := c.actions(ctx, v, unit)
	for i, a := range all {
		if a.Refusal == "" {
			all[i].Refusal = refusalOf(c.try(ctx, unit, a))
		}
	}
	return all, err
}

func (c *Client) try(ctx context.Context, unit string, a Action) error {
	if err := c.ask(ctx, unit, a.requests(""), "", []string{metav1.DryRunAll}); err != nil {
		return err
	}
	for _, id := range a.workloads {
		if err := c.restart(ctx, id, []string{metav1.DryRunAll}); apierrors.IsForbidden(err) {
			return fmt.Errorf("you may not patch %s", id)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func refusalOf(err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsForbidden(err):
		return cmp.Or(policyRefusal(err), "you may only look at this unit")
	default:
		return kube.Explain(err).Error()
	}
}

// policyRefusal returns what the policy on records has said, if that has refused a request.
func policyRefusal(err error) string {
	if !kube.IsAdmission(err) {
		return ""
	}
	_, refusal, _ := strings.Cut(err.Error(), "denied request: holdfast: ")
	return refusal
}

// Act does what a token stands for, and nothing if that has changed.
func (c *Client) Act(ctx context.Context, v View, unit, verb, token, reason string) error {
	var chosen Action
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		all, err := c.actions(ctx, v, unit)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(a Action) bool { return a.Verb == verb && a.Token == token })
		if i < 0 {
			return ErrStale
		}
		chosen = all[i]
		if refusal := cmp.Or(chosen.Refusal, refusalOf(c.try(ctx, unit, chosen))); refusal != "" {
			return errors.New(refusal)
		}
		return c.ask(ctx, unit, chosen.requests(reason), chosen.version, nil)
	})
	if err != nil {
		return c.explain(err, "patch")
	}
	// The history has the restart now, so it must not end half-way with the request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restartTimeout)
	defer cancel()
	for _, id := range chosen.workloads {
		err = errors.Join(err, c.Restart(ctx, id))
	}
	return err
}

const restartTimeout = 5 * time.Minute
