package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/preview"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

func (o *diffOptions) preview(cmd *cobra.Command, w *workspace, at place, dirIsGiven bool, report *diff.Report) error {
	ctx := cmd.Context()
	client, view, _, err := o.load(cmd, "")
	if err != nil {
		return fmt.Errorf("%w; diff --against REF needs no cluster", err)
	}
	if view.Agent.State == "" && !dirIsGiven {
		return errors.New("the agent has not reported yet, so its path is unknown; wait for its pod, or give the folder")
	}
	if agents := path.Join(".", view.Agent.Settings.Path); !dirIsGiven && at.inRepository {
		at.path = agents
	} else if at.inRepository && at.path != agents && view.Agent.State != "" {
		cmd.PrintErrln(prose.Line(fmt.Sprintf("warning: this is the plan for moving the agent from the path %s to %s; to see one unit, give --unit", agents, at.path), maxLine))
	}
	w.agent = o.name
	*report, err = preview.Run(ctx, preview.Options{
		Client: client, Agent: view.Agent.Settings, Tree: sources.Folder(at.root), Home: agentsHome(w.homeAt(at), view.Agent.Settings), Units: o.units,
		Poll: w.poll, Render: w.renderTree,
	})
	return err
}

// agentsHome knows the repository as the agent does, so that the same sources count as its own.
func agentsHome(checkout declared.Home, agent record.Settings) declared.Home {
	if len(checkout.Read) == 0 {
		checkout.Read = agent.Read
	}
	checkout.Cluster.Name = cmp.Or(checkout.Cluster.Name, agent.Cluster)
	if len(agent.Refs) > 0 {
		checkout.URL, checkout.Refs, checkout.IsCheckout, checkout.IsVerified = agent.Source, agent.Refs, false, agent.IsVerified
	}
	return checkout
}
