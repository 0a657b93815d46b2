package agent

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/holdfast-gitops/holdfast/object"
)

// metrics have no label for an object: their number must not grow with the cluster.
type metrics struct {
	registry  *prometheus.Registry
	drift     *prometheus.CounterVec
	lastDrift *prometheus.GaugeVec
	fights    *prometheus.GaugeVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		drift: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_drift_total", Help: "Out-of-band changes to managed objects.",
		}, []string{"unit", "kind", "manager", "outcome"}),
		lastDrift: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "holdfast_drift_last_timestamp_seconds", Help: "When a unit last drifted.",
		}, []string{"unit"}),
		fights: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "holdfast_fights", Help: "Objects whose repairs are slowed because something keeps changing them.",
		}, []string{"unit"}),
	}
	m.registry.MustRegister(m.drift, m.lastDrift, m.fights,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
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
