package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig may have auth-provider: oidc.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// connection finds a cluster as kubectl does.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *connection) addFlags(f *pflag.FlagSet) {
	f.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file (default: as kubectl, or the pod's own cluster)")
	f.StringVar(&c.overrides.CurrentContext, "context", "", "the kubeconfig context")
}

// addKubectlFlags adds the rest of kubectl's, which would fill the help.
func (c *connection) addKubectlFlags(f *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&c.overrides, all, clientcmd.RecommendedConfigOverrideFlags(""))
	all.VisitAll(func(flag *pflag.Flag) {
		if f.Lookup(flag.Name) == nil {
			flag.Hidden = true
			f.AddFlag(flag)
		}
	})
}

func (c *connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = c.kubeconfig, false
	rules.MigrationRules = nil // They would write to the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

func (c *connection) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; give --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.UserAgent = "holdfast/" + currentVersion()
	return config, nil
}

// flags returns those that were given to choose a cluster and a user. It has no credentials.
func (c *connection) flags() string {
	o := c.overrides
	var words []string
	add := func(flag, value string) {
		if value != "" {
			words = append(words, prose.ShellWord("--"+flag+"="+value))
		}
	}
	if c.kubeconfig != "" {
		absolute, _ := filepath.Abs(c.kubeconfig) // It fails only without a working folder.
		add("kubeconfig", cmp.Or(absolute, c.kubeconfig))
	}
	add("context", o.CurrentContext)
	add("cluster", o.Context.Cluster)
	add("user", o.Context.AuthInfo)
	if o.ClusterInfo.Server != "" {
		add("server", address.Redact(o.ClusterInfo.Server))
	}
	add("as", o.AuthInfo.Impersonate)
	for _, group := range o.AuthInfo.ImpersonateGroups {
		add("as-group", group)
	}
	return strings.Join(words, " ")
}

// fix makes the choice of file and context outright, for a process that outlasts a change
// of the current context, and whose commands are pasted into another shell.
func (c *connection) fix() {
	raw, err := c.loader().RawConfig()
	if err != nil {
		return // Connecting says why.
	}
	c.overrides.CurrentContext = cmp.Or(c.overrides.CurrentContext, raw.CurrentContext)
	if files := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); len(files) == 1 && len(raw.Contexts) > 0 {
		c.kubeconfig = cmp.Or(c.kubeconfig, files[0])
	}
}

// target is the agent that a command is about.
type target struct {
	connection
	name, namespace string
}

// addFlags must come after the command's own.
func (t *target) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&t.namespace, "namespace", "n", cmp.Or(os.Getenv("HOLDFAST_NAMESPACE"), "holdfast-system"), "the agent's namespace")
	f.StringVar(&t.name, "name", cmp.Or(os.Getenv("HOLDFAST_NAME"), "holdfast"), "the agent's name")
	t.connection.addFlags(f)
	t.addKubectlFlags(f)
}

func (t *target) client() (*control.Client, error) {
	config, err := t.config()
	if err != nil {
		return nil, err
	}
	client, err := control.New(config, t.namespace, t.name)
	if err == nil {
		client.Flags = t.flags()
	}
	return client, err
}
