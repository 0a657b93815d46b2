package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	helmHook     = "helm.sh/hook"
	dependsOnKey = "config.kubernetes.io/depends-on"
)

// CRDInstall is a hook of Helm 2.
const CRDInstall = "crd-install"

// HookKeys are the annotations that make an object a hook. The first that is set counts.
var HookKeys = append([]string{object.AnnotationHook}, keys(func(v tool.Vocabulary) string { return v.HookKey })...)

var (
	waveKeys         = keys(func(v tool.Vocabulary) string { return v.WaveKey })
	hookDeletionKeys = keys(func(v tool.Vocabulary) string { return v.HookDeletionKey })
)

// Phase is a part of a sync. Ordinary objects belong to Sync.
type Phase int

// The phases, in order.
const (
	PreSync Phase = iota - 1
	Sync
	PostSync
	SyncFail
	PreDelete
	PostDelete
)

// HookEvent is the kind of change that hooks run for.
type HookEvent string

// The events. An adoption that changes nothing has None.
const (
	None    HookEvent = "none"
	Install HookEvent = "install"
	Upgrade HookEvent = "upgrade"
	// Removal is that of a whole unit.
	Removal HookEvent = "removal"
)

// Order says when in a sync an object is applied.
type Order struct {
	Wave int
	// IsWeight is set if the wave is only Helm's weight of a hook.
	IsWeight  bool
	DependsOn []object.ID
	// IsHook is also set for a hook of a kind that never runs, such as a test.
	IsHook bool
	// IsHelms is set for a hook in Helm's words.
	IsHelms                                           bool
	DeleteBeforeRun, DeleteOnSuccess, DeleteOnFailure bool
	triggers                                          []trigger
}

// trigger is a phase in which a hook runs, on one event or on both an install and an upgrade.
type trigger struct {
	phase Phase
	event HookEvent
}

// triggers is keyed by a hook's value in lower case, without hyphens.
var triggers = map[string]trigger{
	"presync": {PreSync, ""}, "sync": {Sync, ""}, "postsync": {PostSync, ""}, "syncfail": {SyncFail, ""},
	"preinstall": {PreSync, Install}, "postinstall": {PostSync, Install},
	"preupgrade": {PreSync, Upgrade}, "postupgrade": {PostSync, Upgrade},
	"predelete": {PreDelete, Removal}, "postdelete": {PostDelete, Removal},
}

// NeverRuns reports whether a hook is only for tests or rollbacks.
func (o Order) NeverRuns() bool { return o.IsHook && len(o.triggers) == 0 }

// Phases returns those in which a hook runs on an event, in order.
func (o Order) Phases(event HookEvent) []Phase {
	var phases []Phase
	for _, t := range o.triggers {
		isForChange := t.event == "" && (event == Install || event == Upgrade)
		if isForChange || t.event == event {
			phases = append(phases, t.phase)
		}
	}
	slices.Sort(phases)
	return slices.Compact(phases)
}

func normal(word string) string { return strings.ToLower(strings.ReplaceAll(word, "-", "")) }

func (p *Policy) readOrder(annotations map[string]string) error {
	if err := p.readWave(annotations); err != nil {
		return err
	}
	for _, reference := range split(annotations[dependsOnKey]) {
		id, err := parseReference(reference)
		if err != nil {
			return err
		}
		p.DependsOn = append(p.DependsOn, id)
	}
	return p.readHook(annotations)
}

func (p *Policy) readWave(annotations map[string]string) (err error) {
	wave := annotations[object.AnnotationWave]
	for _, key := range waveKeys {
		wave = cmp.Or(wave, annotations[key])
	}
	if wave == "" {
		p.Wave, _ = strconv.Atoi(strings.TrimSpace(annotations["helm.sh/hook-weight"])) // For Helm, what is no number is 0.
		p.IsWeight = p.Wave != 0
		return nil
	}
	if p.Wave, err = strconv.Atoi(strings.TrimSpace(wave)); err != nil {
		return fmt.Errorf("its wave is %q, which is not a whole number", wave)
	}
	return nil
}

func (p *Policy) readHook(annotations map[string]string) error {
	var deletions []string
	for _, key := range hookDeletionKeys {
		deletions = append(deletions, split(normal(annotations[key]))...)
	}
	p.DeleteOnSuccess, p.DeleteOnFailure = slices.Contains(deletions, "hooksucceeded"), slices.Contains(deletions, "hookfailed")
	i := slices.IndexFunc(HookKeys, func(key string) bool { return annotations[key] != "" })
	if i < 0 || p.Apply == ApplySkip {
		return nil
	}
	key, words := HookKeys[i], split(annotations[HookKeys[i]])
	// Helm 2 applied such an object before the rest, as every CRD is here.
	if key == helmHook && slices.Contains(words, CRDInstall) {
		return nil
	}
	p.IsHook, p.IsHelms = true, key == helmHook
	p.DeleteBeforeRun = len(deletions) == 0 || slices.Contains(deletions, "beforehookcreation")
	for _, word := range words {
		t, known := triggers[normal(word)]
		if key == object.AnnotationHook && (!known || t.event == Install || t.event == Upgrade) {
			return fmt.Errorf("%s is %q, which is none of pre-sync, sync, post-sync, sync-fail, pre-delete and post-delete", object.AnnotationHook, word)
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
