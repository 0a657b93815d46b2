package lint

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/references"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

// makerAnnotation has an operator make Secrets for an ordinary object: a certificate, or copies in other namespaces.
var makerAnnotation = regexp.MustCompile(`"(cert-manager\.io/(cluster-)?issuer|kubernetes\.io/tls-acme|reflector\.v1\.k8s\.emberstack\.com/[a-z-]+|replicator\.v1\.mittwald\.de/replicate-to[a-z-]*)":`)

// secretFlag tells a program the name of a Secret, which it then mostly makes by itself.
var secretFlag = regexp.MustCompile(`"--?[\w-]*secret[\w-]*(?:=|",")([a-z0-9.-]+)"`)

// supply is all that a cluster's units declare. What is missing from it gets only a notice, since people also make such objects by hand.
type supply struct {
	declared sets.Set[object.ID]
	// makers are the objects for which an operator may make others.
	makers []object.Manifest
	// named has what has had its one notice, or needs none.
	named sets.Set[object.ID]
}

func newSupply(units []*explore.Unit, items []item) supply {
	s := supply{declared: sets.New[object.ID](), named: sets.New[object.ID]()}
	for _, i := range items {
		s.declared.Insert(i.id(), object.ID{Group: i.ID.Group, Kind: i.ID.Kind, Name: i.ID.Name})
		isOperators := kinds.IsCustom(i.ID) && !references.AnyCanRefer(slices.Values([]schema.GroupKind{i.ID.GroupKind()}))
		if kinds.IsWorkload(i.ID) {
			for _, flag := range secretFlag.FindAllSubmatch(i.JSON, -1) {
				s.named.Insert(object.ID{Kind: kinds.Secret.Kind, Namespace: i.id().Namespace, Name: string(flag[1])})
			}
		}
		if isOperators || makerAnnotation.Match(i.JSON) {
			s.makers = append(s.makers, i.Manifest)
		}
	}
	for _, u := range units {
		if u.CreateNamespace {
			s.declared.Insert(namespaceID(u.Namespace), namespaceID(u.TargetNamespace))
		}
		// A tool's declarations stand in a namespace that it has been installed with.
		s.declared.Insert(namespaceID(u.Origin.ID.Namespace))
	}
	return s
}

func namespaceID(name string) object.ID { return object.ID{Kind: kinds.Namespace.Kind, Name: name} }

func (s supply) check(i item) (flaws []flaw) {
	id := i.id()
	if kinds.IsSurelyNamespaced(id) && !isSystemNamespace(id.Namespace) && s.lacks(namespaceID(id.Namespace)) {
		flaws = append(flaws, flaw{Notice, "metadata.namespace", fmt.Sprintf("no unit declares or creates its namespace %s%s", id.Namespace, s.nearest(namespaceID(id.Namespace)))})
	}
	for _, needed := range references.Of(id, i.JSON) {
		if !references.IsBuiltIn(needed) && s.lacks(needed) && !s.mayBeMade(needed) {
			flaws = append(flaws, flaw{Notice, references.FieldOf(i.JSON, needed), fmt.Sprintf("it needs %s, which no unit declares%s", needed, s.nearest(needed))})
		}
	}
	return flaws
}

func isSystemNamespace(name string) bool {
	return name == "" || name == "default" || name == config.AgentNamespace || strings.HasPrefix(name, "kube-")
}

// lacks is true once for each object.
func (s supply) lacks(id object.ID) bool {
	if s.declared.Has(id) || s.named.Has(id) || strings.Contains(id.Name, "${") || strings.Contains(id.Name, sops.Placeholder) {
		return false
	}
	s.named.Insert(id)
	return true
}

func (s supply) nearest(to object.ID) string {
	var names []string
	for id := range s.declared {
		if id.GroupKind() == to.GroupKind() && id.Namespace == to.Namespace && id.Name != "" {
			names = append(names, id.Name)
		}
	}
	if slices.Sort(names); prose.Meant(to.Name, names) == "" {
		return ""
	}
	return prose.Hint(to.Name, names)
}

// mayBeMade allows for operators, which make the Secret that a Certificate or an ExternalSecret names.
func (s supply) mayBeMade(needed object.ID) bool {
	return slices.ContainsFunc(s.makers, func(m object.Manifest) bool {
		return bytes.Contains(m.JSON, []byte(`"`+needed.Name+`"`)) || strings.HasPrefix(needed.Name, m.ID.Name+"-")
	})
}
