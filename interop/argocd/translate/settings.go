package translate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/interop/argocd/plugin"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
)

// These ConfigMaps have Argo CD's own settings.
const (
	mainSettings  = "argocd-cm"
	parameters    = "argocd-cmd-params-cm"
	notifications = "argocd-notifications-cm"
)

const (
	customizations = "resource.customizations"
	buildOptions   = "kustomize.buildOptions"

	impersonation   = "application.sync.impersonation."
	setsPolicy      = "applicationsetcontroller.policy"
	setsRollOut     = "applicationsetcontroller.enable.progressive.syncs"
	setsMayOverride = "applicationsetcontroller.enable.policy.override"
)

// readKeys begin the keys that bear on what is applied. No other is kept, since those may have credentials that the agent has no use for.
var readKeys = []string{customizations, buildOptions, "resource.exclusions", "resource.inclusions", "globalProjects",
	"application.resourceTrackingMethod", "application.instanceLabelKey", "application.namespaces", impersonation, setsPolicy, setsMayOverride, setsRollOut,
	servicePrefix, subscriptionsKey, defaultTriggersKey}

// IsSetting reports whether an object of the installation may have settings. Any ConfigMap may have a plugin.
func IsSetting(id object.ID) bool { return id.Group == "" && id.Kind == "ConfigMap" }

// hasSettings finds the ConfigMaps that Argo CD reads though they lack its label.
func hasSettings(m object.Manifest) bool {
	return IsSetting(m.ID) && (m.ID.Name == parameters || m.ID.Name == notifications || bytes.Contains(m.JSON, []byte(plugin.Kind)))
}

// hasOwnSettings is false for an argocd-cm without the label by which Argo CD finds it.
func hasOwnSettings(d desired.Declaration) bool {
	return d.ID.Name == parameters || d.ID.Name == notifications || d.ID.Name == mainSettings && argocd.Tool.Owns(d.ID, manifest.Parse(d.JSON))
}

type configMap struct {
	Data map[string]string `json:"data"`
	// Plugins is no field of a ConfigMap's. It has what is kept of the keys that have a plugin's file.
	Plugins map[string]plugin.Description `json:"plugins,omitempty"`
}

// readConfigMap returns the zero value for any other object.
func readConfigMap(d desired.Declaration) (c configMap) {
	if !IsSetting(d.ID) || json.Unmarshal(d.JSON, &c) != nil {
		return configMap{}
	}
	for key, text := range c.Data {
		if file, err := plugin.Parse([]byte(text)); err == nil {
			if c.Plugins == nil {
				c.Plugins = map[string]plugin.Description{}
			}
			c.Plugins[key] = file.Describe()
		}
	}
	return c
}

// SettingsIn returns what is kept of a project, of Argo CD's own ConfigMaps, and of one with plugins. Of any other object that is nothing.
func SettingsIn(d desired.Declaration) []desired.Declaration {
	if d.ID.GroupKind() == AppProject {
		return []desired.Declaration{slimmed(d)}
	}
	kept, isOwn := readConfigMap(d), IsSetting(d.ID) && hasOwnSettings(d)
	maps.DeleteFunc(kept.Data, func(key, _ string) bool {
		isRead := slices.ContainsFunc(readKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		return !isOwn || !isRead || strings.HasPrefix(key, customizations+".actions.")
	})
	if len(kept.Plugins) == 0 && !isOwn {
		return nil
	}
	d.JSON, _ = json.Marshal(kept) // The type always encodes.
	return []desired.Declaration{d}
}

// installation is Argo CD as its settings describe it.
type installation struct {
	namespace string
	// isKnown is set if its argocd-cm has been found. Otherwise only the objects themselves say where it runs, and what it may do.
	isKnown bool
	// settings has the keys of both ConfigMaps.
	settings map[string]string
	live     declared.Answer
	// configMaps are those in git, and the others that the cluster has had.
	configMaps []desired.Declaration
}

// findInstallation looks where the Application above runs. For the first one, that is the usual namespace if the
// installation there watches it, since the people of a watched namespace could put settings of their own beside it.
func (t *translation) findInstallation() (installation, error) {
	if above := t.above().Namespace; above != "" {
		return t.installationIn(above)
	}
	usual, unknown := t.installationIn(argocd.Namespace)
	if usual.watches(t.ID.Namespace) || errors.Is(unknown, declared.ErrUnanswered) {
		return usual, unknown
	}
	beside, err := t.installationIn(t.ID.Namespace)
	if err == nil && !beside.isKnown && (unknown != nil || usual.isKnown) {
		return usual, unknown
	}
	return beside, err
}

// installationIn takes each ConfigMap from git, else from the cluster.
func (t *translation) installationIn(namespace string) (in installation, err error) {
	in = installation{namespace: namespace, settings: map[string]string{}}
	if in.live, err = t.Ask(declared.Question{Tool: argocd.Name, Namespace: namespace}); err != nil {
		return in, err
	}
	in.configMaps = declared.Overlay(in.live.Objects, t.Settings(object.ID{Kind: "ConfigMap", Namespace: namespace}))
	for _, d := range in.configMaps {
		var c configMap
		if name := d.ID.Name; IsSetting(d.ID) && (name == mainSettings || name == parameters) && json.Unmarshal(d.JSON, &c) == nil {
			maps.Copy(in.settings, c.Data)
			in.isKnown = in.isKnown || name == mainSettings
		}
	}
	if !in.isKnown && in.live.Failure != "" {
		return in, fmt.Errorf("%s is not in git, and cannot be read in the cluster: %s", mainSettings, in.live.Failure)
	}
	return in, nil
}

// decodeSetting reads a key whose text is YAML. Its error quotes nothing of it.
func decodeSetting[T any](key, text string) (value T, err error) {
	if invalid := yaml.Unmarshal([]byte(text), &value); invalid != nil {
		return value, fmt.Errorf("the key %s of %s is not what Argo CD takes", key, mainSettings)
	}
	return value, nil
}

// watches reports whether it runs the Applications in a namespace.
func (in installation) watches(namespace string) bool {
	patterns := strings.Split(in.settings["application.namespaces"], ",")
	return namespace == in.namespace || slices.ContainsFunc(patterns, func(pattern string) bool { return matchesNamespace(strings.TrimSpace(pattern), namespace) })
}

// needsAccounts reports whether it refuses to sync an Application whose project has no account for it.
func (in installation) needsAccounts() bool {
	return in.settings[impersonation+"enabled"] == "true" && in.settings[impersonation+"enforced"] != "false"
}

// policyOfSet takes a set's own applicationsSync. Once the controller has a policy, that counts unless it allows others.
func (in installation) policyOfSet(own string) string {
	controllers := in.settings[setsPolicy]
	if mayOverride := cmp.Or(in.settings[setsMayOverride], strconv.FormatBool(controllers == "")); own != "" && strings.EqualFold(mayOverride, "true") {
		return own
	}
	return cmp.Or(controllers, "sync")
}

type customization struct {
	Health      string `json:"health.lua"`
	Differences string `json:"ignoreDifferences"`
}

// customizations are by GROUP/KIND, from the one old key and from those that have a kind in their name.
func (in installation) customizations() (map[string]customization, error) {
	all, err := decodeSetting[map[string]customization](customizations, in.settings[customizations])
	if all == nil {
		all = map[string]customization{}
	}
	for key, text := range in.settings {
		what, kind, _ := strings.Cut(strings.TrimPrefix(key, customizations+"."), ".")
		if kind = strings.Replace(kind, "_", "/", 1); kind == "all" {
			kind = "*/*"
		}
		c := all[kind]
		switch what {
		case "health":
			c.Health = text
		case "ignoreDifferences":
			c.Differences = text
		default:
			continue
		}
		all[kind] = c
	}
	return all, err
}

// judgesApplications reports whether an Application has a health. Without one, a wave of Applications is done once they exist.
func (in installation) judgesApplications() bool {
	all, _ := in.customizations() // differences reports a fault.
	return all[argocd.Group+"/Application"].Health != "" || all[argocd.Group+"/*"].Health != ""
}

// maxScriptsSize bounds the scripts, of which each Application has a copy.
const maxScriptsSize = 256 << 10

// scripts leaves out that for Applications, which are units here. The more precise of two wins, as in Argo CD.
func (in installation) scripts() (all []health.Script, err error) {
	byKind, _ := in.customizations() // differences reports a fault.
	size := 0
	for _, name := range slices.Sorted(maps.Keys(byKind)) {
		script := health.Script{Kind: name, Lua: byKind[name].Health}
		if group, kind, hasGroup := strings.Cut(name, "/"); hasGroup {
			script.Group, script.Kind = group, kind
		}
		if script.Lua != "" && name != argocd.Group+"/Application" {
			all, size = append(all, script), size+len(script.Lua)
		}
	}
	if size > maxScriptsSize {
		return nil, fmt.Errorf("the health scripts of %s have more than the limit of %d KiB", mainSettings, maxScriptsSize>>10)
	}
	return all, nil
}

// differences are those that it ignores in every Application.
func (in installation) differences() (all []difference, err error) {
	byKind, err := in.customizations()
	for _, name := range slices.Sorted(maps.Keys(byKind)) {
		if byKind[name].Differences == "" {
			continue
		}
		d, invalid := decodeSetting[difference](customizations+" for "+name, byKind[name].Differences)
		if group, kind, hasGroup := strings.Cut(name, "/"); hasGroup {
			d.Group, d.Kind = group, kind
		} else {
			d.Kind = name
		}
		all, err = append(all, d), cmp.Or(err, invalid)
	}
	return all, err
}

// globalProject lends its limits to the projects that it selects.
type globalProject struct {
	Name     string               `json:"projectName"`
	Selector metav1.LabelSelector `json:"labelSelector"`
}

// takeSettings gives an Application what the installation says of every render.
func (t *translation) takeSettings(app *application.Application) error {
	in, r := t.installation, &t.unit.Derived.Render
	if in.isKnown {
		var options string
		for key, text := range in.settings {
			if strings.HasPrefix(key, buildOptions) {
				options += text + " "
			}
		}
		r.NoInflation, r.OwnFilesOnly = !strings.Contains(options, "--enable-helm"), !strings.Contains(options, "LoadRestrictionsNone")
	}
	if strings.HasSuffix(in.settings["application.resourceTrackingMethod"], "label") {
		app.TrackingLabel = cmp.Or(in.settings["application.instanceLabelKey"], "app.kubernetes.io/instance")
	}
	t.takePlugins(app)
	var excludedErr, includedErr, scriptsErr error
	t.unit.Derived.HealthScripts, scriptsErr = in.scripts()
	_, server := application.NamesOf(t.Home.Cluster)
	app.Excluded, excludedErr = filtersFor(server, "resource.exclusions", in.settings)
	app.Included, includedErr = filtersFor(server, "resource.inclusions", in.settings)
	return cmp.Or(excludedErr, includedErr, scriptsErr)
}

func filtersFor(server, key string, settings map[string]string) ([]application.Filter, error) {
	all, err := decodeSetting[[]application.Filter](key, settings[key])
	return slices.DeleteFunc(all, func(f application.Filter) bool { return !f.IsFor(server) }), err
}
