package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
	mainSettings = "argocd-cm"
	parameters   = "argocd-cmd-params-cm"
)

const (
	customizations = "resource.customizations"
	buildOptions   = "kustomize.buildOptions"
	pluginKind     = "ConfigManagementPlugin"

	impersonation   = "application.sync.impersonation."
	setsPolicy      = "applicationsetcontroller.policy"
	setsMayOverride = "applicationsetcontroller.enable.policy.override"
)

// readKeys begin the keys that bear on what is applied. No other is kept, since those may have credentials.
var readKeys = []string{customizations, buildOptions, "resource.exclusions", "resource.inclusions", "globalProjects",
	"application.resourceTrackingMethod", "application.instanceLabelKey", "application.namespaces", impersonation, setsPolicy, setsMayOverride}

// IsSetting reports whether an object of the installation may have settings. Any ConfigMap may have a plugin.
func IsSetting(id object.ID) bool { return id.Group == "" && id.Kind == "ConfigMap" }

// hasOwnSettings is false for an argocd-cm without the label by which Argo CD finds it.
func hasOwnSettings(d desired.Declaration) bool {
	return d.ID.Name == parameters || d.ID.Name == mainSettings && argocd.Tool.Owns(d.ID, manifest.Parse(d.JSON))
}

type configMap struct {
	Data map[string]string `json:"data"`
}

// SettingsIn returns what is kept of a project, of Argo CD's own ConfigMaps, and of one with plugins. Of any other object that is nothing.
func SettingsIn(d desired.Declaration) []desired.Declaration {
	if d.ID.GroupKind() == AppProject {
		return []desired.Declaration{slimmed(d)}
	}
	var kept configMap
	if !IsSetting(d.ID) || json.Unmarshal(d.JSON, &kept) != nil {
		return nil
	}
	isOwn := hasOwnSettings(d)
	for key, value := range kept.Data {
		isRead := isOwn && slices.ContainsFunc(readKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		switch plugin, isPlugin := pluginIn(value); {
		case isPlugin:
			encoded, _ := json.Marshal(plugin) // The type always encodes.
			kept.Data[key] = string(encoded)
		case !isRead:
			delete(kept.Data, key)
		case strings.HasPrefix(key, customizations+".") && !strings.HasPrefix(key, customizations+".ignoreDifferences."):
			kept.Data[key] = "" // It is a script, of which only the name counts.
		}
	}
	if len(kept.Data) == 0 && !isOwn {
		return nil
	}
	d.JSON, _ = json.Marshal(kept) // The type always encodes.
	return []desired.Declaration{d}
}

// pluginFile is what is read of a plugin.yaml.
type pluginFile struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Discover struct {
			FileName string `json:"fileName,omitempty"`
			Find     struct {
				Glob    string   `json:"glob,omitempty"`
				Command []string `json:"command,omitempty"`
			} `json:"find"`
		} `json:"discover"`
	} `json:"spec"`
}

func pluginIn(text string) (plugin pluginFile, isPlugin bool) {
	isPlugin = strings.Contains(text, pluginKind) && yaml.Unmarshal([]byte(text), &plugin) == nil && plugin.Kind == pluginKind
	return plugin, isPlugin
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
			c.Health = key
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
	app.Plugins = in.plugins()
	var excludedErr, includedErr error
	_, server := application.NamesOf(t.Home.Cluster)
	app.Excluded, excludedErr = filtersFor(server, "resource.exclusions", in.settings)
	app.Included, includedErr = filtersFor(server, "resource.inclusions", in.settings)
	return cmp.Or(excludedErr, includedErr)
}

func filtersFor(server, key string, settings map[string]string) ([]application.Filter, error) {
	all, err := decodeSetting[[]application.Filter](key, settings[key])
	return slices.DeleteFunc(all, func(f application.Filter) bool { return !f.IsFor(server) }), err
}

// plugins are those that claim folders by themselves.
func (in installation) plugins() (all []application.Plugin) {
	for _, d := range in.configMaps {
		var c configMap
		_ = json.Unmarshal(d.JSON, &c) // A project has no data.
		for _, key := range slices.Sorted(maps.Keys(c.Data)) {
			file, isPlugin := pluginIn(c.Data[key])
			rule := file.Spec.Discover
			plugin := application.Plugin{Name: file.Metadata.Name, Glob: cmp.Or(rule.FileName, rule.Find.Glob), Command: strings.Join(rule.Find.Command, " ")}
			if isPlugin && plugin.Glob+plugin.Command != "" {
				all = append(all, plugin)
			}
		}
	}
	return all
}
