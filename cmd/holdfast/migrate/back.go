// Package migrate decides what the commands of holdfast migrate may do, and words what they find.
package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/agent/upgrade"
	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/apply/inventory/store"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/treewalk"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
)

// Subtrees returns the named units with all below them, each after its parent. No name stands for all.
func Subtrees(view control.View, names []string) (all []control.Status, err error) {
	isWanted := map[string]bool{}
	for _, name := range names {
		u, err := view.Unit(name)
		if err != nil {
			return nil, err
		}
		isWanted[u.Name] = true
	}
	for _, u := range view.ByParent() {
		if len(names) == 0 || isWanted[u.Name] || isWanted[u.Settings.Parent] {
			isWanted[u.Name], all = true, append(all, u)
		}
	}
	return all, nil
}

// PlanWayBack reads the stores, so it needs no agent that runs.
func PlanWayBack(ctx context.Context, client *control.Client, view control.View, names []string) (*takeover.WayBack, error) {
	wanted, err := Subtrees(view, names)
	if err != nil {
		return nil, err
	}
	stored, err := readStores(ctx, client, view)
	if err != nil {
		return nil, err
	}
	return client.OtherTools(view.Agent.Settings.Namespaces).PlanWayBack(ctx, stored, func(unit string) bool {
		return len(names) == 0 || slices.ContainsFunc(wanted, func(u control.Status) bool { return u.Name == unit })
	})
}

func readStores(ctx context.Context, client *control.Client, view control.View) (ordered []takeover.Stored, err error) {
	stores, err := store.Load(ctx, client.CoreV1().Secrets(client.Namespace), client.Agent)
	if err != nil {
		return nil, fmt.Errorf("cannot read the agent's store: %w", kube.Explain(err))
	}
	var saved []apply.Saved
	for _, name := range slices.Sorted(maps.Keys(stores)) {
		// What such a unit has is not known, and any of it could be in another's old inventory.
		if s := stores[name]; s.Refused != nil || s.Damage != "" {
			return nil, fmt.Errorf("unit %s: %w; let the agent sync it first", name, cmp.Or(s.Refused, errors.New(s.Damage)))
		}
		saved = append(saved, apply.Saved{Inventory: stores[name].Inventory})
	}
	upgrade.Stores(saved, client.Namespace)
	var all []takeover.Stored
	for _, s := range saved {
		var settings apply.Settings
		var own units.Stored
		if json.Unmarshal(s.Inventory.Meta().Settings, &settings) != nil || json.Unmarshal(settings.Caller, &own) != nil {
			continue // Its first save was cut short, before any write.
		}
		status, _ := view.Unit(own.Name) // Without a record, the store has the suspension.
		isSuspended := status.Requests.Suspend || status.Name == "" && s.Inventory.Meta().Requests.Unit.Suspend
		all = append(all, takeover.Stored{Spec: own.Spec, Inventory: &s.Inventory.View, StaysPaused: isSuspended})
	}
	for _, unit := range treewalk.Walk(all, func(u takeover.Stored) (name, parent string) { return u.Spec.Name, u.Spec.Origin.Parent }) {
		ordered = append(ordered, unit)
	}
	return ordered, nil
}

// Refusals say what a tool would do to the units that the agent keeps from happening.
func Refusals(view control.View, way *takeover.WayBack) (all []string) {
	for _, r := range way.Units {
		status, _ := view.Unit(r.Spec.Name) // The store tells of a unit that has lost its record.
		if why := refusal(view, status, r); why != "" {
			all = append(all, "unit "+r.Spec.Name+" "+why)
		}
	}
	return all
}

func refusal(view control.View, u control.Status, r *takeover.Returning) string {
	meta, title := r.Inventory.Meta(), r.Title()
	run := func(verb string) string { return "run " + view.Command(verb+" "+r.Spec.Name) }
	held := r.Inventory.Select(inventory.Entry.IsHeld)
	// The tool asks a person too where the approval is its own.
	isToolsGate := u.Reason == record.ReasonApproval && r.Spec.Imposed().Approval != config.ApprovalRequired
	switch {
	case len(held) > 0 && (r.Spec.Prune != config.PruneConfirmed || len(r.Counterparts) == 0):
		return fmt.Sprintf("holds the deletion of %s, which %s does not; declare that again in git, or %s", prose.Count(len(held), "object"), title, run("approve"))
	case r.LacksRecord():
		return fmt.Sprintf("is ahead of Helm's record, from which %s would upgrade; %s --force", title, run("sync"))
	case r.StaysPaused:
		return ""
	case u.Gated.Token != "" && !isToolsGate, u.Reason == record.ReasonPromotion:
		return fmt.Sprintf("has a change that waits at a gate, which %s does not have; revert it, or %s", title, run("promote"))
	case meta.Began == 0:
		return ""
	case u.Requests.Pin != "" || u.Pin != "" || meta.Requests.Unit.Pin != "" && u.Name == "":
		return fmt.Sprintf("is pinned, and %s would apply git's newest; revert in git, and %s", title, run("unpin"))
	case meta.Rejected != nil:
		return fmt.Sprintf("has been rolled back, and %s would apply the same change; revert that in git", title)
	case u.State == record.Suspended && u.AppliedRevision != u.AttemptedRevision && !u.Settings.IsSuspended:
		return fmt.Sprintf("is behind git while the agent is suspended, and %s would apply that; run %s", title, view.Command("resume"))
	default:
		return ""
	}
}
