package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

func renderCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "render [DIR]",
		Short:   "Print the objects that a folder declares",
		Long:    "Render prints the objects as they are written, without the agent's marks. It reads the files on disk and needs no cluster.",
		Example: "  holdfast render clusters/prod\n  holdfast render -o json | jq '.items | length'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			write, ok := map[string]func(io.Writer, []json.RawMessage) error{"yaml": printYAML, "json": printList}[output]
			if !ok {
				return fmt.Errorf("--output is %q, and must be yaml or json", output)
			}
			result, err := renderFolder(cmd.Context(), append(args, ".")[0])
			if err != nil {
				return err
			}
			for _, skipped := range result.Skipped {
				cmd.PrintErrln("passed over:", prose.Line(skipped, 1000))
			}
			objects := make([]json.RawMessage, len(result.Manifests))
			for i, m := range result.Manifests {
				objects[i] = m.JSON
			}
			return write(cmd.OutOrStdout(), objects)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "yaml", "yaml for a stream of documents, or json for a List")
	return cmd
}

func renderFolder(ctx context.Context, dir string) (render.Result, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if info, statErr := os.Stat(absolute); err != nil || statErr != nil || !info.IsDir() {
		return render.Result{}, fmt.Errorf("%s is not a folder", dir)
	}
	renderer := render.New()
	defer renderer.Close()
	root, inRepository := repositoryRoot(absolute)
	for {
		result, err := renderUnits(ctx, renderer, root, absolute)
		// Without a repository to bound it, the tree grows to hold the bases that it needs.
		if parent := filepath.Dir(root); errors.Is(err, files.ErrOutside) && !inRepository && parent != root {
			root = parent
			continue
		}
		if err != nil {
			return result, badState{err}
		}
		return result, nil
	}
}

// repositoryRoot returns the top of the git work tree that holds dir, or else dir.
func repositoryRoot(dir string) (string, bool) {
	for root := dir; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root, true
		}
		if root == filepath.Dir(root) {
			return dir, false
		}
	}
}

func renderUnits(ctx context.Context, renderer *render.Renderer, root, dir string) (all render.Result, err error) {
	path, err := filepath.Rel(root, dir)
	if err != nil {
		return all, err
	}
	tree := sources.Folder(root)
	loaded, err := config.Load(tree, filepath.ToSlash(path))
	if err != nil {
		return all, err
	}
	for _, unit := range loaded.Units {
		if err := loaded.Blocked[unit.Name]; err != nil {
			return all, err
		}
		if unit.Source != nil {
			all.Skipped = append(all.Skipped, "unit "+unit.Name+" (it has its own source)")
			continue
		}
		result, err := renderer.Render(ctx, tree, render.Unit{Path: unit.Path, Exclude: unit.Exclude})
		if err != nil {
			return all, err
		}
		all.Manifests, all.Skipped = append(all.Manifests, result.Manifests...), append(all.Skipped, result.Skipped...)
	}
	return all, nil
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
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", objects})
}
