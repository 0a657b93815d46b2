package write

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/object/policy"
)

func TestWhatIsDoneForOneChange(t *testing.T) {
	for _, c := range []struct {
		found Found
		asked policy.Apply
		want  Action
	}{
		{Missing, policy.ApplyOnce, Create},
		{Missing, policy.ApplySkip, LeaveAlone},
		{Present, policy.ApplyMerge, Overwrite},
		{Present, policy.ApplyOnce, LeaveAlone},
		{SpentJob, policy.ApplyDefault, LeaveAlone},
		{LostClaim, policy.ApplyDefault, AwaitRestore},
		{Terminating, policy.ApplyOnce, AwaitDeletion},
		{Paused, policy.ApplySkip, AwaitPauseEnd},
		{HookOfThisRun, policy.ApplyDefault, AcceptRun},
		{HookOfEarlierRun, policy.ApplyDefault, Rerun},
	} {
		if have := ActionFor(c.found, c.asked); have != c.want {
			t.Errorf("%+v: have %d", c, have)
		}
	}
}
