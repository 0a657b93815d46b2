package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

const schemaBase = "file:///chart/"

// checkSchema replaces Helm's own check, which follows a $ref to any file or URL.
func checkSchema(chart *helmchart.Chart, values map[string]any) error {
	if chart.Schema != nil {
		schema, err := compile(chart)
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

// maxKeptSchemas bounds the sources of the compiled schemas that a worker keeps, in bytes. They count against the memory of each later render.
const maxKeptSchemas = 2 << 20

// keptSchemas has the newest first. Compiling one costs more than all the rest of a render, and many releases share a chart.
var keptSchemas []compiled

// compiled is a schema with the files that it was made from.
type compiled struct {
	*jsonschema.Schema
	files map[string][]byte
}

func compile(chart *helmchart.Chart) (*jsonschema.Schema, error) {
	for _, kept := range keptSchemas {
		if kept.isOf(chart) {
			return kept.Schema, nil
		}
	}
	compiler, read := jsonschema.NewCompiler(), map[string][]byte{}
	compiler.UseLoader(schemaLoader{chart, read})
	schema, err := compiler.Compile(schemaBase + "values.schema.json")
	if err != nil {
		return nil, err
	}
	size := 0
	keptSchemas = slices.DeleteFunc(slices.Insert(keptSchemas, 0, compiled{schema, read}), func(kept compiled) bool {
		for _, content := range kept.files {
			size += len(content) + 1<<10
		}
		return size > maxKeptSchemas
	})
	return schema, nil
}

func (c compiled) isOf(chart *helmchart.Chart) bool {
	for url, content := range c.files {
		if own, exists := fileAt(chart, url); !exists || !bytes.Equal(own, content) {
			return false
		}
	}
	return true
}

func fileAt(chart *helmchart.Chart, url string) (content []byte, exists bool) {
	for _, file := range chart.Raw {
		if schemaBase+file.Name == url {
			return file.Data, true
		}
	}
	return nil, false
}

type schemaLoader struct {
	chart *helmchart.Chart
	read  map[string][]byte
}

func (l schemaLoader) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil // Helm takes it for a schema that allows anything.
	}
	content, exists := fileAt(l.chart, url)
	if !exists {
		return nil, errors.New("a $ref may not leave the chart")
	}
	l.read[url] = content
	return jsonschema.UnmarshalJSON(bytes.NewReader(content))
}
