package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func freezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "freeze [UNIT]",
		Short:   "Hold new commits, while repair goes on",
		Long:    "Freeze is a deny window that needs no commit. A render that has begun is finished, and holdfast promote lets one change through.",
		Example: "  holdfast freeze --for 2h --reason 'launch day'\n  holdfast freeze web",
	}
	span := cmd.Flags().Duration("for", 0, "how long (default: until holdfast unfreeze)")
	reason := cmd.Flags().String("reason", "", "why, for whoever looks next")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		until, end := "forever", r.view.Command(strings.TrimSpace("unfreeze "+r.unit))
		if cmd.Flags().Changed("for") {
			if *span <= 0 {
				return errors.New("--for must be positive")
			}
			until = time.Now().Add(*span).Add(time.Second - 1).UTC().Format(time.RFC3339)
			end = until
		}
		return r.ask(ctx, control.Annotations{object.AnnotationFreezeUntil: until, object.AnnotationFreezeReason: prose.Line(*reason, 500)}, "is frozen until "+end)
	})
}

func unfreezeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unfreeze [UNIT]", Short: "End a freeze", Example: "  holdfast unfreeze\n  holdfast unfreeze web"}
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		isFrozen := func(s control.Status) bool { return control.IsFrozen(s.Requests) }
		return r.withdraw(ctx, "unfreeze", "frozen", isFrozen, control.Annotations{object.AnnotationFreezeUntil: "", object.AnnotationFreezeReason: ""})
	})
}
