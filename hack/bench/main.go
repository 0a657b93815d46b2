// Bench measures the agent beside the floor and its peers, and prints Markdown tables.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var (
	only        = flag.String("only", "*/*", "comma-separated globs of WORKLOAD/SUBJECT to run")
	fluxDir     = flag.String("flux", "", "a folder with Flux's three controllers and their CRDs")
	argoDir     = flag.String("argocd", "", "a folder with the program argocd and its CRDs")
	library     = flag.String("library", "", "the folder of the chart app-template, with its dependency")
	corpus      = flag.String("corpus", "", "a folder with kube-prometheus")
	controllers = flag.Bool("controllers", true, "leave kube-controller-manager running, on the same cores")
	chart       = flag.String("chart", "", "the folder of a large chart, with its dependencies")
	runs        = flag.Int("runs", 3, "how many first syncs to take the median of")
	profiles    = flag.String("profiles", "", "a folder for the agent's profiles, and for the requests that were counted")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	apps := func(n int, fleet bool) sandbox.Workload {
		return sandbox.Workload{Apps: n, Namespace: rig.Namespace, Fleet: fleet}
	}
	releases := func(n int, where sandbox.Releases) sandbox.Workload {
		return sandbox.Workload{Apps: n, Namespace: rig.Namespace, Releases: where}
	}
	filled := func(n int) sandbox.Workload { return sandbox.Workload{Apps: n, Namespace: rig.Namespace, Filler: 36} }
	subjects := []named{{"floor", newFloor}, {"holdfast", newHoldfast}, {"kubectl", newKubectl}, {"flux", newFlux}}
	if *fluxDir == "" {
		fmt.Println("Flux is left out: FLUX names no folder.")
		subjects = subjects[:3]
	}
	forCharts, withArgoCD := slices.Concat(subjects[:2], subjects[3:]), append(slices.Clip(subjects), named{"argocd", newArgoCD})
	if *argoDir == "" {
		fmt.Println("Argo CD is left out: ARGOCD names no folder.")
		withArgoCD = subjects
	}
	scenarios := []scenario{
		{"fleet", withArgoCD, appsScenario(apps(250, true))},
		{"flat", withArgoCD, appsScenario(apps(500, false))},
		{"distant", subjects[:2], atDistance(20*time.Millisecond, appsScenario(apps(250, true)))},
		{"fleet-x10", subjects[:2], appsScenario(apps(2500, true))},
		{"flat-x10", subjects[:2], appsScenario(apps(5000, false))},
		{"charts-25", forCharts, appsScenario(releases(25, sandbox.Declared))},
		{"charts-250", forCharts, appsScenario(releases(250, sandbox.Declared))},
		{"charts-1000", forCharts, appsScenario(releases(1000, sandbox.Declared))},
		{"listed-25", subjects[1:2], appsScenario(releases(25, sandbox.Listed))},
		{"listed-250", subjects[1:2], appsScenario(releases(250, sandbox.Listed))},
		{"listed-1000", subjects[1:2], appsScenario(releases(1000, sandbox.Listed))},
		{"objects-1000", subjects[:2], appsScenario(filled(25))},
		{"objects-100000", subjects[:2], appsScenario(filled(2500))},
		{"commands-plain", subjects[1:2], commands(sandbox.Workload{Apps: 2500, Namespace: rig.Namespace, Filler: 1})},
		{"commands-fleet", subjects[1:2], commands(apps(2500, true))},
		{"commands-charts", subjects[1:2], commands(releases(1000, sandbox.Declared))},
		{"busy", subjects[1:2], busyCluster(apps(500, false))},
		{"history", subjects[1:2], largeRepository(apps(25, false))},
	}
	if *corpus == "" {
		fmt.Println("kube-prometheus is left out: HOLDFAST_CORPUS names no folder.")
	} else {
		scenarios = append(scenarios, scenario{"kube-prometheus", subjects, kubePrometheus})
	}
	if *chart == "" {
		fmt.Println("large-chart is left out: CHART names no folder.")
	} else {
		scenarios = append(scenarios, scenario{"large-chart", subjects[:2], largeChart})
	}
	if *library == "" {
		fmt.Println("library-70 is left out: LIBRARY names no folder.")
	} else {
		scenarios = append(scenarios, scenario{"library-70", forCharts, libraryReleases(70)})
	}
	if !slices.ContainsFunc(scenarios, func(s scenario) bool { return len(s.chosen()) > 0 }) {
		return fmt.Errorf("%q matches no WORKLOAD/SUBJECT, as fleet/* would", *only)
	}
	for _, s := range scenarios {
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

type named struct {
	name string
	make func(*trial) subject
}

type scenario struct {
	name     string
	subjects []named
	measure  func(context.Context, *trial) error
}

func (s scenario) chosen() []named {
	return slices.DeleteFunc(slices.Clone(s.subjects), func(subject named) bool {
		return !slices.ContainsFunc(strings.Split(*only, ","), func(glob string) bool {
			matches, _ := path.Match(glob, s.name+"/"+subject.name) // A malformed one matches nothing.
			return matches
		})
	})
}

func (s scenario) run(ctx context.Context) error {
	t := table{cells: map[[2]string]string{}}
	for _, subject := range s.chosen() {
		fmt.Fprintf(os.Stderr, "running %s/%s\n", s.name, subject.name)
		t.columns = append(t.columns, subject.name)
		var firstSyncs []time.Duration
		err := errTimed
		for errors.Is(err, errTimed) {
			err = s.try(ctx, subject, &trial{name: s.name + "-" + subject.name, note: t.note, firstSyncs: &firstSyncs})
		}
		if err != nil {
			return fmt.Errorf("%s/%s: %w", s.name, subject.name, err)
		}
	}
	t.print(s.name)
	return nil
}

// try gives a subject a cluster of its own.
func (s scenario) try(ctx context.Context, subject named, t *trial) (err error) {
	t.Rig, err = rig.Start(ctx)
	defer t.Stop()
	if err != nil {
		return err
	}
	if !*controllers {
		t.StopControllers()
	}
	t.subject = subject.make(t)
	defer t.stop()
	return s.measure(ctx, t)
}

type table struct {
	rows, columns []string
	cells         map[[2]string]string
}

// note fills a cell of the newest column.
func (t *table) note(row, format string, args ...any) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.cells[[2]string{row, t.columns[len(t.columns)-1]}] = fmt.Sprintf(format, args...)
}

func (t *table) print(title string) {
	if len(t.columns) == 0 {
		return
	}
	fmt.Printf("\n| %s | %s |\n|---|%s\n", title, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	for _, row := range t.rows {
		fmt.Print("| ", row)
		for _, column := range t.columns {
			fmt.Print(" | ", t.cells[[2]string{row, column}])
		}
		fmt.Println(" |")
	}
}
