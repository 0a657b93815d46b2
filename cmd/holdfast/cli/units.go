package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/redact"
)

// foundUnit is an element of the command's JSON.
type foundUnit struct {
	Name       string             `json:"name"`
	Parent     string             `json:"parent,omitempty"`
	DeclaredBy record.Declaration `json:"declaredBy,omitzero"`
	// Folder is that of its configuration, which stands for one cluster.
	Folder    string          `json:"folder"`
	Settings  json.RawMessage `json:"settings"`
	Suspended bool            `json:"suspended,omitempty"`
	Problem   string          `json:"problem,omitempty"`
	Skipped   string          `json:"skipped,omitempty"`
	Notices   []string        `json:"notices,omitempty"`

	from string
}

func unitsCommand() *cobra.Command {
	var s standIns
	var f format
	cmd := &cobra.Command{
		Use:     "units [DIR]",
		Short:   "List all units below a folder, with those that manifests declare",
		Long:    "Units needs no cluster, no network and no keys. It renders only the units that may declare others, and exits 1 if it meets a problem; check finds them all.",
		Example: "  holdfast units\n  holdfast units clusters/prod --read flux -o json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := s.locate(cmp.Or(first(args), "."))
			if err != nil {
				return err
			}
			w, err := newWorkspace(cmd.Context(), s)
			if err != nil {
				return err
			}
			defer w.close()
			w.offline.Placeholders, w.offline.OwnKeys, w.isOffNetwork = true, false, true
			found, _ := w.surveyDisk(cmd.Context(), at, w.declaringUnits)
			if len(found.faults) > 0 {
				return badState{errors.Join(found.faults...)}
			}
			return showUnits(cmd, f, found)
		},
	}
	s.addFlags(cmd.Flags())
	f.addFlag(cmd)
	return cmd
}

func showUnits(cmd *cobra.Command, f format, s survey) error {
	units, problems := []foundUnit{}, 0
	for _, u := range s.units {
		units = append(units, describeUnit(u))
		for _, child := range u.Elsewhere {
			units = append(units, describeUnit(surveyed{Unit: &explore.Unit{Spec: child.Spec, Skipped: child.Problem.Error()}, dir: u.dir}))
		}
		if u.problem() != nil {
			problems++
		}
	}
	if err := show(cmd, f, units, func(o output) { printUnits(o, units) }); err != nil || problems == 0 {
		return err
	}
	return badState{fmt.Errorf("found %s with a problem", prose.Count(problems, "unit"))}
}

func describeUnit(u surveyed) foundUnit {
	secrets := redact.Values{}
	for _, secret := range u.Derived.Render.Secrets {
		secrets.Add(secret)
	}
	settings := u.Public()
	encoded, _ := json.Marshal(settings) // The type always encodes.
	found := foundUnit{
		Name: u.Name, Parent: u.Origin.Parent, DeclaredBy: record.DeclarationOf(u.Origin), Folder: u.dir, Settings: secrets.JSON(encoded),
		Suspended: u.Origin.Suspended, Skipped: secrets.Text(u.Skipped), Notices: u.notices(), from: secrets.Text(contentOf(settings)),
	}
	if err := u.problem(); err != nil {
		found.Problem = secrets.Text(err.Error())
	}
	return found
}

// contentOf says in a few words where a unit's objects come from.
func contentOf(u config.Unit) string {
	switch {
	case u.Helm != nil && u.Helm.Chart != "":
		return strings.TrimSpace("chart " + u.Helm.Chart + " " + u.Helm.Version)
	case u.Source != nil:
		return u.Source.URL + " " + u.Path
	default:
		return u.Path
	}
}

// printUnits has each unit indented below its parent.
func printUnits(o output, units []foundUnit) {
	rows, depths := [][]string{{"UNIT", "DECLARED BY", "FROM"}}, map[string]int{}
	var problems, skipped, notices []string
	for _, u := range units {
		depth, declaredBy := 0, "the folder "+u.Folder
		if u.Parent != "" {
			depth, declaredBy = depths[u.Parent]+1, u.DeclaredBy.String()
		}
		depths[u.Name] = depth
		rows = append(rows, []string{strings.Repeat(". ", depth) + u.Name, declaredBy, u.from})
		if u.Problem != "" {
			problems = append(problems, "unit "+u.Name+": "+u.Problem)
		}
		if u.Skipped != "" {
			skipped = append(skipped, "unit "+u.Name+": "+u.Skipped)
		}
		notices = append(notices, u.Notices...)
	}
	o.table("", rows)
	o.section("Not rendered", skipped)
	o.section("Notices", slices.Compact(slices.Sorted(slices.Values(notices))))
	o.section("Problems", problems)
}
