package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/ui"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

func uiCommand() *cobra.Command {
	var t target
	var listen string
	var access fleetAccess
	cmd := &cobra.Command{
		Use:     "ui",
		Short:   "Serve the page on this machine, with your own rights",
		Example: "  holdfast ui\n  holdfast ui --listen 127.0.0.1:0",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !(address.Address{Host: listen}).IsLoopback() {
				return errors.New("--listen must be a loopback address, since the page has no login and shows what your kubeconfig may see")
			}
			t.fix()
			client, view, _, err := t.load(cmd, "")
			if err != nil && access.given() == "" {
				return err
			}
			page := ui.Local{Key: rand.Text()}
			if err == nil {
				page.Agent = &ui.Agent{Client: client, First: view, Reconnect: t.client, Context: t.overrides.CurrentContext}
			} else {
				newOutput(cmd).say("Only the fleet is shown: %v", err)
			}
			if url := cmp.Or(access.given(), view.Agent.Fleet.URL); url != "" {
				read, done, err := access.open(url, nil)
				if err != nil {
					return err
				}
				defer done()
				page.Fleet = read
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
			if err != nil {
				return fmt.Errorf("%w; choose another port with --listen", err)
			}
			newOutput(cmd).say("The page is at http://%s until Ctrl-C.", listener.Addr())
			if page.Agent != nil {
				newOutput(cmd).say("To act as well as look, open http://%s/?key=%s", listener.Addr(), page.Key)
			}
			return page.Serve(cmd.Context(), listener)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:7878", "a loopback address")
	access.addFlags(cmd)
	t.addFlags(cmd)
	return cmd
}
