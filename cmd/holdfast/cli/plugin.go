package cli

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/interop/renderers"
)

const pluginDirUsage = "the folder below which plugins have their sockets"

func pluginCommand() *cobra.Command {
	var server renderers.PluginServer
	var config, copyTo string
	cmd := &cobra.Command{
		Use:     "plugin",
		Short:   "Run a plugin for the agent, in a sidecar",
		Long:    "Plugin runs the commands of a plugin.yaml on the repositories that the agent sends it, and returns what they print.",
		Example: "  holdfast plugin --config plugin.yaml --tenants shop/deployer",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if copyTo != "" {
				return copySelf(copyTo)
			}
			if server.Timeout <= 0 {
				return errors.New("--timeout must be positive")
			}
			if server.Config, err = os.ReadFile(config); err != nil {
				return err
			}
			server.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
			return server.Serve(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.StringVar(&config, "config", renderers.PluginConfig, "the plugin's file")
	f.StringVar(&server.Dir, "plugin-dir", renderers.PluginDir, pluginDirUsage)
	f.StringSliceVar(&server.Tenants, "tenants", nil, "the accounts, as NAMESPACE/NAME, and the projects whose units it serves too; each may be a glob")
	f.DurationVar(&server.Timeout, "timeout", 90*time.Second, "how long the commands for one folder may take")
	f.StringVar(&copyTo, "copy-to", "", "only copy this program into a folder, for a sidecar whose image lacks it")
	return cmd
}

func copySelf(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "holdfast"), program, 0o755)
}
