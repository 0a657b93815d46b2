package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/install"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

type installOptions struct {
	target
	keys                     keyFiles
	page                     pageOptions
	image                    string
	export, suspended, force bool
	bootstrap                bool
	timeout                  time.Duration
}

func installCommand() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install --repo URL",
		Short: "Install the agent in a cluster, or upgrade it",
		Long:  "Install applies the agent's manifests, and waits for its first sync.\nRun again, it upgrades, and keeps the settings that are not given.",
		Example: "  holdfast install --repo https://example.com/platform.git --path clusters/prod --image registry.example.com/holdfast:v1\n" +
			"  holdfast install --repo git@example.com:platform.git --identity-file key --known-hosts-file known_hosts --suspended\n" +
			"  holdfast install --repo https://example.com/fleet.git --path clusters/prod --read flux --suspended\n" +
			"  holdfast install --repo https://example.com/platform.git --export > holdfast.yml",
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	f, run := cmd.Flags(), runCommand().Flags()
	for _, name := range install.Flags {
		f.String(name, "", run.Lookup(name).Usage)
	}
	f.StringVar(&o.image, "image", "", "the agent's image (default: this release's)")
	o.keys.addFlags(f)
	f.Bool(install.HA, false, "run a standby beside the leader")
	f.Bool(install.Webhook, false, "take push webhooks (default: if there is a token)")
	f.Bool(install.Monitoring, false, "add a ServiceMonitor, alert rules and a dashboard")
	o.page.addFlags(f)
	f.BoolVar(&o.suspended, "suspended", false, "apply nothing until holdfast resume")
	f.BoolVar(&o.bootstrap, "bootstrap", false, "sync from this machine until the agent's pod can run, as on a cluster with no CNI")
	f.BoolVar(&o.export, "export", false, "print the manifests, without any Secret, and change nothing")
	f.BoolVar(&o.force, "force", false, "also change an agent whose Deployment comes from git or another tool")
	f.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait; 0 does not")
	o.addFlags(cmd)
	return cmd
}

func (o *installOptions) run(cmd *cobra.Command) (err error) {
	before := install.Installed{Settings: install.Settings{Name: o.name, Namespace: o.namespace}}
	installer := install.Installer{Say: sayTo(cmd.OutOrStdout())}
	if o.bootstrap && (o.export || o.suspended || o.timeout == 0) {
		return errors.New("--bootstrap syncs and waits, so it does not go with --export, --suspended or --timeout 0")
	}
	if o.export && o.suspended {
		return errors.New("--suspended is not part of the manifests, so it does not go with --export")
	} else if !o.export {
		if installer.Client, err = o.client(); err != nil {
			return err
		}
		if before, err = installer.Installed(cmd.Context()); err != nil {
			return err
		}
		if before.Credentials, err = installer.Credentials(cmd.Context(), before); err != nil {
			return err
		}
	}
	switch {
	case before.Release != "" && before.ManagedBy == "":
		// An install would delete the parts of the chart that it does not know to be wanted.
		return fmt.Errorf("the agent is the Helm release %s: change it with helm upgrade, or run helm uninstall first, which leaves every workload and the agent's state", before.Release)
	case before.ManagedBy != "" && !o.force:
		return fmt.Errorf("unit %s manages the agent's Deployment, and would undo this: change it in git, or give --force", before.ManagedBy)
	case before.Foreign && !o.force:
		return fmt.Errorf("the Deployment %s/%s did not come from holdfast install; give --force to replace its settings", o.namespace, o.name)
	}
	settings, secrets, err := o.settings(cmd, before)
	if err != nil {
		return err
	}
	if o.export {
		return export(cmd, settings, secrets)
	}
	if err := installer.Apply(cmd.Context(), settings, before, secrets, o.suspended); err != nil || o.timeout == 0 {
		return err
	}
	ctx, cancel := withTimeout(cmd.Context(), o.timeout)
	defer cancel()
	if o.bootstrap {
		if err := bootstrap(ctx, cmd, installer, settings); err != nil {
			return err
		}
	}
	return awaitFirstSync(ctx, cmd, installer)
}

func (o *installOptions) settings(cmd *cobra.Command, before install.Installed) (s install.Settings, secrets map[string]map[string][]byte, err error) {
	s, f := before.Settings, cmd.Flags()
	s.Image, s.Flags = cmp.Or(o.image, image, before.Image), map[string]string{}
	maps.Copy(s.Flags, before.Flags)
	for _, name := range install.Flags {
		if f.Changed(name) {
			s.Flags[name] = f.Lookup(name).Value.String()
		}
	}
	stored := before.Credentials
	if hasMoved(before.Flags["repo"], s.Flags["repo"]) {
		stored = nil
	}
	if secrets, err = o.keys.secrets(&s, f, stored); err != nil {
		return s, nil, err
	}
	own := s.Name + "-git"
	isOfOtherHost := len(before.Credentials) > 0 && stored == nil
	staysInUse := secrets[own] == nil && s.Flags["secret"] == own
	if isOfOtherHost && staysInUse {
		cmd.PrintErrf("notice: the credentials in the Secret %s were given for another host, and now go to this one; --secret= stops that\n", own)
	}
	maps.DeleteFunc(s.Flags, func(_, value string) bool { return value == "" })
	s.Components = slices.DeleteFunc(slices.Clone(install.Components), func(name string) bool {
		if on, _ := f.GetBool(name); f.Changed(name) {
			return !on
		}
		return !slices.Contains(before.Components, name) && secrets[s.Name+"-"+name] == nil
	})
	err = cmp.Or(checkSettings(s), o.page.settle(f, &s))
	return s, secrets, err
}

// hasMoved reports whether a repository is now at another host.
func hasMoved(before, now string) bool {
	from, _ := address.Parse(before) // checkSettings refuses what is no address.
	to, _ := address.Parse(now)
	return !from.SameOrigin(to)
}

func checkSettings(s install.Settings) error {
	options := agent.Options{Name: s.Name, Namespace: s.Namespace, Repo: s.Flags["repo"], Resync: s.Flags["resync"], Secret: s.Flags["secret"], VerifySecret: s.Flags["verify-secret"]}
	options.VerifyIdentity, options.Provider = s.Flags["verify-identity"], s.Flags["provider"]
	if list := s.Flags["watch-namespaces"]; list != "" {
		options.WatchNamespaces = strings.Split(list, ",")
	}
	if list := s.Flags["read"]; list != "" {
		options.Read = strings.Split(list, ",")
	}
	repo, repoErr := address.Parse(options.Repo)
	switch interval, err := time.ParseDuration(cmp.Or(s.Flags["interval"], "1s")); {
	case options.Validate() != nil:
		return options.Validate()
	case err != nil || interval <= 0:
		return errors.New("--interval must be a positive time such as 30s")
	case options.VerifyIdentity != "" && options.VerifySecret == s.Name+"-signers":
		return errors.New("--verify-identity does not go with keys from --verify-key-file; --verify-secret= takes earlier ones away")
	case repoErr != nil:
		return fmt.Errorf("--repo: %w", repoErr)
	case repo.IsLocal():
		return errors.New("--repo must be a URL that the agent's pod can reach, not a local path")
	case repo.Scheme == address.SSH && options.Secret == "":
		return errors.New("an SSH repository needs --identity-file and --known-hosts-file, or --secret")
	case s.Image == "":
		return errors.New("this build has no published image: push one with make image IMAGE=REGISTRY/holdfast:TAG, and give --image")
	default:
		return nil
	}
}

func export(cmd *cobra.Command, s install.Settings, secrets map[string]map[string][]byte) error {
	objects, err := s.Manifests()
	encoded := make([]json.RawMessage, len(objects))
	for i := 0; err == nil && i < len(objects); i++ {
		encoded[i], err = objects[i].MarshalJSON()
	}
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		cmd.PrintErrf("left out: the Secret %s/%s, with %s; create it yourself\n", s.Namespace, name, strings.Join(slices.Sorted(maps.Keys(secrets[name])), ", "))
	}
	return printYAML(cmd.OutOrStdout(), encoded)
}

func awaitFirstSync(ctx context.Context, cmd *cobra.Command, installer install.Installer) error {
	if err := installer.AwaitRollout(ctx, install.OnItsOwn); err != nil {
		if strings.Contains(err.Error(), "untolerated taint") {
			err = fmt.Errorf("%w; if git has what the nodes lack, such as a CNI, give --bootstrap", err)
		}
		return badState{err}
	}
	return awaitSync(ctx, cmd, installer)
}

func awaitSync(ctx context.Context, cmd *cobra.Command, installer install.Installer) error {
	w := &waiter{Client: installer.Client, out: newOutput(cmd), suspendedIsFine: true}
	if err := w.awaitRecord(ctx); err != nil {
		return err
	}
	return w.sync(ctx, "", control.WithRetries)
}

func uninstallCommand() *cobra.Command {
	var t target
	var purge, leavesDisarmed bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the agent, and leave every workload running",
		Long: "Uninstall deletes the agent and its rights. Its namespace, records, store and Secrets stay, so that an install picks up from there.\n" +
			"If the objects of a tool that it has taken over from are still there, it first does what migrate back does.",
		Example: "  holdfast uninstall\n  holdfast uninstall --purge",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := t.client()
			if err != nil {
				return err
			}
			if !leavesDisarmed {
				if err := handBackAll(cmd, client, timeout); err != nil {
					return err
				}
			}
			ctx, cancel := withTimeout(cmd.Context(), timeout)
			defer cancel()
			return install.Installer{Client: client, Say: sayTo(cmd.OutOrStdout())}.Uninstall(ctx, purge)
		},
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete its records, its store and the Secrets that install made")
	cmd.Flags().BoolVar(&leavesDisarmed, "leave-disarmed", false, "hand nothing back to the tool that the agent has taken over from")
	cmd.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "how long to wait for its pods to end")
	t.addFlags(cmd)
	return cmd
}
