package agent

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/object"
)

// metrics have no label for an object: their number must not grow with the cluster.
type metrics struct {
	registry             *prometheus.Registry
	drift, notifications *prometheus.CounterVec
	lastDrift, fights    *prometheus.GaugeVec
	fetch, render, apply *prometheus.HistogramVec
	commitToApplied      prometheus.Histogram
}

func newMetrics(a *agent) *metrics {
	buckets := []float64{.01, .03, .1, .3, 1, 3, 10, 30, 100, 300, 1000}
	durations := func(step, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "holdfast_" + step + "_duration_seconds", Help: help + " A histogram; the result is success or failure.", Buckets: buckets}, []string{"result"})
	}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		drift: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_drift_total", Help: "Changes by hand to managed objects. The outcome is repaired or reported.",
		}, []string{"unit", "kind", "manager", "outcome"}),
		notifications: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_notifications_total", Help: "Notifications that were delivered or given up.",
		}, []string{"type", "result"}),
		lastDrift: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "holdfast_drift_last_timestamp_seconds", Help: "When a unit last drifted.",
		}, []string{"unit"}),
		fights: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "holdfast_fights", Help: "Objects whose repairs are slowed because something keeps changing them.",
		}, []string{"unit"}),
		fetch:  durations("fetch", "Polls of a repository, with any download."),
		render: durations("render", "Renders of a unit."),
		apply:  durations("apply", "Syncs that had a render to apply."),
		commitToApplied: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "holdfast_commit_to_applied_seconds", Help: "From a commit's own time until a unit has applied it. A histogram, of commits made since the agent started.", Buckets: buckets[4:],
		}),
	}
	m.registry.MustRegister(m.drift, m.notifications, m.lastDrift, m.fights, m.fetch, m.render, m.apply, m.commitToApplied, stateCollector{a},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func result(ok bool) string {
	if ok {
		return "success"
	}
	return "failure"
}

func observe(durations *prometheus.HistogramVec, began time.Time, ok bool) {
	durations.WithLabelValues(result(ok)).Observe(time.Since(began).Seconds())
}

func (m *metrics) countDrift(unit string, drift object.Drift) {
	manager, outcome := "unknown", "reported"
	if len(drift.Managers) > 0 {
		manager = strings.ToValidUTF8(drift.Managers[0], "?")
	}
	if drift.Repaired {
		outcome = "repaired"
	}
	m.drift.WithLabelValues(unit, drift.ID.Kind, manager, outcome).Inc()
	m.lastDrift.WithLabelValues(unit).Set(float64(drift.Time.Unix()))
}

func (m *metrics) setFights(byUnit map[string][]object.Drift) {
	m.fights.Reset()
	for unit, fights := range byUnit {
		m.fights.WithLabelValues(unit).Set(float64(len(fights)))
	}
}

func (m *metrics) forget(unit string) {
	m.drift.DeletePartialMatch(prometheus.Labels{"unit": unit})
	m.lastDrift.DeleteLabelValues(unit)
}

var (
	leaderGauge    = prometheus.NewDesc("holdfast_leader", "Whether this replica does the work.", nil, nil)
	stateGauge     = prometheus.NewDesc("holdfast_unit_state", "1 for each unit's state.", []string{"unit", "state"}, nil)
	healthGauge    = prometheus.NewDesc("holdfast_unit_health", "1 for each unit's health.", []string{"unit", "health"}, nil)
	heldGauge      = prometheus.NewDesc("holdfast_held_deletions", "Deletions that wait for consent.", []string{"unit"}, nil)
	lastFetchGauge = prometheus.NewDesc("holdfast_last_fetch_timestamp_seconds", "When a repository was last read, or 0.", []string{"source"}, nil)
)

// stateCollector reads the state when it is scraped, so that no series outlives its unit.
type stateCollector struct{ *agent }

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{leaderGauge, stateGauge, healthGauge, heldGauge, lastFetchGauge} {
		out <- desc
	}
}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
			out <- metric
		}
	}
	s := c.leading.Load()
	if s == nil {
		gauge(leaderGauge, 0)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	gauge(leaderGauge, 1)
	for _, u := range s.engine.Units() {
		if written := record.ReadSummary(s.recordClient.Get(u.Name)); written.State != "" {
			gauge(stateGauge, 1, u.Name, string(written.State))
			gauge(healthGauge, 1, u.Name, string(written.Health))
		}
		gauge(heldGauge, int64(len(u.Health.Held)), u.Name)
	}
	// Of several refs of one repository, the one that is most behind counts.
	oldest := map[string]time.Time{address.Redact(c.options.Repo): s.engine.Branch.Fetches.LastGood}
	for key, f := range s.engine.Feeds {
		if known, ok := oldest[address.Redact(key.URL)]; !ok || f.Fetches.LastGood.Before(known) {
			oldest[address.Redact(key.URL)] = f.Fetches.LastGood
		}
	}
	for source, at := range oldest {
		gauge(lastFetchGauge, max(at.Unix(), 0), source)
	}
}
