package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/install"
)

// bootstrap runs the agent in this process until its pod is up, and the first sync has ended. The two are replicas of one agent, with one Lease and
// one store, so the pod takes over as a standby does, and writes nothing again.
func bootstrap(ctx context.Context, cmd *cobra.Command, installer install.Installer, s install.Settings) error {
	options, flags := agent.Defaults(), pflag.NewFlagSet("", pflag.ContinueOnError)
	addAgentFlags(flags, &options)
	for name, value := range s.Flags {
		if err := flags.Set(name, value); err != nil {
			return err
		}
	}
	cache, err := os.MkdirTemp("", "holdfast-bootstrap-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(cache) }()
	options.Name, options.Namespace, options.Deployment, options.Version = s.Name, s.Namespace, s.Name, currentVersion()
	options.LeaderElect, options.Listen, options.CacheDir = true, "", cache
	options.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))

	installer.Say("syncing from this machine until the agent's pod can run")
	running, stop := context.WithCancel(ctx)
	rollout := make(chan error, 1)
	go func() {
		defer stop()
		// A ready pod may still lack what it needs to read git, such as DNS. If the sync fails, the pod's own says so again.
		_ = awaitSync(running, cmd, installer)
		rollout <- installer.AwaitRollout(running, install.WhileSyncing)
	}()
	// The replica has the pod's rights, and not the person's.
	asPod := rest.CopyConfig(installer.Config)
	asPod.Impersonate = rest.ImpersonationConfig{UserName: config.User(s.Namespace + "/" + s.Name)}
	err = agent.Run(running, asPod, options)
	stop()
	if rolloutErr := <-rollout; err != nil {
		return fmt.Errorf("the agent on this machine has ended: %w", err)
	} else if rolloutErr != nil {
		return badState{fmt.Errorf("%w; nothing syncs until it does, or until you run this again", rolloutErr)}
	}
	installer.Say("handing over to the agent's pod")
	return nil
}
