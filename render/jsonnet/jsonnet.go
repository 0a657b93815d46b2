// Package jsonnet evaluates Jsonnet files in a worker. An import reaches only the repository that has the importing file.
package jsonnet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-jsonnet"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/render/worker"
)

// Variable is a top-level argument or an external variable. With Code, its value is Jsonnet and no text.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code,omitempty"`
}

// Program is a file with all that it is evaluated with. Its names are in the job's space.
type Program struct {
	File                 string
	Arguments, Externals []Variable
	// Libraries are searched from the last to the first, for an import that is not beside the importing file.
	Libraries []string
}

// request is an import, and file is what that has found.
type request struct{ From, Path string }

type file struct {
	Name    string
	Content []byte
}

var evaluator = worker.NewEvaluator("Jsonnet", evaluate)

// Render adds to the job what a program gives: one object, or a list of them.
func Render(ctx context.Context, j *render.Job, p Program) error {
	at := object.Position{File: p.File}
	documents, err := evaluator.Run(ctx, j.Workers, p.File, p, func(r request) (file, error) { return p.find(j, r) })
	if err != nil {
		return placed(err, at)
	}
	return j.AddDocuments(documents, at)
}

func (p Program) find(j *render.Job, r request) (file, error) {
	if r.From == "" {
		content, err := j.Files.Read(p.File)
		return file{Name: p.File, Content: content}, err
	}
	var outside error
	for _, dir := range slices.Backward(append(slices.Clone(p.Libraries), path.Dir(r.From))) {
		name, err := j.Files.Join(dir, r.Path)
		if err != nil {
			outside = err
			continue
		}
		if content, err := j.Files.Read(name); !errors.Is(err, fs.ErrNotExist) {
			return file{Name: name, Content: content}, err
		}
	}
	return file{}, cmp.Or(outside, fmt.Errorf("%s is neither beside the file that imports it nor in a library", r.Path))
}

func evaluate(p Program, ask worker.Ask[request, file]) ([][]byte, error) {
	vm := jsonnet.MakeVM()
	vm.SetTraceOut(io.Discard)
	vm.Importer(&importer{ask: ask, contents: map[string]jsonnet.Contents{}})
	define(p.Arguments, vm.TLAVar, vm.TLACode)
	define(p.Externals, vm.ExtVar, vm.ExtCode)
	output, err := vm.EvaluateFile(p.File)
	if err != nil {
		return nil, err
	}
	items := []json.RawMessage{json.RawMessage(output)}
	if strings.HasPrefix(output, "[") {
		items = nil
		err = json.Unmarshal([]byte(output), &items)
	}
	var documents [][]byte
	for _, item := range items {
		if strings.TrimSpace(string(item)) != "null" {
			documents = append(documents, item)
		}
	}
	return documents, err
}

func define(all []Variable, asText, asCode func(name, value string)) {
	for _, v := range all {
		if v.Code {
			asCode(v.Name, v.Value)
		} else {
			asText(v.Name, v.Value)
		}
	}
}

// importer gives the very same Contents for a name each time, as the library demands.
type importer struct {
	ask      worker.Ask[request, file]
	contents map[string]jsonnet.Contents
}

func (i *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	found, err := i.ask(request{From: from, Path: name})
	if err != nil {
		return jsonnet.Contents{}, "", err
	}
	if _, isKnown := i.contents[found.Name]; !isKnown {
		i.contents[found.Name] = jsonnet.MakeContentsRaw(found.Content)
	}
	return i.contents[found.Name], found.Name, nil
}

// place finds file:line:column and file:(line:column) in the library's errors.
var place = regexp.MustCompile(`(\S+\.(?:j|lib)sonnet):\(?(\d+):\d+\S*`)

// placed keeps the first line of an error, and the innermost place of its trace.
func placed(err error, at object.Position) error {
	if errors.Is(err, worker.ErrAborted) {
		return &files.Error{Position: at, Err: err}
	}
	text, _, _ := strings.Cut(err.Error(), "\n")
	if match := place.FindStringSubmatch(err.Error()); match != nil {
		at.File = match[1]
		at.Line, _ = strconv.Atoi(match[2]) // It has only digits.
		text = strings.Replace(text, match[0]+" ", "", 1)
	}
	return files.Errorf(at, "%s", strings.TrimPrefix(text, "RUNTIME ERROR: "))
}
