package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/object"
)

const (
	argoHook     = "argocd.argoproj.io/hook"
	helmHook     = "helm.sh/hook"
	dependsOnKey = "config.kubernetes.io/depends-on"
)

// HookKeys are the annotations that make an object a hook. The first that is set counts.
var HookKeys = []string{object.AnnotationHook, argoHook, helmHook}

// Phase is a part of a sync. Ordinary objects belong to Sync.
type Phase int

// The phases, in order.
const (
	PreSync Phase = iota - 1
	Sync
	PostSync
	SyncFail
)

// Occasion is the kind of change that hooks run for.
type Occasion string

// The occasions. An adoption that changes nothing has None.
const (
	None    Occasion = "none"
	Install Occasion = "install"
	Upgrade Occasion = "upgrade"
)

// Order says when in a sync an object is applied.
type Order struct {
	Wave      int
	DependsOn []object.ID
	// IsHook is also set for a hook of a kind that never runs, such as a test.
	IsHook                           bool
	DeleteOnSuccess, DeleteOnFailure bool
	triggers                         []trigger
}

// trigger is a phase in which a hook runs, on one occasion or on both.
type trigger struct {
	phase    Phase
	occasion Occasion
}

// triggers is keyed by a hook's value in lower case, without hyphens.
var triggers = map[string]trigger{
	"presync": {PreSync, ""}, "sync": {Sync, ""}, "postsync": {PostSync, ""}, "syncfail": {SyncFail, ""},
	"preinstall": {PreSync, Install}, "postinstall": {PostSync, Install},
	"preupgrade": {PreSync, Upgrade}, "postupgrade": {PostSync, Upgrade},
}

// NeverRuns reports whether a hook is only for tests, rollbacks or deletions.
func (o Order) NeverRuns() bool { return o.IsHook && len(o.triggers) == 0 }

// Phases returns those in which a hook runs on an occasion, in order.
func (o Order) Phases(occasion Occasion) []Phase {
	var phases []Phase
	for _, t := range o.triggers {
		if occasion != None && (t.occasion == "" || t.occasion == occasion) {
			phases = append(phases, t.phase)
		}
	}
	slices.Sort(phases)
	return slices.Compact(phases)
}

func normal(word string) string { return strings.ToLower(strings.ReplaceAll(word, "-", "")) }

func (p *Policy) readOrder(annotations map[string]string) (err error) {
	if wave := cmp.Or(annotations[object.AnnotationWave], annotations["argocd.argoproj.io/sync-wave"], annotations["helm.sh/hook-weight"]); wave != "" {
		if p.Wave, err = strconv.Atoi(strings.TrimSpace(wave)); err != nil {
			return fmt.Errorf("its wave is %q, which is not a whole number", wave)
		}
	}
	for _, reference := range split(annotations[dependsOnKey]) {
		id, err := parseReference(reference)
		if err != nil {
			return err
		}
		p.DependsOn = append(p.DependsOn, id)
	}
	for _, word := range split(annotations["argocd.argoproj.io/hook-delete-policy"] + "," + annotations["helm.sh/hook-delete-policy"]) {
		p.DeleteOnSuccess = p.DeleteOnSuccess || normal(word) == "hooksucceeded"
		p.DeleteOnFailure = p.DeleteOnFailure || normal(word) == "hookfailed"
	}
	i := slices.IndexFunc(HookKeys, func(key string) bool { return annotations[key] != "" })
	if i < 0 || p.Apply == ApplySkip {
		return nil
	}
	p.IsHook = true
	for _, word := range split(annotations[HookKeys[i]]) {
		t, known := triggers[normal(word)]
		if HookKeys[i] == object.AnnotationHook && (!known || t.occasion != "") {
			return fmt.Errorf("%s is %q, which is none of pre-sync, sync, post-sync and sync-fail", object.AnnotationHook, word)
		}
		if known {
			p.triggers = append(p.triggers, t)
		}
	}
	return nil
}

func parseReference(reference string) (object.ID, error) {
	switch parts := strings.Split(reference, "/"); {
	case len(parts) == 3:
		return object.ID{Group: parts[0], Kind: parts[1], Name: parts[2]}, nil
	case len(parts) == 5 && parts[1] == "namespaces":
		return object.ID{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]}, nil
	default:
		return object.ID{}, fmt.Errorf("%s has %q, which is neither GROUP/KIND/NAME nor GROUP/namespaces/NAMESPACE/KIND/NAME", dependsOnKey, reference)
	}
}
