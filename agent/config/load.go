package config

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// Load reads the configuration in a folder of the tree. Without a
// holdfast.yaml, that folder is one unit. A health check that is in use is accepted
// even if it can match nothing, so that an upgrade of the agent stops no commit.
func Load(tree files.Tree, dir string, inUse ...HealthCheck) (Config, error) {
	// People write a path in a repository with a leading slash too.
	dir = path.Join(".", dir)
	l := &loader{files: files.NewReader(tree), pruneLimit: defaultPruneLimit, defaults: layer{}, services: layer{}, units: map[string]layer{}, included: map[string]bool{}, inUse: inUse}
	if err := l.checkFolder(dir); err != nil {
		return Config{}, files.Errorf(object.Position{File: dir}, "%w", err)
	}
	file, err := l.find(dir)
	if err == nil && file != "" {
		err = l.read(file, nil)
	}
	if err != nil {
		return Config{Included: sortedKeys(l.included)}, err
	}
	if !l.hasUnits {
		at := object.Position{File: dir}
		l.add(RootUnit, layer{"name": {value: RootUnit, at: at}, "path": {value: dir, at: at}})
	}
	loaded := Config{File: file, HasUnits: l.hasUnits, Cluster: l.cluster, PruneLimit: l.pruneLimit, Notifications: l.notifications, Included: sortedKeys(l.included), Blocked: map[string]error{}, GatesAt: map[string]object.Position{}, Withheld: map[string]Withheld{}, read: l.files}
	return loaded, l.finish(&loaded)
}

// loader merges a file with those that it includes.
type loader struct {
	files      *files.Reader
	pruneLimit PruneLimit
	cluster    Cluster
	defaults   layer
	// services has fleet and prometheus.
	services      layer
	hasUnits      bool
	units         map[string]layer
	order         []string
	notifications []Notification
	// included holds the files that have been read. A second reading would undo what came between.
	included map[string]bool
	inUse    []HealthCheck
}

func (l *loader) checkFolder(dir string) error {
	switch _, isDir, err := l.files.Resolve(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return files.ErrNoFolder
	case err != nil:
		return errors.Unwrap(err)
	case !isDir:
		return errors.New("the path must be a folder, not a file")
	default:
		return nil
	}
}

// find refuses a near miss of the file's name. Passed over, it would make one
// unit of everything below it.
func (l *loader) find(dir string) (string, error) {
	entries, err := l.files.List(dir)
	for _, entry := range entries {
		switch name := strings.ToLower(entry.Name); {
		case entry.Name == FileName:
			return path.Join(dir, FileName), nil
		case (name == FileName || name == "holdfast.yml") && !entry.Mode.IsDir() && l.mayBeConfig(path.Join(dir, entry.Name)):
			err = files.Errorf(object.Position{File: path.Join(dir, entry.Name)}, "rename it to %s", FileName)
		}
	}
	return "", err
}

// mayBeConfig is also true of a file that cannot be read or parsed.
func (l *loader) mayBeConfig(file string) bool {
	content, readErr := l.files.Read(file)
	documents, parseErr := yamldoc.Parse(file, content)
	if readErr != nil || parseErr != nil {
		return true
	}
	return len(documents) > 0 && yamldoc.Find(documents[0].Root, "apiVersion").Value == apiVersion
}

func (l *loader) read(file string, includedBy []string) error {
	document, fields, err := l.parse(file)
	if err != nil {
		return err
	}
	top := newLayer(document, document.Root, fields)
	if err := l.readIncludes(top["include"], append(slices.Clip(includedBy), file)); err != nil {
		return err
	}
	if limit, ok := top["pruneLimit"].value.(map[string]any); ok {
		if err := decode(limit, &l.pruneLimit); err != nil || l.pruneLimit.Percent > 100 {
			return files.Errorf(top["pruneLimit"].at, "percent must be 100 or less")
		}
	}
	// Decoding merges labels and annotations key by key.
	if cluster, ok := top["cluster"].value.(map[string]any); ok {
		if err := decode(cluster, &l.cluster); err != nil {
			return &files.Error{Position: top["cluster"].at, Err: err}
		}
	}
	l.readServices(top)
	if err := l.readNotifications(top); err != nil {
		return err
	}
	defaults := newLayer(document, top["defaults"].node, top["defaults"].value)
	for _, key := range []string{"name", "path"} {
		if s, ok := defaults[key]; ok {
			return files.Errorf(s.at, "%s cannot have a default", key)
		}
	}
	l.defaults.merge(defaults)
	if _, written := fields["units"]; !written {
		return nil
	}
	if units, _ := fields["units"].([]any); len(units) == 0 {
		return files.Errorf(document.At(yamldoc.FindKey(document.Root, "units")), "units is empty")
	}
	return l.readUnits(document, top["units"])
}

func (l *loader) parse(file string) (yamldoc.Document, map[string]any, error) {
	content, err := l.files.Read(file)
	if err != nil {
		return yamldoc.Document{}, nil, err
	}
	documents, err := yamldoc.Parse(file, content)
	if err != nil {
		return yamldoc.Document{}, nil, err
	}
	if len(documents) != 1 {
		return yamldoc.Document{}, nil, files.Errorf(object.Position{File: file, Line: 1},
			"it must hold one document, with apiVersion: %s and kind: %s", apiVersion, kind)
	}
	d := documents[0]
	value, err := d.Value(d.Root)
	if err == nil {
		keepAsText(d.Root)
		value, err = d.Value(d.Root)
	}
	if err == nil {
		err = checkShape(d, d.Root, value, reflect.StructField{}, reflect.TypeFor[File]())
	}
	fields, _ := value.(map[string]any)
	if err == nil && (fields["apiVersion"] == nil || fields["kind"] == nil) {
		err = files.Errorf(d.At(d.Root), "it must begin with apiVersion: %s and kind: %s", apiVersion, kind)
	}
	return d, fields, err
}

func (l *loader) readIncludes(include setting, chain []string) error {
	names, _ := include.value.([]any)
	for i, name := range names {
		text, _ := name.(string)
		matches, err := l.includedBy(include.at.File, text)
		if err != nil {
			return files.Errorf(include.item(i), "%w", err)
		}
		for _, file := range matches {
			if slices.Contains(chain, file) {
				return files.Errorf(include.item(i), "the includes form a cycle: %s", strings.Join(append(chain, file), " -> "))
			}
			if l.included[file] {
				continue
			}
			l.included[file] = true
			if err := l.read(file, chain); err != nil {
				return err
			}
		}
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
