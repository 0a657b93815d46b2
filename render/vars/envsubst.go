package vars

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"
)

var envsubstName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// CheckForEnvsubst refuses a name that is no identifier.
func (s *Set) CheckForEnvsubst() error {
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		if !envsubstName.MatchString(name) {
			return fmt.Errorf("the variable %q has more than letters, digits and underscores, which varSyntax: flux does not allow", name)
		}
	}
	return nil
}

// Changes reports whether EnvsubstAll may change a document. With no variable it does nothing.
func (s *Set) Changes(document []byte) bool {
	isOn := len(s.Values) > 0 || s.Partial || s.Always
	return isOn && bytes.Contains(document, []byte("$"))
}

// Substituted is what has become of one document.
type Substituted struct {
	JSON []byte
	// Unset is a variable that strict rules would refuse, and Fault stands in place of JSON.
	Unset, Fault string
}

// EnvsubstAll substitutes in JSON documents by the rules of varSyntax: flux, as far as the first fault.
// Nothing bounds the shell's operators, such as ${a//x/long}, so it is for a worker process.
func (s *Set) EnvsubstAll(documents [][]byte) (results []Substituted) {
	for _, document := range documents {
		encoded, err := s.envsubst(document)
		if err != nil {
			return append(results, Substituted{Fault: err.Error()})
		}
		results = append(results, Substituted{JSON: encoded, Unset: s.firstUnset(document)})
	}
	return results
}

func (s *Set) firstUnset(document []byte) (name string) {
	if s.Strict || s.Partial {
		return ""
	}
	strict := Set{Values: s.Values, Strict: true}
	if _, err := strict.envsubst(document); err != nil {
		_, name, _ = strings.Cut(err.Error(), "(strict mode): ")
	}
	return name
}

// envsubst works on the text as YAML, so that a value takes the type that it looks like.
func (s *Set) envsubst(document []byte) ([]byte, error) {
	text, err := yaml.JSONToYAML(document)
	if err != nil {
		return nil, err
	}
	result, err := s.evaluate(string(text), func(string) (string, bool) { return "", !s.Strict && !s.Partial })
	if err != nil && s.Partial {
		// A name that only the cluster knows is left standing.
		result, err = s.evaluate(string(text), func(name string) (string, bool) { return "${" + name + "}", true })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot substitute its variables: %w", err)
	}
	encoded, err := yaml.YAMLToJSON([]byte(result))
	if err != nil {
		return nil, fmt.Errorf("it is no YAML once its variables are substituted: %w", err)
	}
	return encoded, nil
}

func (s *Set) evaluate(text string, unknown func(name string) (string, bool)) (string, error) {
	growth := 0
	result, err := envsubst.Eval(text, func(name string) (string, bool) {
		value, isKnown := s.Values[name]
		if !isKnown {
			return unknown(name)
		}
		if growth += len(value); growth > maxGrowth {
			return "", true
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	if growth > maxGrowth || len(result) > len(text)+maxGrowth {
		return "", fmt.Errorf("they add more than the limit of %d MiB", maxGrowth>>20)
	}
	return result, err
}

// envsubstForms are the references that only those rules know: an escape, a length, and the shell's operators.
var envsubstForms = regexp.MustCompile(`\$\$\{(\w+)\}|\$\{#(\w+)\}|\$\{(\w+)(?:[/^,#%=]|:[^=-])`)

// noteEnvsubstForms names those that are on a variable of the Set, since they stay as they are.
func (p *pass) noteEnvsubstForms(text string) {
	for _, match := range envsubstForms.FindAllStringSubmatch(text, maxAdvised) {
		name := match[1] + match[2] + match[3]
		if _, isKnown := p.Values[name]; isKnown && len(p.findings) < maxAdvised {
			p.findings = append(p.findings, Finding{Name: name, Text: "is written in a form that only Flux substitutes, and stays as it is; set varSyntax: flux"})
		}
	}
}
