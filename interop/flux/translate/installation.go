package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

// lockdown is what the flags of Flux's controllers, where git has them, say about all its objects.
type lockdown struct {
	// These are the accounts of objects that name none.
	kustomizeAccount, helmAccount string
	// ageSecret has the keys for a Kustomization that names none.
	ageSecret string

	noCrossNamespace bool
	noRemoteBases    bool
	strictVars       bool
	noDigestTracking bool
}

// instanceSpec is that of the operator's FluxInstance, which its chart has among its values.
type instanceSpec struct {
	Cluster struct {
		Multitenant                 bool   `json:"multitenant"`
		TenantDefaultServiceAccount string `json:"tenantDefaultServiceAccount"`
	} `json:"cluster"`
	Kustomize patches `json:"kustomize"`
}

// patchesFor returns the texts of the patches that the operator applies to one of its objects.
func (spec instanceSpec) patchesFor(id object.ID) (texts []string) {
	for _, p := range spec.Kustomize.Patches {
		if p.Target != nil && (ignore.Selector{Kind: p.Target.Kind, Name: p.Target.Name}).Selects(id, &unstructured.Unstructured{}) {
			texts = append(texts, p.Patch)
		}
	}
	return texts
}

// instanceIn returns the zero value for a declaration that is no instance. The operator would refuse a faulty one.
func instanceIn(d desired.Declaration) instanceSpec {
	if d.ID.Kind == "FluxInstance" {
		spec, _ := declared.Spec[instanceSpec](d.JSON)
		return spec
	}
	spec, _ := declared.Spec[struct {
		Values struct{ Instance instanceSpec }
	}](d.JSON)
	return spec.Values.Instance
}

var changesRender = regexp.MustCompile(`postBuild|decryption|/spec/(patches|path|targetNamespace|components|images)`)

// CheckRoot refuses a listed unit's declarations if an instance among them changes how its folder is rendered.
func CheckRoot(all []desired.Declaration) error {
	for _, d := range all {
		if slices.ContainsFunc(instanceIn(d).patchesFor(Root), changesRender.MatchString) {
			return files.Errorf(d.At, "%s patches %s, which git does not have; commit that to this folder as it is in the cluster", d.ID, Root)
		}
	}
	return nil
}

func lockdownOf(r declared.Request) lockdown {
	kustomize, helm := flagsOf(r, "kustomize-controller"), flagsOf(r, "helm-controller")
	l := lockdown{
		kustomizeAccount: kustomize["default-service-account"],
		helmAccount:      helm["default-service-account"],
		ageSecret:        kustomize["sops-age-secret"],
		noCrossNamespace: kustomize["no-cross-namespace-refs"] == "true",
		noRemoteBases:    kustomize["no-remote-bases"] == "true",
		strictVars:       strings.Contains(kustomize["feature-gates"], "StrictPostBuildSubstitutions=true"),
		noDigestTracking: strings.Contains(helm["feature-gates"], "DisableChartDigestTracking=true"),
	}
	if cluster := instanceOf(r).Cluster; cluster.Multitenant {
		account := cmp.Or(cluster.TenantDefaultServiceAccount, "default")
		l.kustomizeAccount, l.helmAccount, l.noCrossNamespace, l.noRemoteBases = account, account, true, true
	}
	return l
}

func instanceOf(r declared.Request) instanceSpec {
	d, found := r.Find(object.ID{Group: operatorGroup, Kind: "FluxInstance", Namespace: flux.Namespace, Name: flux.Name})
	if !found {
		d, _ = r.Find(object.ID{Group: HelmRelease.Group, Kind: HelmRelease.Kind, Namespace: flux.Namespace, Name: "flux-instance"})
	}
	return instanceIn(d)
}

var flagInPatch = regexp.MustCompile(`--[a-z-]+(=[\w.,=-]+)?`)

func flagsOf(r declared.Request, controller string) map[string]string {
	d, _ := r.Find(Controller(controller))
	spec, _ := declared.Spec[appsv1.DeploymentSpec](d.JSON) // Without one there are no flags.
	var args []string
	for _, container := range spec.Template.Spec.Containers {
		args = append(args, container.Args...)
	}
	for _, text := range instanceOf(r).patchesFor(Controller(controller)) {
		args = append(args, flagInPatch.FindAllString(text, -1)...)
	}
	flags := map[string]string{}
	for _, arg := range args {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !hasValue:
			flags[name] = "true"
		case name == "feature-gates":
			flags[name] += "," + value
		default:
			flags[name] = value
		}
	}
	return flags
}

// Controller returns the Deployment of one of Flux's controllers.
func Controller(name string) object.ID {
	return object.ID{Group: "apps", Kind: "Deployment", Namespace: flux.Namespace, Name: name}
}

// ControllerOf returns that of the controller that reconciles a kind.
func ControllerOf(id object.ID) object.ID {
	if id.GroupKind() == HelmRelease {
		return Controller("helm-controller")
	}
	return Controller("kustomize-controller")
}

// alternatives say what to use in place of the kinds that do nothing here.
var alternatives = map[string]string{
	"Alert":                    "use notifications in holdfast.yaml",
	"Provider":                 "use notifications in holdfast.yaml",
	"Receiver":                 "use the agent's --webhook-listen",
	"ImageRepository":          imageAlternative,
	"ImagePolicy":              imageAlternative,
	"ImageUpdateAutomation":    imageAlternative,
	"Bucket":                   "push its files as an OCI artifact, and use an OCIRepository",
	"ResourceSetInputProvider": "commit what it provides, and give a unit a glob as its path",
}

const imageAlternative = "let Renovate commit new tags, or leave Flux's two image controllers and its source-controller running"

// Take returns what a unit keeps of one of Flux's objects, and a notice if it has no effect.
func Take(d desired.Declaration) (kept []desired.Declaration, notice string) {
	if alternative, isInert := alternatives[d.ID.Kind]; isInert && flux.IsGroup(d.ID.Group) {
		notice = fmt.Sprintf("%s: %s is not applied, and does nothing here; %s", d.At, d.ID, alternative)
	}
	isRead := DeclaresUnit(d.ID) || d.ID.Group == sourceGroup || d.ID.Kind == "FluxInstance" || isController(d.ID)
	if d.ID.Kind == artifactGenerator {
		kept = artifactsOf(d)
	}
	// Of the rest only the name is wanted, to tell it from what git has lost.
	if !isRead {
		d.JSON, d.Secrets = json.RawMessage("{}"), nil
	}
	return slices.Insert(kept, 0, d), notice
}

func isController(id object.ID) bool {
	return id == Controller(id.Name) && slices.Contains(flux.Controllers, id.Name)
}
