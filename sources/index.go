package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/below/address"
	"github.com/holdfast-gitops/holdfast/internal/below/prose"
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

func (s *Source) pollIndexedChart(ctx context.Context) (Snapshot, error) {
	if err := s.readIndex(ctx); err != nil {
		return Snapshot{}, err
	}
	var versions []string
	for _, chart := range s.archive.indexed {
		versions = append(versions, chart.Version)
	}
	version, err := chartVersion(versions, s.options.Ref)
	if err != nil {
		return Snapshot{}, fmt.Errorf("the chart %s: %w", s.options.Chart, err)
	}
	chart := s.archive.indexed[slices.Index(versions, version)]
	from, err := s.address.URL().JoinPath("/").Parse(append(chart.URLs, "")[0])
	if err != nil || len(chart.URLs) == 0 {
		return Snapshot{}, fmt.Errorf("its index has no valid URL for %s %s", s.options.Chart, version)
	}
	if from.Scheme == address.OCI {
		return s.pollRegistryChart(ctx, address.Address{Scheme: address.OCI, Host: from.Host, Path: from.Path}, version)
	}
	if s.web.isOwn(from) {
		from.RawQuery = cmp.Or(from.RawQuery, s.address.Query)
	}
	snapshot, err := s.pollFile(ctx, from, strings.TrimPrefix(chart.Digest, digestPrefix))
	if snapshot.Version = version; err != nil {
		return Snapshot{}, fmt.Errorf("%s %s: %w", s.options.Chart, version, explain(err))
	}
	return s.archive.advance(snapshot), nil
}

// chartVersion chooses as Helm does.
func chartVersion(versions []string, wanted string) (string, error) {
	if wanted != "" && slices.Contains(versions, wanted) {
		return wanted, nil
	}
	return newest(versions, cmp.Or(wanted, "*"), semver.NewVersion)
}

func (s *Source) readIndex(ctx context.Context) error {
	a, header := &s.archive, http.Header{}
	if a.etag != "" {
		header.Set("If-None-Match", a.etag)
	}
	reply, err := s.web.do(ctx, http.MethodGet, s.address.URL().JoinPath("index.yaml"), header, nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode == http.StatusNotModified {
		return nil
	}
	index, err := readAtMost(reply.Body, maxIndexSize)
	if a.etag = ""; err == nil {
		a.indexed, err = chartsIn(index, s.options.Chart)
	}
	if err != nil {
		return fmt.Errorf("its index.yaml: %w", err)
	}
	a.etag = reply.Header.Get("ETag")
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
