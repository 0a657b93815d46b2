package sandbox

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// Request is one request that the API server has answered.
type Request struct {
	Verb      string
	URI       string `json:"requestURI"`
	Stage     string
	User      struct{ Username string }
	As        struct{ Username string } `json:"impersonatedUser"`
	ObjectRef struct{ Resource, Namespace, Name string }
	Status    struct{ Code int } `json:"responseStatus"`
}

// IsWrite reports whether the request asked for a change, other than as a dry run.
func (r Request) IsWrite() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && !strings.Contains(r.URI, "dryRun")
}

func (r Request) String() string { return r.Verb + " " + r.URI }

// Audit reads a cluster's audit log.
type Audit struct {
	path string

	mu     sync.Mutex
	offset int64
	byUser map[string][]Request
}

// Requests returns all of a user's requests so far, oldest first. A watch is
// there once when it starts, and again when it ends.
func (a *Audit) Requests(user string) ([]Request, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	news, err := io.ReadAll(io.NewSectionReader(file, a.offset, 1<<40))
	if err != nil {
		return nil, err
	}
	if a.byUser == nil {
		a.byUser = map[string][]Request{}
	}
	for line := range bytes.Lines(news[:bytes.LastIndexByte(news, '\n')+1]) {
		var r Request
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, err
		}
		a.byUser[r.User.Username] = append(a.byUser[r.User.Username], r)
		a.offset += int64(len(line))
	}
	return slices.Clip(a.byUser[user]), nil
}
