package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/render/view"
)

// rendererVersion is part of every digest. Raise it with any change that can
// render the same files differently, an upgrade of kustomize or Helm included.
const rendererVersion = 2

// Inputs is a render's read set: all that its outcome depends on.
type Inputs struct {
	// Files are the names that the render looked for, whether it found them or not.
	Files []string `json:"files,omitempty"`
	// Folders were searched for manifests, and ChartFolders for any file.
	Folders      []string `json:"folders,omitempty"`
	ChartFolders []string `json:"chartFolders,omitempty"`
	// IsComposed is set if those names are not the tree's own.
	IsComposed bool `json:"composed,omitempty"`
	// Digest covers their content, the unit's settings and the renderer's version.
	Digest string `json:"digest"`
	// Commit is set if the objects have its hash in them, and so change with every commit.
	Commit string `json:"commit,omitempty"`
	// Facts are checked by Outdated, not by Unchanged.
	Facts []Fact `json:"facts,omitempty"`
}

// Unchanged reports whether tree and unit are as they were for the render that
// had these inputs. It is false for the zero Inputs, and on any doubt.
func (in Inputs) Unchanged(tree Tree, unit Unit) bool {
	if in.Commit != "" && in.Commit != commitOf(tree) {
		return false
	}
	tree = metered{tree, newLooseMeter(context.Background())}
	digest, err := in.digest(files.NewReader(unit.Derived.View.Over(tree)), unit)
	return err == nil && digest == in.Digest
}

// UnchangedBy is Unchanged for a tree that differs only by the given names from
// one for which that held, with the same unit. The names are as package sources
// gives them, and nil stands for any.
func (in Inputs) UnchangedBy(changes map[string]bool, tree Tree, unit func() Unit) bool {
	if in.IsComposed || in.Commit != "" {
		return in.Unchanged(tree, unit())
	}
	probed := func(name string) bool {
		_, found := slices.BinarySearch(in.Files, name)
		return found
	}
	lists, doubtful := len(in.Folders)+len(in.ChartFolders) > 0, changes == nil || in.Digest == ""
	for name, certain := range changes {
		if certain && probed(name) {
			return false
		}
		doubtful = doubtful || probed(name) || lists && probed(path.Dir(name)) || path.Base(name) == view.IgnoreFile
	}
	return !doubtful || in.Unchanged(tree, unit())
}

// commitOf returns "" for a tree that is no commit.
func commitOf(tree Tree) string {
	if commit, ok := tree.(files.Commit); ok {
		return commit.Hash()
	}
	return ""
}

func (in Inputs) digest(reader *files.Reader, unit Unit) (string, error) {
	settings, err := json.Marshal(unit)
	if err != nil {
		return "", err
	}
	// No name has a NUL in it.
	text := fmt.Appendf(nil, "%d %s\n", rendererVersion, settings)
	add := func(words ...string) {
		for _, word := range words {
			text = append(append(text, word...), 0)
		}
	}
	for _, name := range in.Files {
		description, err := reader.Describe(name)
		if err != nil {
			return "", err
		}
		add(name, description)
	}
	for _, folder := range in.Folders {
		names, _, err := Candidates(reader, unit, folder)
		if err != nil {
			return "", err
		}
		add("", folder)
		add(names...)
	}
	for _, folder := range in.ChartFolders {
		entries, err := reader.List(folder)
		if err != nil {
			return "", err
		}
		add("", folder, fmt.Sprintf("%q", entries))
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:]), nil
}

// Contents has a digest for each file that a render has looked for, and for each folder that it has listed.
type Contents map[Input]string

// Input is one of those.
type Input struct {
	Name string
	// Filter is set for a folder. Two renders with the same one find the same entries there.
	Filter string
}

func (i Input) String() string {
	if i.Filter != "" {
		return "folder " + i.Name
	}
	return "file " + i.Name
}

// Contents returns those of a tree for which the inputs hold.
func (in Inputs) Contents(tree Tree, unit Unit) (Contents, error) {
	reader := files.NewReader(unit.Derived.View.Over(metered{tree, newLooseMeter(context.Background())}))
	contents := Contents{}
	for _, name := range in.Files {
		description, err := reader.Describe(name)
		if err != nil {
			return nil, err
		}
		if _, isDir, _ := reader.Resolve(name); !isDir { // Describe has told what cannot be read.
			contents[Input{Name: name}] = description
		}
	}
	for _, folder := range in.Folders {
		names, _, err := Candidates(reader, unit, folder)
		if err != nil {
			return nil, err
		}
		contents[Input{folder, fmt.Sprintf("manifests but %q", unit.Exclude)}] = fmt.Sprintf("%q", names)
	}
	for _, folder := range in.ChartFolders {
		entries, err := reader.List(folder)
		if err != nil {
			return nil, err
		}
		contents[Input{folder, "all"}] = fmt.Sprintf("%q", entries)
	}
	return contents, nil
}
