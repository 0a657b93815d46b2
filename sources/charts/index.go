package charts

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const (
	maxIndexSize = 128 << 20
	// maxParsedIndex is lower, since parsing takes many times the text's size.
	maxParsedIndex = 16 << 20
)

// parsing has indexes take turns.
var parsing sync.Mutex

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
	s.etag = ""
	if s.indexed, err = chartsIn(reply.Body, s.Chart); err != nil {
		return fmt.Errorf("its index.yaml: %w", err)
	}
	s.etag = reply.Header.Get("ETag")
	return nil
}

// chartsIn parses only the chart's own lines if it can find them, since some
// indexes have tens of megabytes.
func chartsIn(index io.Reader, name string) ([]indexedChart, error) {
	own, whole, err := scan(index, name)
	if err != nil {
		return nil, err
	}
	if entries, _ := parseIndex(own); len(entries[name]) > 0 { // With an error the whole index is parsed.
		return entries[name], nil
	}
	if whole == nil {
		return nil, fmt.Errorf("it has no chart %s", name)
	}
	entries, err := parseIndex(whole)
	switch {
	case errors.Is(err, yamldoc.ErrTooLarge):
		return nil, fmt.Errorf("it has no chart %s, or holds too many values to find it", name)
	case err != nil || entries == nil:
		return nil, errors.New("it is not the index of a chart repository")
	case len(entries[name]) == 0:
		return nil, fmt.Errorf("it has no chart %s%s", name, prose.Hint(name, slices.Sorted(maps.Keys(entries))))
	default:
		return entries[name], nil
	}
}

func parseIndex(index []byte) (map[string][]indexedChart, error) {
	if err := yamldoc.CheckSize("index.yaml", index); err != nil {
		return nil, err
	}
	parsing.Lock()
	defer parsing.Unlock()
	var parsed struct{ Entries map[string][]indexedChart }
	err := yaml.Unmarshal(index, &parsed)
	return parsed.Entries, err
}

// scan returns an index of only one chart, if the whole is laid out as Helm writes it. It also returns the whole, unless that is too large to parse.
func scan(index io.Reader, name string) (own, whole []byte, err error) {
	lines := bufio.NewScanner(index)
	lines.Buffer(nil, maxParsedIndex)
	size, isInEntries, isInChart := 0, false, false
	for lines.Scan() {
		line := lines.Bytes()
		size += len(line) + 1
		switch {
		case size > maxIndexSize:
			return nil, nil, fmt.Errorf("it is larger than the limit of %d MiB", maxIndexSize>>20)
		case size > maxParsedIndex:
			whole = nil
		default:
			whole = append(append(whole, line...), '\n')
		}
		isInEntries = isInEntries || bytes.HasPrefix(line, []byte("entries:"))
		isFirst := isInEntries && own == nil && string(line) == "  "+name+":"
		goesOn := bytes.HasPrefix(line, []byte("   ")) || bytes.HasPrefix(line, []byte("  - ")) || len(bytes.TrimSpace(line)) == 0
		if isInChart = isFirst || isInChart && goesOn; isInChart {
			own = append(append(own, line...), '\n')
		}
		if len(own) > maxParsedIndex {
			return nil, nil, fmt.Errorf("its versions of %s take more than the limit of %d MiB", name, maxParsedIndex>>20)
		}
	}
	return append([]byte("entries:\n"), own...), whole, lines.Err()
}
