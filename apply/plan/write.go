package plan

import "github.com/holdfast-gitops/holdfast/object/policy"

// Live is what a write finds in the cluster.
type Live int

// The values of Live.
const (
	Missing Live = iota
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

// Write is what is done for one change.
type Write int

// The values of Write.
const (
	Create Write = iota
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

// WriteFor decides one change, for a sync and for its preview.
func WriteFor(live Live, wish policy.Apply) Write {
	switch {
	case live == Paused:
		return AwaitPauseEnd
	case live == HookOfThisRun:
		return AcceptRun
	case live == HookOfEarlierRun:
		return Rerun
	case live == Terminating:
		return AwaitDeletion
	case wish == policy.ApplySkip, live == SpentJob:
		return LeaveAlone
	case live == LostClaim:
		return AwaitRestore
	case live == Missing:
		return Create
	case wish == policy.ApplyOnce:
		return LeaveAlone
	default:
		return Overwrite
	}
}
