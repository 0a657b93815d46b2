package application

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/holdfast-gitops/holdfast/render/jsonnet"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/space"
)

var directoryFile = regexp.MustCompile(`\.(yaml|yml|json|jsonnet)$`)

func (p *part) readDirectory(ctx context.Context) error {
	o := p.Directory
	return p.Walk(p.dir, func(name string, isDir bool) (bool, error) {
		if isDir || !o.Selects(space.Relative(p.dir, name)) || !directoryFile.MatchString(name) && !o.DisableExtensionFilter {
			return o.Recurse, nil
		}
		return false, p.readDirectoryFile(ctx, name)
	})
}

func (p *part) readDirectoryFile(ctx context.Context, name string) error {
	content, err := p.Read(ctx, name)
	has := func(text string) bool { return bytes.Contains(content, []byte(text)) }
	switch {
	case err != nil:
		return err
	case has("+argocd:skip-file-rendering"):
		p.Skip(p.Files.Display(name), "it asks for that")
		return nil
	case path.Ext(name) == ".jsonnet":
		return p.evaluate(ctx, name)
	}
	manifests, isForeign, err := parse.Dialect(p.Leniently).Manifests(name, content, parse.AsWritten)
	// A fault counts once the file has any of an object's words, since what is passed over is pruned.
	mayBeMeant := has("apiVersion") || has("kind:") || has(`"kind"`)
	if isForeign || err != nil && !mayBeMeant {
		p.Skip(p.Files.Display(name), "not a Kubernetes manifest")
		return nil
	}
	return cmp.Or(err, p.Add(manifests, nil))
}

func (p *part) evaluate(ctx context.Context, name string) error {
	o := p.Directory.Jsonnet
	program := jsonnet.Program{File: name, Arguments: p.expandAll(o.TLAs), Externals: p.expandAll(o.ExtVars), Libraries: []string{p.dir}}
	for _, library := range o.Libs {
		dir, err := p.Files.Join(p.root, path.Join(".", library))
		if err != nil {
			return fmt.Errorf("jsonnet.libs: %w", err)
		}
		program.Libraries = append(program.Libraries, dir)
	}
	return jsonnet.Render(ctx, p.Job, program)
}

func (p *part) expandAll(written []jsonnet.Variable) []jsonnet.Variable {
	expanded := slices.Clone(written)
	for i := range expanded {
		expanded[i].Value = p.expand(expanded[i].Value)
	}
	return expanded
}
