package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

func unmanagedCommand() *cobra.Command {
	var s subject
	var f format
	cmd := &cobra.Command{
		Use:     "unmanaged",
		Short:   "List the objects that no unit declares",
		Long:    "Unmanaged leaves out what has an owner, and what Kubernetes or Holdfast has made for itself. It exits 1 if it could not list everything.",
		Example: "  holdfast unmanaged\n  holdfast unmanaged -n shop -o json",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, _, err := s.client()
			if err != nil {
				return err
			}
			strays, unseen, err := client.Unmanaged(cmd.Context(), s.overrides.Context.Namespace)
			if err == nil {
				err = show(cmd, f, strays, func(o output) { printStrays(o, strays) })
			}
			if err == nil && len(unseen) > 0 {
				return badState{fmt.Errorf("the list lacks %s: %s", prose.Count(len(unseen), "kind"), prose.List(unseen, 3))}
			}
			return err
		},
	}
	f.addFlag(cmd)
	s.addFlags(cmd)
	cmd.Flags().Lookup("namespace").Usage = "only this namespace (default: the whole cluster)"
	return cmd
}

func printStrays(o output, strays []control.Stray) {
	if len(strays) == 0 {
		o.say("no unmanaged object was found")
		return
	}
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "MANAGER"}}
	for _, s := range strays {
		rows = append(rows, []string{cmp.Or(s.Namespace, "-"), s.Kind, s.Name, cmp.Or(s.Manager, "-")})
	}
	o.table("", rows)
}
