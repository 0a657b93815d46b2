package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/object"
)

func restartCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:               "restart UNIT|KIND/NAME",
		Short:             "Replace the pods of a unit or of one workload",
		Long:              "Restart does what kubectl rollout restart does, with your own rights. With KIND/NAME, --namespace is the object's.",
		Example:           "  holdfast restart web\n  holdfast restart deployment/web -n shop",
		Args:              oneArg("a unit, or an object as KIND/NAME"),
		ValidArgsFunction: t.completeUnit,
		RunE: func(cmd *cobra.Command, args []string) error {
			find := t.workloadsOfUnit
			// A unit's declaration is named with two.
			if strings.Count(args[0], "/") == 1 {
				find = t.namedWorkload
			}
			client, unit, workloads, err := find(cmd, args[0])
			if err != nil {
				return err
			}
			var failures []error
			for _, id := range workloads {
				if err := client.Restart(cmd.Context(), id); err != nil {
					failures = append(failures, err)
				} else {
					newOutput(cmd).say("%s is restarted", id)
				}
			}
			if unit != "" && len(failures) < len(workloads) {
				// Someone may restart pods without the right to steer their unit.
				_ = client.Ask(cmd.Context(), unit, control.Annotations{object.AnnotationRestarted: time.Now().UTC().Format(time.RFC3339Nano)})
			}
			return errors.Join(failures...)
		},
	}
	t.addFlags(cmd)
	return cmd
}

func (t *target) workloadsOfUnit(cmd *cobra.Command, name string) (*control.Client, string, []object.ID, error) {
	client, view, unit, err := t.load(cmd, name)
	if err != nil {
		return nil, "", nil, err
	}
	workloads, err := client.Workloads(cmd.Context(), view, unit)
	if err == nil && len(workloads) == 0 {
		err = badState{fmt.Errorf("unit %s has no Deployment, StatefulSet or DaemonSet", unit.Name)}
	}
	return client, unit.Name, workloads, err
}

func (t *target) namedWorkload(cmd *cobra.Command, reference string) (*control.Client, string, []object.ID, error) {
	s := subject{t.connection}
	if cmd.Flags().Changed("namespace") {
		s.overrides.Context.Namespace = t.namespace
	}
	client, namespace, err := s.client()
	if err != nil {
		return nil, "", nil, err
	}
	trace, err := client.Trace(cmd.Context(), namespace, reference)
	if err != nil {
		return nil, "", nil, err
	}
	return client, "", trace.Chain[:1], nil
}
