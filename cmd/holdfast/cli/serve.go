package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/install"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/ui"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/ui/login"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// addLoginFlags adds those that serve and install share.
func addLoginFlags(f *pflag.FlagSet, o *login.Options) {
	f.StringVar(&o.PublicURL, "public-url", "", "the page's address in a browser; the provider must allow it with /login/callback")
	f.StringVar(&o.Issuer, "oidc-issuer", "", "the OpenID provider's URL")
	f.StringVar(&o.ClientID, "oidc-client-id", "", "the page's client at the provider")
	f.StringVar(&o.Claims.Username, "username-claim", "email", "the claim with a person's name")
	f.StringVar(&o.Claims.Groups, "groups-claim", "groups", "the claim with their groups")
	f.StringVar(&o.Claims.Prefix, "claim-prefix", "oidc:", "what RBAC sees before each name and group")
	f.DurationVar(&o.SessionLife, "session-life", 8*time.Hour, "how long a login lasts")
}

func serveCommand() *cobra.Command {
	var t target
	var options login.Options
	var access fleetAccess
	var listen, secret string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the page to a whole team, who log in",
		Long: "Serve makes every request as the person who has logged in, so its own account needs only the right to impersonate.\n" +
			"It speaks plain HTTP, behind your ingress. Each flag can also be set in the environment: --public-url is HOLDFAST_PUBLIC_URL.",
		Example: "  holdfast serve --public-url https://holdfast.example.com --oidc-issuer https://id.example.com --oidc-client-id holdfast --oidc-secret /oidc",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(readEnvironment(cmd.Flags()), options.Check(), readLoginSecrets(secret, &options)); err != nil {
				return err
			}
			page := ui.Shared{Namespace: t.namespace, Agent: t.name}
			var gateErr, configErr error
			page.Gate, gateErr = login.New(options)
			page.Config, configErr = t.config()
			if err := cmp.Or(gateErr, configErr); err != nil {
				return err
			}
			// Whoever may patch a record could name another URL there.
			if url := access.given(); url != "" {
				read, done, err := access.open(url, nil)
				if err != nil {
					return err
				}
				defer done()
				page.Fleet = read
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
			if err != nil {
				return err
			}
			newOutput(cmd).say("The page listens on %s, for %s.", listener.Addr(), options.PublicURL)
			return page.Serve(cmd.Context(), listener)
		},
	}
	addLoginFlags(cmd.Flags(), &options)
	cmd.Flags().StringVar(&secret, "oidc-secret", "", "a file with the client's secret, or a folder with the files client-secret and, if you like, session-key")
	cmd.Flags().StringVar(&listen, "listen", ":8080", "the address to listen on")
	access.addFlags(cmd)
	cmd.Flags().Lookup("url").Usage = "the fleet's repository (default: $HOLDFAST_FLEET_URL)"
	t.addFlags(cmd)
	return cmd
}

func readLoginSecrets(path string, into *login.Options) error {
	found, err := files.ReadDir(path)
	if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
		found = map[string][]byte{}
		found["client-secret"], err = os.ReadFile(path)
	}
	if err != nil {
		// Someone may have given the secret itself.
		return errors.New("--oidc-secret must be a file or a folder that can be read")
	}
	into.ClientSecret, into.SessionKey = strings.TrimSpace(string(prose.Decode(found["client-secret"]))), strings.TrimSpace(string(found["session-key"]))
	return nil
}

// pageOptions are the flags of install that are about the page.
type pageOptions struct{ login.Options }

func (o *pageOptions) addFlags(f *pflag.FlagSet) {
	f.Bool(install.Page, false, "add the shared page, and with it the policy")
	f.Bool(install.Policy, false, "add the admission policy that makes approve and promote rights of their own")
	addLoginFlags(f, &o.Options)
	f.String("oidc-secret", "", "the Secret in the agent's namespace with the page's client-secret")
	f.String("fleet-url", "", "the fleet's repository, for the page")
	f.String("fleet-secret", "", "the Secret with credentials that read it")
	f.String("fleet-keys", "", "the Secret with CLUSTER.sshpub for each cluster, to verify reports")
}

// settle keeps the page's settings that are not given.
func (o *pageOptions) settle(f *pflag.FlagSet, s *install.Settings) error {
	given := maps.Clone(s.Page)
	if given == nil {
		given = map[string]string{}
	}
	for _, name := range install.PageFlags {
		if f.Changed(name) {
			if given[name] = f.Lookup(name).Value.String(); !slices.Contains(s.Components, install.Page) {
				return fmt.Errorf("--%s needs --page", name)
			}
		} else if given[name] != "" && f.Set(name, given[name]) != nil {
			return fmt.Errorf("the last install's --%s is not valid; give it again", name)
		}
	}
	maps.DeleteFunc(given, func(_, value string) bool { return value == "" })
	switch s.Page = given; {
	case !slices.Contains(s.Components, install.Page):
		s.Page = nil
		return nil
	case given["oidc-secret"] == "":
		return cmp.Or(o.Check(), errors.New("--page needs --oidc-secret"))
	case strings.Contains(given["fleet-url"], "://") && address.Redact(given["fleet-url"]) != given["fleet-url"]:
		return errors.New("--fleet-url must hold no credentials; give --fleet-secret")
	default:
		return o.Check()
	}
}
