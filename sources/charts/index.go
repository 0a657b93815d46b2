package charts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

const (
	maxIndexSize = 128 << 20
	// maxParsedIndex is lower, since parsing takes many times the text's size.
	maxParsedIndex = 16 << 20
)

// indexedChart is one version in a chart repository's index.
type indexedChart struct {
	Version, Digest string
	URLs            []string
}

func (s *Source) readIndex(ctx context.Context) error {
	header := http.Header{}
	if s.etag != "" {
		header.Set("If-None-Match", s.etag)
	}
	reply, err := s.Web.Do(ctx, http.MethodGet, s.Address.URL().JoinPath("index.yaml"), header, nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode == http.StatusNotModified {
		return nil
	}
	index, err := wire.ReadAtMost(reply.Body, maxIndexSize)
	if s.etag = ""; err == nil {
		s.indexed, err = chartsIn(index, s.Chart)
	}
	if err != nil {
		return fmt.Errorf("its index.yaml: %w", err)
	}
	s.etag = reply.Header.Get("ETag")
	return nil
}

// chartsIn parses only the chart's own lines if it can find them, since some
// indexes have tens of megabytes.
func chartsIn(index []byte, name string) ([]indexedChart, error) {
	var parsed struct{ Entries map[string][]indexedChart }
	if yaml.Unmarshal(append([]byte("entries:\n"), linesOf(index, name)...), &parsed) == nil && len(parsed.Entries[name]) > 0 {
		return parsed.Entries[name], nil
	}
	if len(index) > maxParsedIndex {
		return nil, fmt.Errorf("it has no chart %s", name)
	}
	if yaml.Unmarshal(index, &parsed) != nil || parsed.Entries == nil {
		return nil, errors.New("it is not the index of a chart repository")
	}
	if len(parsed.Entries[name]) == 0 {
		return nil, fmt.Errorf("it has no chart %s%s", name, prose.Hint(name, slices.Sorted(maps.Keys(parsed.Entries))))
	}
	return parsed.Entries[name], nil
}

// linesOf returns a chart's entry in an index that is laid out as Helm writes it.
func linesOf(index []byte, name string) (lines []byte) {
	_, entries, _ := bytes.Cut(index, []byte("\nentries:"))
	_, rest, found := bytes.Cut(entries, []byte("\n  "+name+":\n"))
	for line := range bytes.Lines(rest) {
		if !bytes.HasPrefix(line, []byte("   ")) && !bytes.HasPrefix(line, []byte("  - ")) && len(bytes.TrimSpace(line)) > 0 {
			break
		}
		lines = append(lines, line...)
	}
	if !found {
		return nil
	}
	return append([]byte("  "+name+":\n"), lines...)
}
