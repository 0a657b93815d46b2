package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
)

// subject is an object that a command is about. The object itself names its agent.
type subject struct{ connection }

func (s *subject) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVarP(&s.overrides.Context.Namespace, "namespace", "n", "", "the object's namespace (default: the context's)")
	s.connection.addFlags(cmd.Flags())
	s.addKubectlFlags(cmd.Flags())
}

func (s *subject) client() (client *control.Client, namespace string, err error) {
	config, err := s.config()
	if err != nil {
		return nil, "", err
	}
	if namespace, _, err = s.loader().Namespace(); err == nil {
		client, err = control.New(config, "", "")
	}
	return client, namespace, err
}

var oneObject = cobra.MatchAll(cobra.MaximumNArgs(2), func(cmd *cobra.Command, args []string) error {
	return oneArg("an object, as KIND/NAME")(cmd, args[:min(len(args), 1)])
})

func traceCommand() *cobra.Command {
	var s subject
	var f format
	cmd := &cobra.Command{
		Use:     "trace KIND/NAME",
		Short:   "Show the unit, file and commit behind an object",
		Example: "  holdfast trace deployment/web -n shop\n  holdfast trace pod/web-5d9f7c6b8-x2x7k -n shop",
		Args:    oneObject,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, namespace, err := s.client()
			if err != nil {
				return err
			}
			t, err := client.Trace(cmd.Context(), namespace, strings.Join(args, "/"))
			if err == nil {
				err = show(cmd, f, t, func(o output) { printTrace(o, t) })
			}
			if err == nil && t.Agent == "" {
				return badState{fmt.Errorf("no Holdfast agent manages %s or an owner of it", t.Chain[0])}
			}
			return err
		},
	}
	f.addFlag(cmd)
	s.addFlags(cmd)
	return cmd
}

func printTrace(o output, t control.Trace) {
	pairs := []string{"Object", t.Chain[0].String()}
	for _, owner := range t.Chain[1:] {
		pairs = append(pairs, "Owned by", owner.String())
	}
	pairs = append(pairs, "Agent", strings.TrimSuffix(t.AgentNamespace+"/"+t.Agent, "/"), "Unit", t.Unit)
	pairs = append(pairs, "Declared by", record.Settings{Parent: t.Parent, DeclaredBy: t.DeclaredBy}.Declared(), "Repository", t.Repository, "File", t.File, "Commit", t.Revision)
	if s := t.Status; s != nil {
		pairs = append(pairs, "State", string(s.State), "Health", string(s.Health), "Message", s.Message)
	}
	o.fields(pairs...)
}

func pauseCommand() *cobra.Command {
	var s subject
	var length string
	cmd := &cobra.Command{
		Use:     "pause KIND/NAME",
		Short:   "Keep the agent's hands off one object, for an incident",
		Example: "  holdfast pause deployment/web -n shop --for 1h\n  holdfast pause deployment/web -n shop --for forever",
		Args:    oneObject,
		RunE: func(cmd *cobra.Command, args []string) error {
			if length == "forever" {
				return s.pause(cmd, args, length, "is paused until holdfast unpause")
			}
			d, err := time.ParseDuration(length)
			if err != nil || d <= 0 {
				return errors.New("--for must be a positive time such as 90m, or forever")
			}
			until := time.Now().Add(d).UTC().Format(time.RFC3339)
			return s.pause(cmd, args, until, "is paused until "+until+"; edits made until then are undone afterwards")
		},
	}
	cmd.Flags().StringVar(&length, "for", "1h", "how long, or forever")
	s.addFlags(cmd)
	return cmd
}

func unpauseCommand() *cobra.Command {
	var s subject
	cmd := &cobra.Command{
		Use:     "unpause KIND/NAME",
		Short:   "Hold a paused object to git again",
		Example: "  holdfast unpause deployment/web -n shop",
		Args:    oneObject,
		RunE:    func(cmd *cobra.Command, args []string) error { return s.pause(cmd, args, "", "is held to git again") },
	}
	s.addFlags(cmd)
	return cmd
}

func (s *subject) pause(cmd *cobra.Command, args []string, until, outcome string) error {
	client, namespace, err := s.client()
	if err != nil {
		return err
	}
	id, err := client.Pause(cmd.Context(), namespace, strings.Join(args, "/"), until)
	if err == nil {
		newOutput(cmd).say("%s %s", id, outcome)
	}
	return err
}
