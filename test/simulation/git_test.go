package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Values with which an object is never healthy, and is refused.
const (
	unhealthy = "unhealthy"
	invalid   = "invalid"
)

var (
	folders = []string{"a", "b", "c"}
	movers  = []string{"x", "y", "z"}
)

// tenant is the folder, in every other history, of a unit with an account of its own.
const tenant = "t"

func isTenant(unit string) bool { return unit == tenant }

const hookPrefix = "hook-"

// folder is a unit as a commit has it.
type folder struct {
	unit, dependsOn            string
	objects                    map[string]string
	broken, windowed, rollback bool
	// hooked gives it a pre-sync hook, and waved puts all but its own object in a later wave.
	hooked, waved bool
	// parent is the folder whose render declares it, if it is not listed, and declares are its own declarations.
	parent   string
	declares []desired.Declaration
}

type commit struct {
	revision string
	folders  map[string]folder
	// misspelt is set if its list of units cannot be read.
	misspelt bool
	// isGated is set if all its units go after staging.
	isGated bool
}

func (c *commit) String() string {
	text := prose.Revision(c.revision) + mark(c.misspelt, " misspelt")
	for _, path := range c.paths() {
		f := c.folders[path]
		text += fmt.Sprint(" | ", f.unit, " ", f.objects) + mark(f.dependsOn != "", " after "+f.dependsOn) + mark(f.parent != "", " in "+f.parent)
		text += mark(f.broken, " broken") + mark(f.windowed, " windowed") + mark(f.rollback, " rollback") + mark(f.hooked, " hooked") + mark(f.waved, " waved")
	}
	return text
}

func mark(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func newFolder(path string) folder {
	return folder{unit: path, objects: map[string]string{"own-" + path: "1"}}
}

func firstCommit(hasTenant bool) *commit {
	c := &commit{folders: map[string]folder{}}
	if hasTenant {
		c.folders[tenant] = newFolder(tenant)
	}
	for i, path := range folders {
		c.folders[path] = newFolder(path)
		c.folders[path].objects[movers[i]] = "1"
	}
	return c
}

func (c *commit) clone() *commit {
	next := &commit{folders: map[string]folder{}, isGated: c.isGated}
	for path, f := range c.folders {
		f.objects = maps.Clone(f.objects)
		next.folders[path] = f
	}
	return next
}

func (c *commit) paths() []string { return slices.Sorted(maps.Keys(c.folders)) }

// folderOf finds a unit by its name, which begins with its folder's.
func (c *commit) folderOf(unit string) folder { return c.folders[unit[:1]] }

func pick[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

// edit makes one random change.
func (c *commit) edit(random *rand.Rand) {
	path, mover := pick(random, folders...), pick(random, movers...)
	f, exists := c.folders[path]
	if !exists {
		f = newFolder(path)
	}
	switch pick(random, "move", "move", "move", "drop", "change", "change", "rename", "remove", "break", "depend", "window", "rollback", "misspell", "hook", "wave", "tenant", "declare", "declare", "declare") {
	case "move":
		c.drop(mover)
		f.objects[mover] = pick(random, "1", "2")
	case "drop":
		c.drop(mover)
	case "change":
		f.objects["own-"+path] = pick(random, "1", "2", "3", "4", unhealthy, invalid)
	case "rename":
		f.unit = path + pick(random, "", "-renamed")
	case "remove":
		if len(slices.DeleteFunc(c.paths(), isTenant)) > 1 {
			delete(c.folders, path)
			return
		}
	case "break":
		f.broken = !f.broken
	case "depend":
		f.dependsOn = pick(random, append([]string{""}, folders[:slices.Index(folders, path)]...)...)
	case "declare":
		f.parent = pick(random, append([]string{""}, folders[:slices.Index(folders, path)]...)...)
	case "window":
		f.windowed = !f.windowed
	case "rollback":
		f.rollback = !f.rollback
	case "hook":
		f.hooked = !f.hooked
	case "wave":
		f.waved = !f.waved
	case "tenant":
		// It may want a name that is the platform's.
		if t, exists := c.folders[tenant]; exists {
			t.objects = map[string]string{"own-" + tenant: pick(random, "1", "2"), pick(random, "theirs", "own-"+path): "1"}
			c.folders[tenant] = t
		}
	case "misspell":
		c.misspelt = true
	}
	c.folders[path] = f
}

// declare names the declared units, and puts their declarations in their parents' folders.
func (c *commit) declare() {
	for _, path := range c.paths() {
		f := c.folders[path]
		if _, exists := c.folders[f.parent]; !exists {
			f.parent = ""
		}
		f.unit, f.declares = strings.TrimSuffix(f.unit, "-child")+mark(f.parent != "", "-child"), nil
		c.folders[path] = f
	}
	for _, path := range c.paths() {
		if f := c.folders[path]; f.parent != "" {
			parent := c.folders[f.parent]
			parent.declares = append(parent.declares, declaration(c.settings(path)))
			c.folders[f.parent] = parent
		}
	}
}

func declaration(u config.Unit) desired.Declaration {
	spec, _ := json.Marshal(config.Unit{Path: "../" + u.Path, DependsOn: u.DependsOn, Windows: u.Windows, Rollback: u.Rollback})
	return desired.Declaration{
		ID:   object.ID{Group: kinds.Unit.Group, Kind: kinds.Unit.Kind, Namespace: u.Namespace, Name: u.Name},
		JSON: fmt.Appendf(nil, `{"apiVersion":"holdfast.dev/v1","kind":"Unit","spec":%s}`, spec),
	}
}

func (c *commit) drop(name string) {
	for _, f := range c.folders {
		delete(f.objects, name)
	}
}

// mend removes all that keeps a commit from being applied and healthy.
func (c *commit) mend() {
	for path, f := range c.folders {
		if value := f.objects["own-"+path]; value == unhealthy || value == invalid {
			f.objects["own-"+path] = "mended"
		}
		f.broken, f.windowed = false, false
		if isTenant(path) {
			f.objects = newFolder(path).objects
		}
		if f.parent != "" {
			f.dependsOn = "" // It may wait for a unit that waits for its parent.
		}
		c.folders[path] = f
	}
}

func (c *commit) settings(path string) config.Unit {
	f := c.folders[path]
	u := config.Unit{Name: f.unit, Path: path, Namespace: "n", Prune: config.PruneAll, Timeout: config.Duration(time.Minute), Rollback: f.rollback}
	if first, ok := c.folders[f.dependsOn]; ok && (first.parent == "" || f.parent != "") {
		u.DependsOn = []string{first.unit}
	}
	if isTenant(path) {
		u.ServiceAccount = "n/team"
	}
	if c.isGated {
		u.After = afterStaging
	}
	if f.windowed {
		u.Windows = []config.Window{{Kind: "deny", Schedule: "0 * * * *", Duration: "30m"}}
	}
	return u
}

// read stands in for units.Read.
func (c *commit) read(last units.Commit, known map[string]units.Known) (*units.Commit, error) {
	if c.misspelt {
		return nil, errors.New("holdfast.yaml:1: it is misspelt")
	}
	read := &units.Commit{Snapshot: sources.Snapshot{Revision: c.revision}, Digests: map[string]string{}, Changed: map[string]bool{}, Declared: map[string]string{}}
	read.PruneLimit = config.PruneLimit{Count: 100}
	if c.isGated {
		read.Fleet = fleetSettings
	}
	for _, path := range c.paths() {
		if c.folders[path].parent != "" {
			continue
		}
		u := c.settings(path)
		read.Units, read.Digests[u.Name] = append(read.Units, u), u.Digest()
		inputs := known[u.Name].Inputs
		read.Changed[u.Name] = inputs.Settings != read.Digests[u.Name] || inputs.Render.Digest != c.folders[path].digest()
	}
	for name, unit := range known {
		if unit.Spec.IsDeclared() {
			read.Declared[name] = unit.Digest
			read.Changed[name] = unit.Inputs.Settings != unit.Digest || unit.Inputs.Render.Digest != c.folderOf(name).digest()
		}
	}
	read.Reconfigured = !maps.Equal(read.Digests, last.Digests)
	return read, nil
}

func (f folder) digest() string {
	digest := fmt.Sprint(f.objects, f.broken, f.hooked, f.waved)
	for _, d := range f.declares {
		digest += d.ID.Name + string(d.JSON)
	}
	return digest
}

func (f folder) render() (units.Rendered, error) {
	if f.objects == nil {
		return units.Rendered{}, errors.New("that commit has no such unit")
	}
	var result units.Rendered
	result.Inputs = render.Inputs{Digest: f.digest()}
	if f.broken {
		return result, errors.New("bad.yaml:1: it does not parse")
	}
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		isLate := f.waved && name != "own-"+f.unit[:1]
		result.Manifests = append(result.Manifests, manifestOf(object.ID{Group: "example.com", Kind: "Widget", Name: name}, mark(isLate, `"holdfast.dev/wave":"1"`), f.objects[name]))
	}
	if f.hooked {
		result.Manifests = append(result.Manifests, manifestOf(object.ID{Group: "batch", Kind: "Job", Name: hookPrefix + f.unit}, `"holdfast.dev/hook":"pre-sync"`, ""))
	}
	result.Declarations = f.declares
	return result, nil
}

func manifestOf(id object.ID, annotations, value string) object.Manifest {
	const form = `{"apiVersion":"%s/v1","kind":%q,"metadata":{"name":%q,"annotations":{%s}},"value":%q}`
	return object.Manifest{ID: id, Position: object.Position{File: id.Name + ".yaml"}, JSON: fmt.Appendf(nil, form, id.Group, id.Kind, id.Name, annotations, value)}
}

// objectsOf returns a render's values by name, without its hooks.
func objectsOf(render *desired.Render) map[string]string {
	objects := map[string]string{}
	for _, m := range render.Manifests {
		if !strings.HasPrefix(m.ID.Name, hookPrefix) {
			objects[m.ID.Name] = valueOf(m.JSON)
		}
	}
	return objects
}

func valueOf(manifest json.RawMessage) string {
	_, value, _ := strings.Cut(string(manifest), `"value":"`)
	return strings.TrimSuffix(value, `"}`)
}
