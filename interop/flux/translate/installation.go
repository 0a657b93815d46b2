package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// lockdown is what the flags of Flux's controllers say about all its objects. The zero value is today's Flux without flags.
type lockdown struct {
	// These are the accounts of objects that name none.
	kustomizeAccount, helmAccount, setAccount string
	// instance is blank unless the operator has installed Flux.
	instance instanceSpec
	// ageSecret has the keys for a Kustomization that names none.
	ageSecret string

	// isUnknown is set if no installation has been found.
	isUnknown        bool
	noCrossNamespace bool
	noRemoteBases    bool
	lenientVars      bool
	noDigestTracking bool
	// noServerSide is set if Helm applies on the client's side unless told otherwise.
	noServerSide bool
}

// lockdownOf reads the installation in git, and that in the cluster. Where both have one, git's counts, but for a limit that only the other sets.
func lockdownOf(r declared.Request) (lockdown, error) {
	answer, err := r.Ask(declared.Question{Tool: flux.Name, Namespace: flux.Namespace})
	if err != nil {
		return lockdown{}, err
	}
	inGit, gitErr := installationIn(r.Setting)
	live, liveErr := installationIn(answer.Find)
	switch {
	case inGit == nil && answer.Failure != "":
		return lockdown{}, fmt.Errorf("the flags of Flux's controllers are not in git, and cannot be read in the cluster: %s", answer.Failure)
	case live == nil && (gitErr != nil || liveErr != nil):
		return lockdown{}, fmt.Errorf("the flags of Flux's controllers are not known: %w", cmp.Or(gitErr, liveErr))
	case inGit == nil || live == nil:
		return *cmp.Or(inGit, live, &lockdown{isUnknown: true}), nil
	}
	l := *inGit
	if l.instance.Sync == nil {
		l.instance = live.instance
	}
	l.kustomizeAccount, l.helmAccount = cmp.Or(l.kustomizeAccount, live.kustomizeAccount), cmp.Or(l.helmAccount, live.helmAccount)
	l.setAccount = cmp.Or(l.setAccount, live.setAccount)
	l.noCrossNamespace, l.noRemoteBases = l.noCrossNamespace || live.noCrossNamespace, l.noRemoteBases || live.noRemoteBases
	return l, nil
}

// controllerSpec is what is read of a controller's Deployment.
type controllerSpec struct {
	Template struct {
		Spec struct {
			Containers []struct {
				Image string     `json:"image"`
				Args  []string   `json:"args"`
				Env   []variable `json:"env,omitempty"`
			} `json:"containers"`
		} `json:"spec"`
	} `json:"template"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// accountVariable stands for the operator's flag --default-service-account.
const accountVariable = "DEFAULT_SERVICE_ACCOUNT"

// installationIn returns nil if neither a controller nor an instance is found.
func installationIn(find func(object.ID) (desired.Declaration, bool)) (*lockdown, error) {
	var instance instanceSpec
	var faults []error
	d, isFound := find(instanceID)
	if isFound {
		var err error
		if instance, err = declared.Spec[instanceSpec](d.JSON); instance.Unreadable != "" {
			err = errors.New(instance.Unreadable)
		}
		faults = append(faults, err)
	}
	flagsOf := func(name string) (flags map[string]string, version string) {
		var args []string
		if d, ok := find(Controller(name)); ok {
			spec, err := declared.Spec[controllerSpec](d.JSON)
			for _, container := range spec.Template.Spec.Containers {
				args, version = append(args, container.Args...), cmp.Or(version, imageTag.FindString(container.Image))
				if i := slices.IndexFunc(container.Env, func(v variable) bool { return v.Name == accountVariable }); i >= 0 {
					args = append(args, "--default-service-account="+container.Env[i].Value)
				}
			}
			isFound, faults = true, append(faults, err)
		}
		for _, text := range instance.patchesFor(Controller(name)) {
			args = append(args, flagInPatch.FindAllString(text, -1)...)
		}
		return parseFlags(args), strings.TrimPrefix(version, ":")
	}
	kustomize, version := flagsOf("kustomize-controller")
	helm, _ := flagsOf("helm-controller")
	operator, _ := flagsOf(flux.Operator)
	if err := cmp.Or(faults...); err != nil || !isFound {
		return nil, err
	}
	isBeforeMinor := func(minor string) bool {
		return isBefore(version, "1."+minor) || version == "" && isBefore(instance.Distribution.Version, "2."+minor)
	}
	l := &lockdown{
		kustomizeAccount: kustomize["default-service-account"],
		helmAccount:      helm["default-service-account"],
		setAccount:       operator["default-service-account"],
		instance:         instance,
		ageSecret:        kustomize["sops-age-secret"],
		noCrossNamespace: kustomize["no-cross-namespace-refs"] == "true" || helm["no-cross-namespace-refs"] == "true",
		noRemoteBases:    kustomize["no-remote-bases"] == "true",
		lenientVars:      kustomize["StrictPostBuildSubstitutions"] == "false" || kustomize["StrictPostBuildSubstitutions"] == "" && isBeforeMinor("9"),
		noDigestTracking: helm["DisableChartDigestTracking"] == "true",
		noServerSide:     helm["UseHelm3Defaults"] == "true" || isBeforeMinor("8"),
	}
	if instance.Cluster.Multitenant {
		account := cmp.Or(instance.Cluster.TenantDefaultServiceAccount, "default")
		l.kustomizeAccount, l.helmAccount, l.noCrossNamespace, l.noRemoteBases = account, account, true, true
		// The operator's flag is seldom in git. This is the account that its chart has for such clusters.
		if _, isKnown := find(Controller(flux.Operator)); !isKnown {
			l.setAccount = flux.Operator
		}
	}
	return l, nil
}

var (
	flagInPatch = regexp.MustCompile(`--[a-z-]+(=[\w.,=-]+)?`)
	imageTag    = regexp.MustCompile(`:v\d+\.\d+\.\d+`)
)

// isBefore takes a version, or a range of patch releases such as 2.7.x. It is false for any wider range.
func isBefore(version, release string) bool {
	parsed, err := semver.NewVersion(strings.TrimSuffix(version, ".x"))
	return err == nil && strings.Count(version, ".") == 2 && parsed.LessThan(semver.MustParse(release))
}

// parseFlags has each feature gate as a flag of its own.
func parseFlags(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch hasNext := i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"); {
		case !strings.HasPrefix(arg, "-"):
			continue
		case !hasValue && hasNext:
			value = args[i+1]
		case !hasValue:
			value = "true"
		}
		if flags[name] = value; name != "feature-gates" {
			continue
		}
		for gate := range strings.SplitSeq(value, ",") {
			feature, state, _ := strings.Cut(gate, "=")
			flags[feature] = strings.ToLower(state)
		}
	}
	return flags
}

// SettingsIn returns what is kept of a live object: of a controller or the instance, what lockdownOf reads, and of any other nothing.
// Those of a Flux in another namespace count as if it were in the usual one.
func SettingsIn(d desired.Declaration) []desired.Declaration {
	if isInstance(d.ID) {
		return asUsual(d)
	}
	if d.ID.Namespace = flux.Namespace; !isController(d.ID) {
		return nil
	}
	spec, _ := declared.Spec[controllerSpec](d.JSON) // The API server has checked its types.
	// Other variables may have credentials.
	containers := spec.Template.Spec.Containers
	for i := range containers {
		containers[i].Env = slices.DeleteFunc(containers[i].Env, func(v variable) bool { return v.Name != accountVariable })
	}
	return withSpec(d, spec)
}

func withSpec[T any](d desired.Declaration, spec T) []desired.Declaration {
	d.JSON, _ = json.Marshal(map[string]T{"spec": spec}) // The type always encodes.
	return []desired.Declaration{d}
}
