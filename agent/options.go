package agent

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/interop/renderers"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/internal/schedule"
)

// maxNameLength keeps the agent's field manager, which holds its namespace and
// name, within the 128 characters that the API server allows.
const maxNameLength = 53

// Options configures an agent. Each field is the flag of the same name of
// "holdfast run". Only Repo is required.
type Options struct {
	// Version is this program's.
	Version         string
	Repo, Ref, Path string
	// Read names the tools whose objects declare units, in the unit root.
	Read []string
	// Cluster is this cluster's name, in place of that in holdfast.yaml.
	Cluster string
	// Secret names the Secret with the repository's credentials.
	// SecretDir is a folder that stands in for it.
	Secret, SecretDir string
	// VerifySecret names the Secret with the keys that must have signed a revision.
	VerifySecret string
	// VerifyIdentity is "issuer=ISSUER,subject=SUBJECT", of who may sign an artifact keyless.
	VerifyIdentity string
	// Provider is the cloud whose identity reads the repository.
	Provider string
	Interval time.Duration
	// Resync is the cron schedule of the full sweep.
	Resync          string
	Name, Namespace string
	// WatchNamespaces, if set, are the only ones in which objects are managed.
	WatchNamespaces []string
	// Deployment names the agent's own, which mirrors its status.
	Deployment string
	// InteractiveManagers are patterns for the field managers of hand edits.
	InteractiveManagers []string
	// Listen is the address for probes and metrics. Empty means none.
	Listen string
	// Pprof adds /debug/pprof/ there.
	Pprof bool
	// WebhookListen is the address for push webhooks, and WebhookSecret names the Secret with their token.
	WebhookListen, WebhookSecret string
	// Plugins are those that sidecars run, and PluginDir has their sockets.
	Plugins     []string
	PluginDir   string
	CacheDir    string
	LeaderElect bool
	// Once makes Run return after one sync.
	Once   bool
	Logger *slog.Logger
}

// Defaults returns the values that Run uses for fields that are left zero.
func Defaults() Options {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	podNamespace, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // Only a pod has the file.
	return Options{
		Path:                ".",
		Interval:            30 * time.Second,
		Resync:              "@every 1h",
		Name:                "holdfast",
		Namespace:           cmp.Or(strings.TrimSpace(string(podNamespace)), config.AgentNamespace),
		CacheDir:            filepath.Join(cache, "holdfast"),
		PluginDir:           renderers.PluginDir,
		InteractiveManagers: fields.UsualInteractive,
		Logger:              slog.New(slog.DiscardHandler),
	}
}

func (o Options) withDefaults() Options {
	d := Defaults()
	o.Path, o.Interval, o.Resync = cmp.Or(o.Path, d.Path), cmp.Or(o.Interval, d.Interval), cmp.Or(o.Resync, d.Resync)
	o.Name, o.Namespace = cmp.Or(o.Name, d.Name), cmp.Or(o.Namespace, d.Namespace)
	o.CacheDir, o.Logger = cmp.Or(o.CacheDir, d.CacheDir), cmp.Or(o.Logger, d.Logger)
	o.PluginDir = cmp.Or(o.PluginDir, d.PluginDir)
	if o.InteractiveManagers == nil {
		o.InteractiveManagers = d.InteractiveManagers
	}
	return o
}

// Validate returns what is wrong with the options, in terms of their flags.
func (o Options) Validate() error {
	_, err := o.withDefaults().check()
	return err
}

func (o Options) check() (resync cron.Schedule, err error) {
	const label = "lower-case letters, digits and hyphens"
	switch {
	case o.Repo == "":
		return nil, errors.New("--repo is required: the URL or path of a git repository")
	case o.Interval < 0:
		return nil, errors.New("--interval must be positive")
	case len(validation.IsDNS1123Label(o.Name)) > 0 || len(o.Name) > maxNameLength:
		return nil, fmt.Errorf("--name %q must be at most %d %s", o.Name, maxNameLength, label)
	case len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return nil, fmt.Errorf("--namespace %q must be at most 63 %s", o.Namespace, label)
	case o.Secret != "" && o.SecretDir != "":
		return nil, errors.New("give --secret or --secret-dir, not both")
	case o.Provider != "" && !slices.Contains(config.Providers, o.Provider):
		return nil, errors.New("--provider must be " + strings.Join(config.Providers, " or "))
	case o.VerifyIdentity != "" && o.identity().Check() != nil:
		return nil, fmt.Errorf("--verify-identity must be issuer=ISSUER,subject=SUBJECT, and %w", o.identity().Check())
	case o.WebhookListen != "" && o.WebhookSecret == "" && len(o.Read) == 0:
		return nil, errors.New("--webhook-listen needs --webhook-secret: a Secret with the key token")
	}
	if err := config.CheckTools(o.Read); err != nil {
		return nil, err
	}
	for flag, name := range map[string]string{"secret": o.Secret, "verify-secret": o.VerifySecret, "webhook-secret": o.WebhookSecret} {
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("--%s must be the name of a Secret", flag)
		}
	}
	for _, namespace := range o.WatchNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("--watch-namespaces: %q must be at most 63 %s", namespace, label)
		}
	}
	for _, pattern := range o.InteractiveManagers {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("--interactive-managers %q: %w", pattern, err)
		}
	}
	if resync, err = schedule.Parse(o.Resync); err != nil {
		return nil, fmt.Errorf("--resync %q: %w", o.Resync, err)
	}
	return resync, nil
}

func (o Options) identity() (identity config.Identity) {
	if rest, ok := strings.CutPrefix(o.VerifyIdentity, "issuer="); ok {
		identity.Issuer, identity.Subject, _ = strings.Cut(rest, ",subject=")
	}
	return identity
}

// verification returns who must have signed the repository, or nil.
func (o Options) verification() *config.Verify {
	switch {
	case o.VerifyIdentity != "":
		return &config.Verify{Identities: []config.Identity{o.identity()}, TrustedRoot: o.VerifySecret}
	case o.VerifySecret != "":
		return &config.Verify{Secret: o.VerifySecret}
	default:
		return nil
	}
}

// secrets returns those that the options name.
func (o Options) secrets() []string {
	names := slices.Concat([]string{o.Secret}, o.verification().Secrets(), []string{o.WebhookSecret})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (o Options) managers() fields.Managers {
	return fields.Managers{Ours: fields.AgentManager(o.Namespace, o.Name), Interactive: o.InteractiveManagers}
}
