package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// diagnose finds the file and line behind a failed build. kustomize's own
// errors are chains of its internal steps that rarely give either.
func (s *servedFiles) diagnose(kustomization string, failure error) error {
	if errors.Is(failure, worker.ErrRemote) {
		return &files.Error{Position: object.Position{File: kustomization}, Err: failure}
	}
	if refused, ok := errors.AsType[*files.Error](s.refused); ok {
		if at, found := s.reference(refused.Position.File); found {
			return &files.Error{Position: at, Err: refused}
		}
		return refused
	}
	if err := s.firstFault(); err != nil {
		return err
	}
	if match := externalPlugin.FindStringSubmatch(fmt.Sprint(failure)); match != nil {
		return files.Errorf(object.Position{File: kustomization}, "%s is an exec or container plugin, and those are not run; commit its output instead", cmp.Or(match[1], "this"))
	}
	if strings.Contains(fmt.Sprint(failure), "--enable-helm") {
		return files.Errorf(object.Position{File: kustomization}, "HelmChartInflationGenerator is run only from a file that has no other generator; move it to one, or use helmCharts")
	}
	if errors.Is(failure, worker.ErrAborted) {
		return files.Errorf(object.Position{File: kustomization}, "%w", failure)
	}
	return files.Errorf(object.Position{File: kustomization}, "%s", s.secrets().Text(buildSteps.ReplaceAllString(fmt.Sprint(failure), "")))
}

// refine gives the fault of a built object its line, if a file has the same fault.
func (s *servedFiles) refine(err error) error {
	placed, _ := errors.AsType[*files.Error](err)
	for _, file := range s.read {
		if placed != nil && file.name == placed.Position.File && s.roles[file.name] == roleResource {
			_, _, exact := parse.Manifests(file.name, file.content, s.job.SubstituteInObject)
			return cmp.Or(exact, err)
		}
	}
	return err
}

var externalPlugin = regexp.MustCompile(`external plugins disabled; unable to load external plugin '([^']*)'`)

var buildSteps = regexp.MustCompile(`accumulating (resources|components): |accumulation err='accumulating resources from '[^']*': [^']*it is a folder, not a file': |recursed (accumulation of path|merging from path) `)

// firstFault looks for a fault in the files themselves, from the last one read.
func (s *servedFiles) firstFault() error {
	for _, file := range slices.Backward(s.read) {
		if err := s.check(file); err != nil {
			return err
		}
	}
	return nil
}

// check parses a file as strictly as its role in the build allows. A
// generator's input may hold anything.
func (s *servedFiles) check(file servedFile) error {
	if _, isResource := s.reference(file.name, "resources", "bases"); isResource {
		_, _, err := parse.Manifests(file.name, file.content, parse.AsWritten)
		return err
	}
	if _, isPatch := s.reference(file.name, "patches", "patchesStrategicMerge", "patchesJson6902"); !isPatch && !IsKustomization(file.name) {
		return nil
	}
	_, err := yamldoc.Values(file.name, file.content)
	return err
}

// reference finds where a kustomization names a file, under the given keys or any.
func (s *servedFiles) reference(name string, keys ...string) (object.Position, bool) {
	for _, document := range s.parsed {
		for key, scalar := range scalars(document.Root) {
			// A generator's file may be given as key=path.
			value := scalar.Value[strings.LastIndex(scalar.Value, "=")+1:]
			if path.Join(path.Dir(document.File), value) == name && (len(keys) == 0 || slices.Contains(keys, key)) {
				return document.At(scalar), true
			}
		}
	}
	return object.Position{}, false
}

// scalars yields every scalar below a mapping with the top-level key above it.
func scalars(root *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 1; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
			for queue := []*yaml.Node{root.Content[i]}; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
				if queue[0].Kind == yaml.ScalarNode && !yield(root.Content[i-1].Value, queue[0]) {
					return
				}
			}
		}
	}
}

// secrets collects what the build may have put into a Secret.
func (s *servedFiles) secrets() redact.Values {
	values := redact.Values{}
	for _, file := range s.read {
		if _, isInput := s.reference(file.name, "secretGenerator"); isInput {
			values.Add(string(file.content))
			for line := range strings.Lines(string(file.content)) {
				parse.AddAssigned(values, line)
			}
		}
		parse.AddSecretsInText(values, string(file.content))
	}
	return values
}
