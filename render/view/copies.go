package view

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/holdfast-gitops/holdfast/internal/files"
)

// Copy is like cp -r. From may be a glob, whose matches keep their path below its fixed
// part. To is a folder if it is empty or ends in a slash.
type Copy struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Exclude []string `json:"exclude,omitempty"`
}

// composed is what copies make of a source. Nothing is copied: each name is traced back when it is asked for.
type composed struct {
	source files.Tree
	copies []Copy
}

// mount says that the source's name from appears as to, with the files below it that match.
type mount struct{ from, to, pattern string }

func (c *composed) mountOf(op Copy) (mount, error) {
	for _, pattern := range append([]string{op.From}, op.Exclude...) {
		if err := files.CheckPattern(pattern); err != nil {
			return mount{}, err
		}
	}
	to := path.Clean(op.To)
	if strings.ContainsAny(op.From, "*?[{") {
		base, pattern := doublestar.SplitPattern(path.Clean(op.From))
		return mount{from: base, to: to, pattern: pattern}, nil
	}
	from := path.Clean(op.From)
	mode, _, err := c.source.Stat(from)
	if op.To == "" || strings.HasSuffix(op.To, "/") || mode.IsDir() {
		to = path.Join(to, path.Base(from))
	}
	return mount{from: from, to: to, pattern: "**"}, err
}

func (op Copy) takes(m mount, source string) bool {
	inner := within(source, m.from)
	isExcluded := slices.ContainsFunc(op.Exclude, func(pattern string) bool {
		isName := !strings.Contains(pattern, "/") && doublestar.MatchUnvalidated(pattern, path.Base(source))
		return isName || doublestar.MatchUnvalidated(pattern, source) || doublestar.MatchUnvalidated(pattern, inner)
	})
	return !isExcluded && doublestar.MatchUnvalidated(m.pattern, inner)
}

// each visits the copies that have a source, last first, until visit is done.
func (c *composed) each(visit func(Copy, mount) (isDone bool, err error)) error {
	for _, op := range slices.Backward(c.copies) {
		m, err := c.mountOf(op)
		isDone := false
		if err == nil {
			isDone, err = visit(op, m)
		}
		if isDone || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// trace returns the source's name for a file, or "" for a folder.
func (c *composed) trace(name string) (source string, err error) {
	isFound := false
	err = c.each(func(op Copy, m mount) (bool, error) {
		if !isBelow(name, m.to) {
			isFound = isBelow(m.to, name)
			return isFound, nil
		}
		candidate := path.Join(m.from, within(name, m.to))
		mode, _, err := c.source.Stat(candidate)
		isFound = err == nil && (mode.IsDir() || op.takes(m, candidate))
		if isFound && !mode.IsDir() {
			source = candidate
		}
		return isFound, err
	})
	if err == nil && !isFound {
		err = fs.ErrNotExist
	}
	return source, err
}

func (c *composed) Stat(name string) (fs.FileMode, string, error) {
	source, err := c.trace(name)
	if err != nil || source == "" {
		return fs.ModeDir, "", err
	}
	return c.source.Stat(source)
}

func (c *composed) Read(name string) ([]byte, error) {
	source, err := c.trace(name)
	if err != nil {
		return nil, err
	}
	if source == "" {
		return nil, files.ErrIsFolder
	}
	return c.source.Read(source)
}

func (c *composed) List(dir string) ([]string, error) {
	var names []string
	err := c.each(func(_ Copy, m mount) (bool, error) {
		if !isBelow(dir, m.to) {
			if isBelow(m.to, dir) {
				first, _, _ := strings.Cut(within(m.to, dir), "/")
				names = append(names, first)
			}
			return false, nil
		}
		more, err := c.source.List(path.Join(m.from, within(dir, m.to)))
		names = append(names, more...)
		return false, err
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return existing(c, dir, slices.Compact(names))
}
