package render

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/holdfast-gitops/holdfast/render/helm/release"
)

// ErrAbsent is wrapped by the error of a render that needs a ConfigMap or Secret
// which does not exist, or not yet.
var ErrAbsent = errors.New("does not exist")

// ErrNoDecryption is wrapped by the error for an encrypted file in a unit that has no keys.
var ErrNoDecryption = errors.New("sops encrypted it, and the unit has no decryption in holdfast.yaml or its declaration")

// Environment is all that a render may ask for beyond its tree. With the zero
// value it fetches nothing and has no cluster.
type Environment struct {
	Fetcher  Fetcher
	Cluster  Cluster
	Sidecars Sidecars
	// Tenant names the account or the project whose limits the render has. It is empty for the platform.
	Tenant string
	// NeedsPins is set for a source that must be signed. A signature covers only the remotes that are named by their content.
	NeedsPins bool
	// Offline counts only without a Cluster.
	Offline Offline
	// Memo, if set, makes the unit's next render quicker.
	Memo *Memo
	// Skims is for finding the declaration that stands for a unit's own folder. Placeholders stand for what cannot
	// be decrypted, and a plain folder's subfolders are left out.
	Skims bool
	// DefaultKeys are for a unit without decryption, and with EvaluatesJsonnet the programs right in a plain folder are run.
	// They are no settings, so that a unit gets them with its next render.
	DefaultKeys      *Decryption
	EvaluatesJsonnet bool
	// IsLenient leaves a variable without a value blank, whatever the unit says.
	IsLenient bool
	// History makes the unit's chart a release with revisions.
	History release.History
}

// Offline stands in for a cluster.
type Offline struct {
	// KubeVersion replaces Helm's default, and APIVersions add to Helm's.
	KubeVersion string
	APIVersions []string
	// Vars stand for those that a unit takes from the cluster, and win over its own.
	Vars map[string]string
	// Data stands for the ConfigMaps and Secrets that it has. Optional is not set in its keys.
	Data map[Data]map[string][]byte
	// OwnKeys decrypts with the keys that the sops program would find.
	OwnKeys bool
	// Placeholders stand for encrypted values that no key opens.
	Placeholders bool
	// Steady gives charts fixed values in place of random ones, so that two renders compare.
	Steady bool
	// KeepGoing reports every faulty file of a plain folder, as joined errors.
	KeepGoing bool
	// FindsSlips also looks for values and images that are given in vain.
	FindsSlips bool
}

// Remote is something outside the repository.
type Remote struct {
	// Kind is git, file or chart.
	Kind string `json:"kind"`
	URL  string `json:"url"`
	// Chart is the chart's name, if URL is that of a chart repository.
	Chart string `json:"chart,omitempty"`
	// Ref is a git ref, or a chart's version or range.
	Ref string `json:"ref,omitempty"`
}

// Fetched is a Remote as it is now. The tree of a file or a packaged chart has that one file.
type Fetched struct {
	Tree Tree
	// Revision is a commit or a digest, and Version a chart's.
	Revision, Version string
}

// Fetcher fetches remotes. It may answer from a cache.
type Fetcher interface {
	Fetch(context.Context, Remote) (Fetched, error)
}

// Cluster reads from a cluster on a render's behalf.
type Cluster interface {
	// Data returns the content of one of the agent's ConfigMaps or Secrets.
	Data(ctx context.Context, kind, name string) (data map[string][]byte, found bool, err error)
	Capabilities(context.Context) (Capabilities, error)
	// Lookup returns an object, or a list if name is empty, or nil if there is none.
	Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (json.RawMessage, error)
}

// Capabilities is what a cluster serves.
type Capabilities struct {
	KubeVersion string
	// APIVersions has each "group/version" and each "group/version/Kind".
	APIVersions []string
	// Down has each "group/version" that exists and did not list its kinds.
	Down []string
}

// LeftOutOffline ends the notice for values or data that only a cluster has.
const LeftOutOffline = "left out here"

// IsAboutStandIn reports whether a notice only says what a render without a cluster and keys has to do without.
func IsAboutStandIn(notice string) bool {
	return strings.HasSuffix(notice, NotDecrypted) || strings.HasSuffix(notice, NotKnownOffline) || strings.HasSuffix(notice, LeftOutOffline)
}
