package appset

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

type gitGenerator struct {
	withTemplate
	RepoURL         string            `json:"repoURL"`
	Revision        string            `json:"revision"`
	Directories     []pattern         `json:"directories"`
	Files           []pattern         `json:"files"`
	PathParamPrefix string            `json:"pathParamPrefix"`
	Values          map[string]string `json:"values"`
}

type pattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

func (e *evaluation) git(g gitGenerator) (all []parameters, err error) {
	forFiles := len(g.Directories) == 0
	found, err := e.find(g, forFiles)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		contents, dir, file := []parameters{{}}, name, ""
		if forFiles {
			dir, file = path.Dir(name), path.Base(name)
			if contents, err = parametersIn(found[name]); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		for _, content := range contents {
			values := parameters{}
			maps.Copy(values, e.nested(content))
			maps.Copy(values, e.aboutPath(g.PathParamPrefix, dir, file))
			if err := e.addValues(values, g.Values); err != nil {
				return nil, err
			}
			all = append(all, values)
		}
	}
	return all, nil
}

// find lets an exclusion win, wherever it stands.
func (e *evaluation) find(g gitGenerator, forFiles bool) (Found, error) {
	patterns := g.Directories
	if forFiles {
		patterns = g.Files
	}
	if len(patterns) == 0 {
		return nil, errors.New("git needs directories or files")
	}
	included, excluded := Found{}, Found{}
	for _, p := range patterns {
		found, err := e.search(Search{URL: g.RepoURL, Revision: g.Revision, Pattern: p.Path, ForFiles: forFiles})
		if err != nil {
			return nil, err
		}
		if p.Exclude {
			maps.Copy(excluded, found)
		} else {
			maps.Copy(included, found)
		}
	}
	for name := range excluded {
		delete(included, name)
	}
	return included, nil
}

// parametersIn reads a file that has one mapping, or a list of them.
func parametersIn(content []byte) (all []parameters, err error) {
	var one parameters
	content = yamldoc.Clean(content)
	if yaml.Unmarshal(content, &one) == nil {
		return []parameters{one}, nil
	}
	err = yaml.Unmarshal(content, &all)
	return all, err
}

func (e *evaluation) aboutPath(prefix, dir, file string) parameters {
	about, segments := parameters{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}, strings.Split(dir, "/")
	if file != "" {
		about["filename"], about["filenameNormalized"] = file, normalize(file)
	}
	if e.IsGo {
		about["path"], about["segments"] = dir, segments
		if prefix == "" {
			return parameters{"path": about}
		}
		return parameters{prefix: parameters{"path": about}}
	}
	key := strings.TrimPrefix(prefix+".path", ".")
	flat := e.nested(parameters{key: about})
	flat[key] = dir
	for i, segment := range segments {
		flat[fmt.Sprintf("%s[%d]", key, i)] = segment
	}
	return flat
}
