package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
)

// A Desc tells what it has only as text.
var described = regexp.MustCompile(`fqName: "(holdfast_\w+)", help: "(.*?)",.*variableLabels: \{(.*?)\}`)

func TestTheReferenceHasEveryMetric(t *testing.T) {
	descs := make(chan *prometheus.Desc, 1000)
	newMetrics(&agent{}).registry.Describe(descs)
	close(descs)
	var rows []string
	for desc := range descs {
		if match := described.FindStringSubmatch(desc.String()); match != nil {
			rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", match[1], strings.ReplaceAll(match[3], ",", ", "), match[2]))
		}
	}
	slices.Sort(rows)
	manual.Is(t, "../docs/reference/metrics.md", "# Metrics\n\nThe agent serves these at `/metrics`, beside Go's own. Only the leader has those about units. This page is made from the code.\n\n"+
		"| Metric | Labels | Meaning |\n|---|---|---|\n"+strings.Join(rows, ""))
}
