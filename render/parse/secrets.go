package parse

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// AddAssigned adds the value of "key=value", or all of a malformed assignment.
func AddAssigned(values redact.Values, assignment string) {
	values.Add(assignment[strings.Index(assignment, "=")+1:])
}

// AddSecretsInText is AddSecretsIn for a file.
func AddSecretsInText(values redact.Values, text string) {
	for document, err := range yamldoc.Each("", []byte(text)) {
		if err == nil {
			value, _ := document.Value(document.Root)
			AddSecretsIn(values, value)
		}
	}
}

// AddSecretsIn adds whatever a document may put into a Secret.
func AddSecretsIn(values redact.Values, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			AddSecretsIn(values, item)
		}
	case map[string]any:
		if value["apiVersion"] != nil || value["metadata"] != nil {
			values.AddSecret(value)
		}
		// A JSON patch does not say which kind it is meant for.
		if value["op"] != nil {
			values.AddAll(value["value"])
		}
		generators, _ := value["secretGenerator"].([]any)
		for _, generator := range generators {
			addLiterals(values, generator)
		}
		for _, item := range value {
			AddSecretsIn(values, item)
		}
	case string:
		// An inline patch. kustomize quotes all of one that it cannot parse.
		if strings.Contains(value, "\n") && (strings.Contains(value, "Secret") || strings.Contains(value, "op:")) {
			values.Add(value)
			AddSecretsInText(values, value)
		}
	}
}

func addLiterals(values redact.Values, generator any) {
	fields, _ := generator.(map[string]any)
	literals, _ := fields["literals"].([]any)
	for _, literal := range literals {
		if text, ok := literal.(string); ok {
			AddAssigned(values, text)
		} else {
			values.AddAll(literal)
		}
	}
}
