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

	"github.com/holdfast-gitops/holdfast/internal/above/config"
	"github.com/holdfast-gitops/holdfast/internal/below/files"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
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
	at, err := locate(dir)
	if err != nil {
		return err
	}
	w, err := newWorkspace(cmd.Context(), o.standIns)
	if err != nil {
		return err
	}
	defer w.close()
	w.offline.Placeholders = !o.showSecrets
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
	tree, objects := sources.Folder(at.root), []json.RawMessage{}
	loaded, err := config.Load(tree, at.path)
	if err != nil {
		return nil, nil, err
	}
	units := slices.DeleteFunc(loaded.Units, func(u config.Unit) bool { return !config.Selects(o.units, u.Name) })
	if len(units) == 0 && len(o.units) > 0 {
		return nil, nil, fmt.Errorf("no unit matches %s", prose.List(o.units, 5))
	}
	for _, unit := range units {
		if err := loaded.Blocked[unit.Name]; err != nil {
			return nil, nil, err
		}
		if unit.Source != nil {
			remarks = append(remarks, "passed over: unit "+unit.Name+" (it has its own source)")
			continue
		}
		result, err := w.render(ctx, tree, unit)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range result.Manifests {
			if !o.showSecrets {
				m.JSON = result.Secrets.Mask(m.JSON)
			}
			objects = append(objects, m.JSON)
		}
		for _, skipped := range result.Skipped {
			remarks = append(remarks, "passed over: "+skipped)
		}
		for _, notice := range result.Notices {
			remarks = append(remarks, "notice: "+notice)
		}
	}
	return objects, remarks, nil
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
