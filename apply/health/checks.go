package health

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Check judges kinds, at any version, by CEL expressions. The group may have "*" in
// it, and the kind may be "*".
type Check struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Current    string `json:"current"`
	InProgress string `json:"inProgress,omitempty"`
	Failed     string `json:"failed,omitempty"`
	Paused     string `json:"paused,omitempty"`
	Message    string `json:"message,omitempty"`
}

// Group returns the pattern of the API groups that the check is for.
func (c Check) Group() string {
	group, _, hasVersion := strings.Cut(c.APIVersion, "/")
	if !hasVersion && !strings.Contains(group, "*") {
		return "" // It is a version of the core group.
	}
	return group
}

func (c Check) matches(kind schema.GroupKind) bool {
	inGroup, _ := path.Match(c.Group(), kind.Group)
	isOfKind, _ := path.Match(c.Kind, kind.Kind)
	return inGroup && isOfKind
}

// precision ranks the checks that match one kind: a named kind first, and then the longer group.
func (c Check) precision() int {
	const namedKind = 1000
	n := 2*len(c.Group()) - 3*strings.Count(c.Group(), "*")
	if !strings.Contains(c.Kind, "*") {
		n += namedKind
	}
	return n
}

var (
	apiVersionForm = regexp.MustCompile(`^(v1|[a-z0-9*.-]*\*[a-z0-9*.-]*|[a-z0-9*.-]+/[a-z0-9*-]+)$`)
	kindForm       = regexp.MustCompile(`^(\*|[A-Za-z][A-Za-z0-9-]*)$`)
)

// Validate returns what is wrong with a check, or keeps it from ever judging anything.
func (c Check) Validate() error {
	switch {
	case c.APIVersion == "" || c.Kind == "":
		return errors.New("apiVersion and kind are both needed")
	case !apiVersionForm.MatchString(c.APIVersion):
		return fmt.Errorf("apiVersion %q can match nothing; write GROUP/VERSION in lower case, with * for any part of the group", c.APIVersion)
	case !kindForm.MatchString(c.Kind):
		return fmt.Errorf("kind %q can match nothing; write one kind, or * for all", c.Kind)
	case !kinds.IsCustomGroup(c.Group()) && !c.matchesBuiltin():
		return fmt.Errorf("it can match nothing, since %s has no kind %s with a status", c.APIVersion, c.Kind)
	}
	return c.CheckExpressions()
}

// CheckExpressions is Validate for a check that need not match anything.
func (c Check) CheckExpressions() error {
	_, err := c.compile()
	return err
}

// Size is the length of its expressions.
func (c Check) Size() int {
	return len(c.Current) + len(c.InProgress) + len(c.Failed) + len(c.Paused) + len(c.Message)
}

func (c Check) matchesBuiltin() bool {
	for kind, has := range builtinKinds() {
		if has && c.matches(kind) {
			return true
		}
	}
	return false
}

// builtinKinds says of Kubernetes' own kinds whether they have a status.
var builtinKinds = sync.OnceValue(func() map[schema.GroupKind]bool {
	all := map[schema.GroupKind]bool{
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: true, {Group: "apiregistration.k8s.io", Kind: "APIService"}: true,
	}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		status, has := goType.FieldByName("Status")
		all[kind.GroupKind()] = all[kind.GroupKind()] || has && status.Type.Kind() == reflect.Struct
	}
	return all
})

// hasStatus is true for a kind that is newer than this program.
func hasStatus(kind schema.GroupKind) bool {
	has, isKnown := builtinKinds()[kind]
	return has || !isKnown
}

// Checks are ready to judge.
type Checks []*compiled

type compiled struct {
	Check
	programs func() (*programs, error)
	// lua, if set, takes the place of the expressions.
	lua string
	// isRule is set for a built-in one, whose reasons are only the object's own words.
	isRule bool
	// breaker is set for a user's, which is evaluated in a worker.
	breaker *isolate.Breaker
}

// Prepare takes a unit's checks and scripts. One that is invalid makes the health of its objects unknown.
func Prepare(checks []Check, scripts []Script, breaker *isolate.Breaker) (all Checks) {
	for _, s := range scripts {
		all = append(all, &compiled{Check: s.scope(), lua: s.Lua, breaker: breaker})
	}
	for _, c := range checks {
		all = append(all, &compiled{Check: c, breaker: breaker})
	}
	return all
}

//go:embed rules.yaml
var rulesFile []byte

// Rules returns the built-in checks.
func Rules() (all []Check) {
	_ = yaml.Unmarshal(rulesFile, &all) // A test holds the file to its format.
	return all
}

// rules are compiled one by one, as their kinds are met.
var rules = sync.OnceValue(func() Checks {
	var all Checks
	for _, c := range Rules() {
		all = append(all, &compiled{Check: c, programs: sync.OnceValues(c.compile), isRule: true})
	}
	return all
})

// find returns the most precise check for a kind, and of equals the last. It may return nil.
func (checks Checks) find(kind schema.GroupKind) (found *compiled) {
	for _, c := range checks {
		if c.matches(kind) && (found == nil || c.precision() >= found.precision()) {
			found = c
		}
	}
	return found
}

func (c *compiled) of(live *unstructured.Unstructured) Verdict {
	if c.isRule {
		return c.evaluate(live)
	}
	return c.inWorker(live)
}

func (c *compiled) evaluate(live *unstructured.Unstructured) Verdict {
	r := statusOf(live)
	p, err := c.programs()
	if err != nil {
		return unknown("its health check is invalid: " + err.Error())
	}
	variables := variablesOf(live, r)
	verdict, decided := p.decide(variables)
	switch {
	// A controller that is paused does not catch up.
	case r.isBehind && verdict.Awaits != Person:
		return r.behind()
	case verdict.State == object.Healthy, verdict.State == object.HealthUnknown:
		return verdict
	}
	message := p.say(variables)
	switch {
	case !decided && len(r.fields) == 0 && c.isRule:
		return Unreported
	case !decided && c.isRule && strings.HasPrefix(r.unreadable, "status.conditions"):
		return unknown(r.unreadable)
	case message != "":
		verdict.Reason = message
	case c.isRule && verdict.Awaits != Person:
		verdict.Reason = cmp.Or(r.ownWords(), "its controller does not say that it is ready")
	default:
		verdict.Reason = because(verdict.Reason, r.ownWords())
	}
	return verdict
}
