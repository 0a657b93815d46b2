// Package limits says which objects and repositories a unit may have.
package limits

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
)

// Limits say which objects a unit may have. Nil allows all.
type Limits struct {
	// Name says in messages whose they are.
	Name string `json:"name"`
	// Server and Cluster are this cluster's names among the Destinations.
	Server       string        `json:"server"`
	Cluster      string        `json:"cluster"`
	Destinations []Destination `json:"destinations"`
	// Namespaced and ClusterWide are for the kinds of that scope.
	Namespaced  Kinds `json:"namespaced"`
	ClusterWide Kinds `json:"clusterWide"`
}

// Destination has globs. One that begins with "!" denies.
type Destination struct {
	Server    string `json:"server,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Kinds lets an object through if it is among the Allowed, and not among the Denied.
type Kinds struct {
	Allowed []Kind `json:"allowed,omitempty"`
	Denied  []Kind `json:"denied,omitempty"`
}

// Kind has patterns. An empty Name stands for any.
type Kind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name,omitempty"`
}

// AnyKind matches every object.
var AnyKind = Kind{Group: "*", Kind: "*"}

// Check takes an ID that has a namespace exactly if its kind has.
func (l *Limits) Check(id object.ID) error {
	if l == nil {
		return nil
	}
	kinds := l.Namespaced
	if id.Namespace == "" {
		kinds = l.ClusterWide
	}
	isIn := func(k Kind) bool { return k.matches(id) }
	if !slices.ContainsFunc(kinds.Allowed, isIn) || slices.ContainsFunc(kinds.Denied, isIn) {
		return fmt.Errorf("%s does not permit this %s", l.Name, id.GroupKind())
	}
	if id.Namespace == "" {
		return nil
	}
	return l.CheckNamespace(id.Namespace)
}

func (k Kind) matches(id object.ID) bool {
	// A faulty pattern matches nothing.
	isGroup, _ := path.Match(k.Group, id.Group)
	isKind, _ := path.Match(k.Kind, id.Kind)
	isName, _ := path.Match(cmp.Or(k.Name, "*"), id.Name)
	return isGroup && isKind && isName
}

// CheckNamespace returns an error unless a destination has it, and none denies it.
func (l *Limits) CheckNamespace(namespace string) error {
	isPermitted, isDenied := false, false
	for _, d := range l.Destinations {
		isName, isServer, isNamespace := Permits(d.Name, l.Cluster), Permits(d.Server, l.Server), Permits(d.Namespace, namespace)
		switch {
		case (isName || isServer) && isNamespace:
			isPermitted = true
		case !isName && IsDenial(d.Name), !isServer && IsDenial(d.Server) && isNamespace, !isNamespace && IsDenial(d.Namespace) && isServer:
			isDenied = true
		}
	}
	if !isPermitted || isDenied {
		return fmt.Errorf("%s does not permit the namespace %q of this cluster", l.Name, namespace)
	}
	return nil
}

// AllowsAll reports whether no object at all is refused.
func (l *Limits) AllowsAll() bool {
	isOpen := func(k Kinds) bool { return slices.Contains(k.Allowed, AnyKind) && len(k.Denied) == 0 }
	denies := slices.ContainsFunc(l.Destinations, func(d Destination) bool { return IsDenial(d.Name) || IsDenial(d.Server) || IsDenial(d.Namespace) })
	isAnywhere := slices.ContainsFunc(l.Destinations, func(d Destination) bool {
		return d.Namespace == "*" && (Permits(d.Name, l.Cluster) || Permits(d.Server, l.Server))
	})
	return isOpen(l.Namespaced) && isOpen(l.ClusterWide) && isAnywhere && !denies
}

// PermitsSource reports whether a pattern has a repository, and none denies it.
func PermitsSource(patterns []string, url string) (isPermitted bool) {
	for _, pattern := range patterns {
		repository := strings.TrimPrefix(pattern, "!")
		permits := Permits(strings.TrimSuffix(pattern, repository)+NormalURL(repository), NormalURL(url), '/')
		if !permits && IsDenial(pattern) {
			return false
		}
		isPermitted = isPermitted || permits
	}
	return isPermitted
}

var scpForm = regexp.MustCompile(`^([^/@]+@[^/:]+):`)

// NormalURL makes the spellings of one repository compare equal.
func NormalURL(url string) string {
	url = scpForm.ReplaceAllString(strings.ToLower(strings.TrimSpace(url)), "$1/")
	return strings.TrimPrefix(strings.TrimSuffix(url, ".git"), "ssh://")
}

// IsDenial reports whether a pattern names what is not permitted.
func IsDenial(pattern string) bool { return strings.HasPrefix(pattern, "!") }

// Permits is Glob, turned round for a denial.
func Permits(pattern, text string, separators ...rune) bool {
	if denied, isDenial := strings.CutPrefix(pattern, "!"); isDenial {
		return !Glob(denied, text, separators...)
	}
	return pattern == "*" || Glob(pattern, text, separators...)
}

// CheckWatched returns an error for a namespace that is not among the watched ones. No list stands for all.
func CheckWatched(watched []string, namespace string) error {
	if len(watched) == 0 || slices.Contains(watched, namespace) {
		return nil
	}
	return fmt.Errorf("the agent manages only objects in %s (--watch-namespaces)", prose.List(watched, 5))
}
