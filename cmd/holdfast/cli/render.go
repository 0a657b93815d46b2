package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources"
)

type renderOptions struct {
	standIns
	output      string
	units       []string
	showSecrets bool
}

func renderCommand() *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the objects that a folder declares",
		Long: "Render prints the objects as they are written, without the agent's marks. It reads the files on disk and needs no cluster.\n" +
			"It decrypts with the keys that sops would find, and masks what it has decrypted.",
		Example: "  holdfast render clusters/prod\n  holdfast render --unit web -o json | jq '.items | length'",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, append(args, ".")[0]) },
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "yaml", "yaml for a stream of documents, or json for a List")
	cmd.Flags().StringSliceVar(&o.units, "unit", nil, "only the units with these names or globs")
	cmd.Flags().BoolVar(&o.showSecrets, "show-secrets", false, "print decrypted values")
	o.addFlags(cmd.Flags())
	return cmd
}

func (o renderOptions) run(cmd *cobra.Command, dir string) error {
	write, ok := map[string]func(io.Writer, []json.RawMessage) error{"yaml": printYAML, "json": printList}[o.output]
	if !ok {
		return fmt.Errorf("--output is %q, and must be yaml or json", o.output)
	}
	at, err := o.locate(dir)
	if err != nil {
		return err
	}
	w, err := newWorkspace(cmd.Context(), o.standIns)
	if err != nil {
		return err
	}
	defer w.close()
	w.keepCharts()
	w.offline.Placeholders = !o.showSecrets
	at = w.rootForTools(cmd.Context(), at)
	objects, remarks, err := o.render(cmd.Context(), w, at)
	for wider, ok := at.wider(); ok && errors.Is(err, files.ErrOutside); wider, ok = wider.wider() {
		objects, remarks, err = o.render(cmd.Context(), w, wider)
	}
	if err != nil {
		return badState{err}
	}
	for _, remark := range remarks {
		cmd.PrintErrln(prose.Line(remark, 1000))
	}
	return write(cmd.OutOrStdout(), objects)
}

func (o renderOptions) render(ctx context.Context, w *workspace, at place) (objects []json.RawMessage, remarks []string, err error) {
	units, err := o.chosen(ctx, w, at)
	if err != nil {
		return nil, nil, err
	}
	objects = []json.RawMessage{}
	for _, u := range units {
		if err := errors.Join(append(u.Faults, u.Err)...); err != nil {
			return nil, nil, err
		}
		if u.Skipped != "" {
			remarks = append(remarks, "passed over: unit "+u.Name+" ("+u.Skipped+")")
		}
		for _, m := range u.Manifests {
			if !o.showSecrets {
				m.JSON = u.Result.Secrets.Mask(m.JSON)
			}
			objects = append(objects, m.JSON)
		}
		for _, skipped := range u.Result.Skipped {
			remarks = append(remarks, "passed over: "+skipped)
		}
		for _, notice := range slices.Concat(u.Notices, u.Remarks) {
			remarks = append(remarks, "notice: "+notice)
		}
	}
	return objects, remarks, nil
}

// chosen renders the units that --unit selects. If it names only listed ones, the rest are not rendered at all.
func (o renderOptions) chosen(ctx context.Context, w *workspace, at place) ([]*explore.Unit, error) {
	tree, home := sources.Folder(at.root), w.homeAt(at)
	loaded, err := units.Load(tree, home)
	if err != nil {
		return nil, err
	}
	if dirs, _ := configDirs(tree, at.path); len(dirs) > 0 && !slices.Contains(dirs, at.path) && len(w.read) == 0 {
		return nil, fmt.Errorf("%s has no %s, and those below it are each for one cluster; give one of %s", at.path, config.FileName, prose.List(dirs, 10))
	}
	mayBeDeclared := func(name string) bool {
		return !slices.ContainsFunc(loaded.Units, func(u config.Unit) bool { return u.Name == name })
	}
	explorer := w.explorer(tree, home)
	if !slices.ContainsFunc(o.units, mayBeDeclared) {
		explorer.Wanted = func(u config.Unit) bool { return config.Selects(o.units, u.Name) }
	}
	units := explorer.Explore(ctx, loaded)
	wanted := asNames(o.units, units)
	units = slices.DeleteFunc(units, func(u *explore.Unit) bool { return !config.Selects(wanted, u.Name) })
	if len(units) == 0 && len(o.units) > 0 {
		return nil, fmt.Errorf("no unit matches %s", prose.List(o.units, 5))
	}
	return units, nil
}

func printYAML(w io.Writer, objects []json.RawMessage) error {
	for i, obj := range objects {
		document, err := yaml.JSONToYAML(obj)
		if err != nil {
			return err
		}
		if i > 0 {
			document = append([]byte("---\n"), document...)
		}
		if _, err := w.Write(document); err != nil {
			return err
		}
	}
	return nil
}

func printList(w io.Writer, objects []json.RawMessage) error {
	encoded, err := json.MarshalIndent(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", objects}, "", "  ")
	if err == nil {
		_, err = w.Write(append(prose.EscapeControls(encoded), '\n'))
	}
	return err
}

// asNames replaces each KIND/NAMESPACE/NAME among the values of --unit by the name of the unit that it declares.
func asNames(patterns []string, units []*explore.Unit) []string {
	patterns = slices.Clone(patterns)
	for _, u := range units {
		if i := slices.IndexFunc(patterns, record.DeclarationOf(u.Origin).Is); i >= 0 {
			patterns[i] = u.Name
		}
	}
	return patterns
}
