// Package tool has the form in which another GitOps tool describes itself to the rest of Holdfast.
package tool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object"
)

// Tool is one that Holdfast takes over from, and leaves able to take everything back.
type Tool struct {
	// Name is the tool's in the setting read, and Title in a sentence.
	Name, Title string
	// Managers are the field managers with which the tool applies.
	Managers []string
	// Marks are JSON pointers to the labels and annotations by which the tool finds its objects.
	Marks []string
	// Owns reports whether an object is for the tool to read, or a part of its installation.
	Owns func(object.ID, metav1.Object) bool
	// OrdinaryGroup is the API group of those that go on working beside the agent, and so are pruned like any other.
	OrdinaryGroup string
	// Word is in the text of every such object, which spares most manifests a parse.
	Word string
	// Metrics begin the names of its own.
	Metrics []string
	// Installers are the kinds, as Kind.group, whose deletion makes the tool uninstall things.
	Installers []string
	// ScansFolders is set if the tool takes all YAML files of a folder for one kustomization, and heeds
	// .sourceignore. A listed unit that reads the tool then does too, and creates Namespace when an object needs it.
	ScansFolders bool
	Namespace    string
	Vocabulary
}

// Vocabulary is the labels and annotations that a tool reads on the objects that it
// deploys. All keys and words are in lower case.
type Vocabulary struct {
	// Prefixes begin the keys. A key with such a prefix that is not known is reported.
	Prefixes []string
	// Meanings has, by key and word, the requests that Holdfast honours.
	Meanings map[string]map[string]Meaning
	// Phrases are requests that take several words of one key.
	Phrases []Phrase
	// Harmless has, by key, the words that order hooks or ask for what Holdfast does anyway.
	Harmless map[string][]string
	// Data are the keys whose value is no request, such as the marks that the tool leaves.
	Data []string
	// These name the annotations that order a sync, where the tool has them.
	HookKey, HookDeletionKey, WaveKey string
	// Pause is the request with which a live object is left alone for good.
	Pause Request
	// NoDecryption is the request with which an object stays encrypted.
	NoDecryption Request
}

// Request is a key with one word.
type Request struct{ Key, Word string }

// Phrase has its meaning when the key has all of the words.
type Phrase struct {
	Key     string
	Words   []string
	Meaning Meaning
}

// Meaning is a request in Holdfast's terms.
type Meaning int

// The meanings. The two "WithUnit" count only when the object's whole unit is removed.
const (
	PruneNever Meaning = iota
	PruneConfirm
	KeepWithUnit
	ConfirmWithUnit
	ApplyMerge
	ApplyOnce
	ApplySkip
	Recreate
	DriftUntilChange
	NoSubstitution
)
