package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approve [UNIT]", Short: "List the held deletions, and ask whether to make them", Example: "  holdfast approve web\n  holdfast approve --yes"}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	unlisted := cmd.Flags().Bool("unlisted", false, "also approve deletions that are too many to list")
	cmd.Flags().Bool("wait", true, "wait for the outcome")
	return steering(cmd, first, func(ctx context.Context, r *request, _ []string) error {
		// Each token stands for exactly the deletions that were read with it.
		held := slices.DeleteFunc(slices.Clone(r.view.Units), func(u control.Status) bool { return u.HeldPrune == "" || r.unit != "" && u.Name != r.unit })
		if len(held) == 0 {
			r.out.say("no deletion is held")
			return nil
		}
		for _, u := range held {
			r.out.section("Unit "+u.Name+" will delete", u.Held)
			if u.OmitsHeld() && !*unlisted {
				return badState{fmt.Errorf("unit %s holds more deletions than its record lists; see them with holdfast diff, and then give --unlisted", u.Name)}
			}
		}
		if !*yes && !r.confirm(ctx, "\nDelete these? This cannot be undone. [y/N] ") {
			return badState{errors.New("nothing is deleted; answer y, or give --yes")}
		}
		for _, u := range held {
			if err := r.Ask(ctx, u.Name, control.Annotations{object.AnnotationApprovePrune: u.HeldPrune}); err != nil {
				return err
			}
		}
		if r.wait {
			if err := r.until(ctx, released(held)); err != nil {
				return err
			}
		}
		r.out.say("approved")
		return nil
	})
}

func (r *request) confirm(ctx context.Context, question string) bool {
	r.cmd.PrintErr(question)
	answers := make(chan string, 1)
	// A read cannot be interrupted, and the process ends without it.
	go func() {
		answer, _ := bufio.NewReader(r.cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func released(held []control.Status) verdict {
	return func(v control.View) (string, error) {
		for _, before := range held {
			switch u, gone := v.Unit(before.Name); {
			case gone != nil:
			case u.State == record.Suspended:
				return "", fmt.Errorf("unit %s is suspended; the approval takes effect when it is resumed", u.Name)
			case u.Requests.ApprovePrune == before.HeldPrune:
				return "unit " + u.Name + " has not used the approval: " + u.Message, nil
			case u.HeldPrune != "":
				return "", fmt.Errorf("unit %s holds deletions that the approval did not cover: %s", u.Name, prose.List(u.Held, 3))
			}
		}
		return "", nil
	}
}
