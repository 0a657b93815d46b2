package parity

// A scenario's texts may have these variables:
//
//	$NS        a namespace that is its own, and the start of all its other names
//	$URL       its repository, whose folder "cluster" the tool is pointed at
//	$OTHER     a second repository, whose files are written as ../other/NAME
//	$CHARTS    a chart repository, and $PRIVATE the same behind the login u:p
//	$REGISTRY  an OCI registry's host, with a path
type scenario struct {
	Name  string
	Steps []step
}

// step is done in the order of its fields. What the cluster then comes to is observed.
type step struct {
	// Files are written, or removed if they are empty.
	Files files `json:",omitempty"`
	// Run is a script for sh, in the repository. Afterwards all changes there are committed.
	Run string `json:",omitempty"`
	// Sync names an Application that a person syncs, and Prune is whether they tick that box.
	Sync  string `json:",omitempty"`
	Prune bool   `json:",omitempty"`

	Differs []difference `json:"-"`
}

type files map[string]string

func (f files) with(more files) files {
	all := files{}
	for _, part := range []files{f, more} {
		for name, content := range part {
			all[name] = content
		}
	}
	return all
}

func steps(name string, all ...step) scenario { return scenario{Name: name, Steps: all} }
func commit(changes files) step               { return step{Files: changes} }
func run(script string) step                  { return step{Run: script} }

func (s step) andRun(script string) step {
	s.Run = script
	return s
}

// scriptFunctions are what a step's script has beside the usual programs.
const scriptFunctions = `set -eu
kubectl() { command kubectl --namespace "$NS" "$@"; }
edit() { kubectl patch "$1" --field-manager=kubectl-edit --type=merge --patch "$2"; }
release() { git -C ../other add --all; git -C ../other commit --quiet --allow-empty --message="$1"; git -C ../other tag "$1"; }
publish() { helm package "$1" --version "$2" --destination ../charts; helm repo index ../charts; }
push() { helm package "$1" --version "$2" --destination ../pushed; helm push --plain-http ../pushed/*-"$2".tgz "oci://$REGISTRY"; }
`

// difference is one line of an observation that Holdfast is meant to have otherwise.
type difference struct {
	reason reason
	key    string
	// has is a part of Holdfast's line, or empty if it has no such line.
	has string
}

func (s step) except(why reason, key, has string) step {
	s.Differs = append(s.Differs, difference{why, key, has})
	return s
}

// reason begins an item of the manual's list of intended differences.
type reason string

const (
	holdsDeletions     reason = "The guards hold deletions"
	keepsProtected     reason = "Any tool's mark against pruning counts"
	keepsIgnored       reason = "An ignored field keeps its live value"
	followsFiles       reason = "A chart in git follows its files"
	keepsOwnersForm    reason = "A shared object has one form"
	neverUninstalls    reason = "A failed install stays"
	retriesWhatFailed  reason = "A retry runs only the hooks that have not succeeded"
	refusesPlaceholder reason = "A plugin's placeholder is never applied"
)

// suite is the scenarios of one tool that share an installation of it.
type suite struct {
	// tool is its name for --read.
	tool, name string
	// installed are the objects with the tool's settings. No scenario's repository has them.
	installed []string
	// plugins are the files of those that run in sidecars, by name.
	plugins files
	// root are the files that each repository begins with.
	root      files
	scenarios []scenario
}

// The suites of one cluster are replayed together.
var clusters = map[string][]*suite{
	"usual": {&usualFlux, &usualArgoCD},
	"tuned": {&tunedFlux, &tunedArgoCD},
}
