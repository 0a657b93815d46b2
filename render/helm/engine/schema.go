package engine

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

const schemaBase = "file:///chart/"

// checkSchema replaces Helm's own check, which follows a $ref to any file or URL.
func checkSchema(chart *helmchart.Chart, values map[string]any) error {
	if chart.Schema != nil {
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(schemaLoader{chart})
		schema, err := compiler.Compile(schemaBase + "values.schema.json")
		if err != nil {
			return fmt.Errorf("the values.schema.json of %s: %s", chart.Name(), strings.ReplaceAll(err.Error(), schemaBase, ""))
		}
		if err := schema.Validate(values); err != nil {
			_, faults, _ := strings.Cut(err.Error(), "\n")
			return fmt.Errorf("the values do not meet the schema of %s: %s", chart.Name(), faults)
		}
	}
	for _, subchart := range chart.Dependencies() {
		if own, ok := values[subchart.Name()].(map[string]any); ok {
			if err := checkSchema(subchart, own); err != nil {
				return err
			}
		}
	}
	return nil
}

type schemaLoader struct{ chart *helmchart.Chart }

func (l schemaLoader) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil // Helm takes it for a schema that allows anything.
	}
	for _, file := range l.chart.Raw {
		if schemaBase+file.Name == url {
			return jsonschema.UnmarshalJSON(bytes.NewReader(file.Data))
		}
	}
	return nil, errors.New("a $ref may not leave the chart")
}
