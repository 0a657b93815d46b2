package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// maxJudgedBytes bounds the input of the health command.
const maxJudgedBytes = 256 << 20

type judged struct {
	APIVersion string             `json:"apiVersion"`
	Kind       string             `json:"kind"`
	Namespace  string             `json:"namespace"`
	Name       string             `json:"name"`
	Health     object.HealthState `json:"health"`
	Reason     string             `json:"reason"`
}

func healthCommand() *cobra.Command {
	var t target
	var f format
	var files []string
	var unit string
	cmd := &cobra.Command{
		Use:   "health -f FILE [DIR]",
		Short: "Judge the objects in a file as the agent would",
		Long: "Health needs no cluster, and exits 0 whatever it finds. With --unit it uses that unit's healthChecks: those in the holdfast.yaml of DIR or of " +
			"the current folder, and without such a file the agent's.",
		Example: "  kubectl get certificates -o yaml | holdfast health -f -\n  holdfast health -f database.yaml --unit shop clusters/prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(files) == 0 {
				return errors.New("-f is required; give a file, or - for standard input")
			}
			var objects []*unstructured.Unstructured
			for _, file := range files {
				found, err := readObjects(cmd, file)
				if err != nil {
					return err
				}
				objects = append(objects, found...)
			}
			checks, err := checksOf(cmd, &t, unit, first(args))
			if err != nil {
				return err
			}
			all := []judged{}
			for _, live := range objects {
				h := health.Of(live, checks)
				all = append(all, judged{live.GetAPIVersion(), live.GetKind(), live.GetNamespace(), live.GetName(), h.State, h.Reason})
			}
			return show(cmd, f, all, func(o output) { printJudged(o, all) })
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "objects with their status, in YAML or JSON; - is standard input (required)")
	cmd.Flags().StringVar(&unit, "unit", "", "use this unit's healthChecks")
	f.addFlag(cmd)
	t.addFlags(cmd)
	return cmd
}

func printJudged(o output, all []judged) {
	rows := [][]string{{"OBJECT", "HEALTH", "REASON"}}
	for _, j := range all {
		rows = append(rows, []string{object.ID{Kind: j.Kind, Namespace: j.Namespace, Name: j.Name}.String(), string(j.Health), j.Reason})
	}
	o.table("", rows)
}

func checksOf(cmd *cobra.Command, t *target, unit, dir string) (health.Checks, error) {
	if unit == "" && dir != "" {
		return nil, errors.New("a folder is only for --unit; objects are read with -f")
	}
	if unit == "" {
		return nil, nil
	}
	at, err := locate(cmp.Or(dir, "."))
	if err != nil {
		return nil, err
	}
	local, err := config.Load(sources.Folder(at.root), at.path)
	if err != nil {
		return nil, err
	}
	if local.File == "" && dir == "" {
		_, _, status, err := t.load(cmd, unit)
		if err != nil {
			return nil, fmt.Errorf("there is no holdfast.yaml here, so the agent was asked: %w", err)
		}
		return config.Prepare(status.Settings.HealthChecks, status.Settings.HealthScripts...), nil
	}
	var names []string
	for _, u := range local.Units {
		if u.Name == unit {
			return config.Prepare(u.HealthChecks), nil
		}
		names = append(names, u.Name)
	}
	return nil, fmt.Errorf("there is no unit %q; %s has %s", unit, cmp.Or(local.File, dir), prose.List(names, 5))
}

func readObjects(cmd *cobra.Command, file string) (objects []*unstructured.Unstructured, err error) {
	content, err := readInput(cmd, file)
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(prose.Decode(content)), 4096)
	for n := 1; ; n++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var found []*unstructured.Unstructured
		if err == nil {
			found, err = objectsOf(document)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: document %d: %w", file, n, err)
		}
		objects = append(objects, found...)
	}
}

func readInput(cmd *cobra.Command, file string) ([]byte, error) {
	input := cmd.InOrStdin()
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		input = opened
	}
	content, err := io.ReadAll(io.LimitReader(input, maxJudgedBytes+1))
	if len(content) > maxJudgedBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file, maxJudgedBytes>>20)
	}
	return content, err
}

// objectsOf takes lists apart, such as kubectl and jq print.
func objectsOf(document json.RawMessage) (objects []*unstructured.Unstructured, err error) {
	live := manifest.Parse(document)
	var list struct{ Items []json.RawMessage }
	switch {
	case len(document) == 0 || string(document) == "null":
		return nil, nil
	case document[0] == '[':
		err = json.Unmarshal(document, &list.Items)
	case live.IsList():
		err = json.Unmarshal(document, &list)
	case live.GetAPIVersion() == "" || live.GetKind() == "":
		return nil, errors.New("it is not an object with apiVersion and kind")
	default:
		return []*unstructured.Unstructured{live}, nil
	}
	for i, item := range list.Items {
		found, err := objectsOf(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, err
}
