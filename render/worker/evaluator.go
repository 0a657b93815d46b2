package worker

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/render/helm/engine"
)

// Evaluator turns a user's templates into JSON documents, in a worker. It puts Questions to its parent for all that it reads.
// All three types travel as JSON.
type Evaluator[Input, Question, Answer any] struct{ name string }

// Ask puts a question to the parent.
type Ask[Question, Answer any] func(Question) (Answer, error)

// evaluators has, by its name, what serves each Evaluator in a child.
var evaluators = map[string]func(p *parent, input []byte) ([][]byte, error){}

// NewEvaluator is for package-level variables, which parent and child both have.
func NewEvaluator[Input, Question, Answer any](name string, evaluate func(Input, Ask[Question, Answer]) ([][]byte, error)) Evaluator[Input, Question, Answer] {
	evaluators[name] = func(p *parent, encoded []byte) ([][]byte, error) {
		var input Input
		if err := json.Unmarshal(encoded, &input); err != nil {
			return nil, err
		}
		return evaluate(input, func(question Question) (answer Answer, err error) {
			reply := p.Ask(toParent{Op: opEvaluator, Question: encode(question)})
			if err := reply.err(); err != nil {
				return answer, err
			}
			err = json.Unmarshal(reply.Content, &answer)
			return answer, err
		})
	}
	return Evaluator[Input, Question, Answer]{name}
}

// Run returns the documents. The subject tells this input from others, so that a slow one is known again. answer may be nil if nothing is asked.
func (e Evaluator[Input, Question, Answer]) Run(ctx context.Context, c *Client, subject string, input Input, answer Ask[Question, Answer]) ([][]byte, error) {
	outcome, err := c.run(ctx, e.name+" "+subject, toChild{Evaluator: e.name, Content: encode(input)}, func(asked toParent) (toChild, error) {
		var question Question
		if err := json.Unmarshal(asked.Question, &question); err != nil {
			return toChild{}, err
		}
		answered, err := answer(question)
		return toChild{Content: encode(answered)}, err
	})
	documents := make([][]byte, len(outcome.Objects))
	for i, built := range outcome.Objects {
		documents[i] = built.JSON
	}
	return documents, err
}

func evaluate(p *parent, message toChild) (outcome engine.Rendered, err error) {
	documents, err := evaluators[message.Evaluator](p, message.Content)
	for _, document := range documents {
		outcome.Objects = append(outcome.Objects, manifest.Built{JSON: document, Origin: "the output"})
	}
	return outcome, err
}

func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // An Evaluator's types always encode.
	return encoded
}
