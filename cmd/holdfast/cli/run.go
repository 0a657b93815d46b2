package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/install"
)

const (
	readUsage    = "flux or argocd, to run that tool's objects as units instead of applying them"
	clusterUsage = "this cluster's name, in place of that in holdfast.yaml"
)

// gcPercent is half of Go's, since the agent's heap is mostly state that stays, and its CPU is mostly idle.
const gcPercent = 50

func runCommand() *cobra.Command {
	options := agent.Defaults()
	var connection connection
	cmd := &cobra.Command{
		Use:   "run --repo URL",
		Short: "Run the agent",
		Long: "Run polls a git repository, applies and prunes what it declares, and undoes changes made by hand.\n" +
			"Each flag can also be set in the environment: --cache-dir is HOLDFAST_CACHE_DIR.",
		Example: "  holdfast run --repo https://example.com/platform.git --path clusters/prod\n" +
			"  holdfast run --repo . --once",
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := readEnvironment(cmd.Flags()); err != nil {
				return err
			}
			return run(cmd, &connection, options)
		},
	}
	addAgentFlags(cmd.Flags(), &options)
	connection.addFlags(cmd.Flags())
	return cmd
}

func addAgentFlags(f *pflag.FlagSet, options *agent.Options) {
	f.SortFlags = false
	f.StringVar(&options.Repo, "repo", "", "the repository: https://, http://, ssh://, user@host:path, oci:// or a local path (required)")
	f.StringVar(&options.Ref, "ref", "", "a branch, a tag, a full ref, a commit or semver:RANGE (default: the repository's HEAD)")
	f.StringVar(&options.Path, "path", options.Path, "the folder that holds holdfast.yaml or the manifests")
	f.StringSliceVar(&options.Read, "read", nil, readUsage)
	f.StringVar(&options.Cluster, "cluster", "", clusterUsage)
	f.StringVar(&options.Secret, "secret", "", "the Secret with the repository's credentials")
	f.StringVar(&options.SecretDir, "secret-dir", "", "a folder whose files stand for that Secret's keys")
	f.StringVar(&options.VerifySecret, "verify-secret", "", "the Secret with trusted signing keys; with it, only signed revisions are used")
	f.StringVar(&options.VerifyIdentity, "verify-identity", "", "issuer=ISSUER,subject=SUBJECT, of who may sign an artifact keyless")
	f.StringVar(&options.Provider, "provider", "", "aws, azure or gcp, to read the repository with the pod's identity at that cloud")
	f.DurationVar(&options.Interval, "interval", options.Interval, "the time between polls, with jitter")
	f.StringVar(&options.Resync, "resync", options.Resync, "the cron schedule on which every object is compared with git")
	f.StringVar(&options.Name, "name", options.Name, "this agent's identity; several may share a cluster")
	f.StringVarP(&options.Namespace, "namespace", "n", options.Namespace, "where the agent's records, store and Secrets live; created if missing")
	f.StringSliceVar(&options.WatchNamespaces, "watch-namespaces", nil, "manage objects only in these namespaces, and so need no cluster-wide rights")
	f.StringVar(&options.Deployment, "deployment", "", "the agent's own Deployment, on which its status is mirrored")
	f.StringSliceVar(&options.InteractiveManagers, "interactive-managers", options.InteractiveManagers, "patterns for the field managers whose added fields are drift")
	f.StringVar(&options.Listen, "listen", "127.0.0.1:8080", "the address of /healthz, /readyz and /metrics")
	f.BoolVar(&options.Pprof, "pprof", false, "also serve /debug/pprof/ there")
	f.StringVar(&options.WebhookListen, "webhook-listen", "", "the address for push webhooks")
	f.StringVar(&options.WebhookSecret, "webhook-secret", "", "the Secret whose key token those webhooks must prove")
	f.StringSliceVar(&options.Plugins, "plugins", nil, "the plugins that sidecars run")
	f.StringVar(&options.PluginDir, "plugin-dir", options.PluginDir, pluginDirUsage)
	f.StringVar(&options.CacheDir, "cache-dir", options.CacheDir, "a folder for fetched commits; disposable")
	f.BoolVar(&options.LeaderElect, "leader-elect", false, "work only while holding the agent's Lease")
	f.BoolVar(&options.Once, "once", false, "sync, wait for the outcome, and exit 0 only if it was applied")
}

func run(cmd *cobra.Command, connection *connection, options agent.Options) error {
	if options.Interval == 0 {
		return errors.New("--interval must be positive")
	}
	options.Version = currentVersion()
	if err := options.Validate(); err != nil {
		return err
	}
	config, err := connection.config()
	if err != nil {
		return err
	}
	options.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if term.IsTerminal(int(os.Stderr.Fd())) {
		options.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	err = agent.Run(cmd.Context(), config, options)
	if errors.Is(err, agent.ErrNotApplied) {
		return badState{err}
	}
	return err
}

// readEnvironment sets each flag that was not given from its variable.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(install.Variable(flag.Name))
		if value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = cmp.Or(err, fmt.Errorf("%s=%q is not a valid %s", install.Variable(flag.Name), value, flag.Value.Type()))
		}
	})
	return err
}
