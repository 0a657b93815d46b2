package write

import "github.com/holdfast-gitops/holdfast/object/policy"

// Found is what a write finds in the cluster.
type Found int

// The values of Found.
const (
	Missing Found = iota
	// SpentJob is a Job that ran with this manifest, and was cleaned up.
	SpentJob
	// LostClaim is a claim that has vanished, and may have held data.
	LostClaim
	Present
	Terminating
	// HookOfThisRun and HookOfEarlierRun are objects that applying would not run again.
	HookOfThisRun
	HookOfEarlierRun
	// Paused is an object, there or not, that someone has asked to be left alone.
	Paused
)

// Action is what is done for one change.
type Action int

// The values of Action.
const (
	Create Action = iota
	Overwrite
	// LeaveAlone counts the change as applied, without a request.
	LeaveAlone
	// AcceptRun takes the live hook for the one to wait for, and Rerun replaces it.
	AcceptRun
	Rerun
	// These keep the change pending until the object changes.
	AwaitPauseEnd
	AwaitRestore
	AwaitDeletion
)

// ActionFor decides one change, for a sync and for its preview.
func ActionFor(found Found, option policy.Apply) Action {
	switch {
	case found == Paused:
		return AwaitPauseEnd
	case found == HookOfThisRun:
		return AcceptRun
	case found == HookOfEarlierRun:
		return Rerun
	case found == Terminating:
		return AwaitDeletion
	case option == policy.ApplySkip, found == SpentJob:
		return LeaveAlone
	case found == LostClaim:
		return AwaitRestore
	case found == Missing:
		return Create
	case option == policy.ApplyOnce:
		return LeaveAlone
	default:
		return Overwrite
	}
}
