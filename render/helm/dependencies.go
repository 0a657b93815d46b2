package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
)

// dependency is an item of a chart's dependencies, or of its lock.
type dependency struct {
	name, version, repository string
	at                        object.Position
	// isLocked is set if the lock names its one version.
	isLocked bool
}

func (l *chartLoader) dependencies(dir, prefix string, names ...string) (all []dependency, err error) {
	for _, name := range names {
		documents, err := yamldoc.Parse(path.Join(dir, name), l.files[prefix+name])
		for _, d := range documents {
			if _, err = d.Value(d.Root); err != nil {
				break
			}
			for _, item := range yamldoc.Select(d.Root, "dependencies") {
				text := func(key string) string { return yamldoc.Deref(yamldoc.Find(item, key)).Value }
				all = append(all, dependency{name: text("name"), version: text("version"), repository: text("repository"), at: d.At(item)})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(all, func(d dependency) bool { return d.name == "" }), nil
}

// addDependencies does what "helm dependency build" would, for those not in charts/.
func (l *chartLoader) addDependencies(ctx context.Context, dir, prefix string, depth int) error {
	wanted, err := l.dependencies(dir, prefix, ChartFile, "requirements.yaml")
	locked, lockErr := l.dependencies(dir, prefix, "Chart.lock", "requirements.lock")
	if err = cmp.Or(err, lockErr); err != nil {
		return err
	}
	wanted = slices.DeleteFunc(wanted, func(d dependency) bool { return d.repository == "" || l.isVendored(prefix, d.name) })
	added := map[dependency]bool{}
	for i, d := range wanted {
		if j := slices.IndexFunc(locked, func(lock dependency) bool {
			return lock.name == d.name && lock.repository == d.repository && satisfies(lock.version, d.version)
		}); j >= 0 {
			d.version, d.isLocked = locked[j].version, isExact(locked[j].version)
		}
		// One chart may be wanted under several aliases.
		if key := (dependency{name: d.name, version: d.version}); !added[key] {
			added[key] = true
			err = l.addDependency(ctx, dir, fmt.Sprintf("%scharts/%s-%d", prefix, path.Base(d.name), i), d, depth)
		}
		if _, placed := errors.AsType[*files.Error](err); err != nil && !placed {
			err = &files.Error{Position: d.at, Err: err}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *chartLoader) isVendored(prefix, name string) bool {
	packaged := regexp.MustCompile(`^` + regexp.QuoteMeta(prefix+"charts/"+name) + `(/Chart\.yaml|(-v?\d[^/]*)?\.tgz)$`)
	for file := range l.files {
		if packaged.MatchString(file) {
			return true
		}
	}
	return false
}

func (l *chartLoader) addDependency(ctx context.Context, dir, into string, d dependency, depth int) error {
	if folder, isLocal := strings.CutPrefix(d.repository, "file://"); isLocal {
		folder, err := l.job.Files.Join(dir, folder)
		if err != nil {
			return err
		}
		return l.load(ctx, folder, into+"/", depth+5)
	}
	if strings.HasPrefix(d.repository, gitPrefix) {
		folder, err := findInGit(ctx, l.job, d)
		if err != nil {
			return err
		}
		return l.load(ctx, folder, into+"/", depth+5)
	}
	if !strings.Contains(d.repository, "://") {
		return fmt.Errorf("the repository of %s must be a URL, not a name from a helm repo add", d.name)
	}
	remote := RemoteOf(d.repository, d.name, d.version)
	if err := l.job.CheckAllowed(remote.URL); err != nil {
		return err
	}
	if err := l.job.CheckPinned(remote); err != nil && !d.isLocked {
		return err
	}
	c, err := Fetch(ctx, l.job, remote)
	if err != nil {
		return err
	}
	return l.add(d.at.File, into+".tgz", c.Archive)
}

func satisfies(version, constraint string) bool {
	v, err := semver.NewVersion(version)
	c, rangeErr := semver.NewConstraint(cmp.Or(constraint, "*"))
	return err == nil && rangeErr == nil && c.Check(v)
}

// isExact is false for a version such as 1.2, which is also a range.
func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}
