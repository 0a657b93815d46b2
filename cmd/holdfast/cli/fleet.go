package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// fleetAccess is how a command reaches the reports.
type fleetAccess struct {
	url, secretDir, keysDir string
}

func (a *fleetAccess) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&a.url, "url", "", "the fleet's repository (default: $HOLDFAST_FLEET_URL, or the agent's)")
	f.StringVar(&a.secretDir, "secret-dir", "", "a folder with the keys of its credentials, as files")
	f.StringVar(&a.keysDir, "verify-dir", "", "a folder with CLUSTER.sshpub for each cluster, to verify reports")
}

// given returns the URL that needs no cluster to be known, if any. It is no flag's default, since the help would show its password.
func (a *fleetAccess) given() string { return cmp.Or(a.url, os.Getenv("HOLDFAST_FLEET_URL")) }

// locate asks the agent only if it must.
func (a *fleetAccess) locate(cmd *cobra.Command, t *target) (string, error) {
	if a.given() != "" {
		return a.given(), nil
	}
	_, view, _, err := t.load(cmd, "")
	if err == nil && view.Agent.Fleet.URL == "" {
		err = errors.New("the agent has no fleet in its holdfast.yaml")
	}
	if err != nil {
		return "", fmt.Errorf("give --url, the fleet's repository: %w", err)
	}
	return view.Agent.Fleet.URL, nil
}

// open returns a function that reads the clusters which globs name. It is not safe for concurrent use.
func (a *fleetAccess) open(url string, globs []string) (read func(context.Context) fleet.Reading, done func(), err error) {
	source, keys, err := a.connect(url, globs)
	if err != nil {
		return nil, nil, err
	}
	reader := fleet.NewReader(source)
	return func(ctx context.Context) fleet.Reading { return reader.Read(ctx, globs, keys, time.Now) }, source.Close, nil
}

func (a *fleetAccess) connect(url string, globs []string) (*sources.Source, fleet.Keys, error) {
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			return nil, nil, fmt.Errorf("--clusters %q: %w", glob, err)
		}
	}
	options := sources.Options{URL: url, Ambient: true, Timeout: time.Minute}
	if a.secretDir != "" {
		options.Credentials = func(context.Context) (sources.Credentials, error) {
			data, err := files.ReadDir(a.secretDir)
			if err != nil {
				return sources.Credentials{}, fmt.Errorf("--secret-dir: %s", err.Error())
			}
			return sources.ParseCredentials(data)
		}
	}
	var keys fleet.Keys
	if a.keysDir != "" {
		found, err := files.ReadDir(a.keysDir)
		if err != nil {
			return nil, nil, fmt.Errorf("--verify-dir: %w", err)
		}
		keys = fleet.Keys{}
		maps.Copy(keys, found)
	}
	return sources.New(options), keys, nil
}

func fleetCommand() *cobra.Command {
	var t target
	var access fleetAccess
	var clusters, units []string
	f := newFormat()
	cmd := &cobra.Command{
		Use:     "fleet",
		Short:   "Show every cluster's units, from their reports",
		Long:    "Fleet needs no kubeconfig if it is given the repository. A cluster whose report is stale or wrongly signed shows as Unknown.",
		Example: "  holdfast fleet --url ssh://git@example.com/fleet-status.git\n  holdfast fleet --clusters 'prod-*' --unit shop -o json",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			url, err := access.locate(cmd, &t)
			if err != nil {
				return err
			}
			read, done, err := access.open(url, clusters)
			if err != nil {
				return err
			}
			defer done()
			reading := read(cmd.Context())
			if reading.Failure != "" {
				return errors.New(reading.Failure)
			}
			matrix := reading.Matrix(units)
			return show(cmd, f, matrix, func(o output) { printMatrix(o, matrix) })
		},
	}
	access.addFlags(cmd)
	cmd.Flags().StringSliceVar(&clusters, "clusters", nil, "only the clusters with these names or globs")
	cmd.Flags().StringSliceVar(&units, "unit", nil, "only the units with these names or globs")
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

// printMatrix keeps a unit's clusters together, so that a promotion reads from top to bottom.
func printMatrix(o output, m fleet.Matrix) {
	if len(m.Clusters) == 0 {
		o.say("no cluster has reported")
		return
	}
	rows := [][]string{{"UNIT", "CLUSTER", "STATE", "HEALTH", "REVISION", "REPORTED", "AGENT", "RUNS", "NOTE"}}
	for _, unit := range m.Units {
		for _, cluster := range m.Clusters {
			if cell, has := cluster.Units[unit]; has {
				rows = append(rows, []string{unit, cluster.Name, cmp.Or(string(cell.State), "-"), string(cell.Health), revision(cell.Revision), reportAge(cluster), cmp.Or(cluster.Version, "-"), runsOf(cell), noteOn(cluster, cell)})
			}
		}
	}
	for _, cluster := range m.Clusters {
		if len(cluster.Units) == 0 {
			rows = append(rows, []string{"-", cluster.Name, "-", string(object.HealthUnknown), "-", reportAge(cluster), cmp.Or(cluster.Version, "-"), "-", cmp.Or(noteOn(cluster, fleet.Cell{}), "it has no such unit")})
		}
	}
	o.table("", rows)
}

func runsOf(cell fleet.Cell) string {
	var names []string
	for _, name := range cell.Runs {
		names = append(names, prose.Line(strings.TrimPrefix(name, "image "), 40))
	}
	return cmp.Or(prose.List(names, 2), "-")
}

func reportAge(cluster fleet.Row) string {
	if cluster.Reported.IsZero() {
		return "-"
	}
	return duration.HumanDuration(time.Duration(cluster.AgeSeconds)*time.Second) + " ago"
}

func noteOn(cluster fleet.Row, cell fleet.Cell) string {
	switch {
	case cluster.Problem != "":
		return cluster.Problem
	case cluster.Fault != "":
		return "the cluster does not follow git: " + string(cluster.Fault)
	case cell.WaitsFor != "":
		return revision(cmp.Or(cell.Attempted, cell.Revision)) + " waits for " + cell.WaitsFor
	case cell.Attempted != "" && string(cell.Reason) == string(cell.State):
		return "git has " + revision(cell.Attempted)
	case cell.Attempted != "":
		return string(cell.Reason) + "; git has " + revision(cell.Attempted)
	case cell.Reason != record.ReasonApplied:
		return string(cell.Reason)
	default:
		return ""
	}
}
