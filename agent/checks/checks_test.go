package checks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/checks"
	"github.com/holdfast-gitops/holdfast/agent/checks/prometheus"
	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/object"
)

// The answers have the form that Prometheus' documentation of its HTTP API gives.
func TestOnlyAWholeAnswerPassesACheck(t *testing.T) {
	vector := func(more string, values ...string) string {
		for i, value := range values {
			values[i] = fmt.Sprintf(`{"metric": {}, "value": [1, %q]}`, value)
		}
		return `{"status": "success", ` + more + `"data": {"resultType": "vector", "result": [` + strings.Join(values, ",") + `]}}`
	}
	for _, c := range []struct {
		code    int
		body    string
		want    object.HealthState
		says    string
		isFault bool
	}{
		{http.StatusOK, vector("", "0", "0.5"), object.Healthy, "", false},
		{http.StatusOK, vector(`"infos": ["it might not be a counter"], `, "0"), object.Healthy, "", false},
		{http.StatusOK, vector(`"warnings": ["store-1: connection refused"], `, "0"), object.Progressing, "partial: store-1", false},
		{http.StatusOK, vector("", "0", "NaN"), object.Progressing, "no number for 1 of its 2 series", false},
		{http.StatusOK, vector("", "2", "NaN"), object.Degraded, "above 1", false},
		{http.StatusBadRequest, `{"status": "error", "errorType": "bad_data", "error": "parse error"}`, object.Progressing, "parse error", true},
		{http.StatusUnprocessableEntity, `{"status": "error", "errorType": "execution", "error": "many-to-many"}`, object.Progressing, "many-to-many", true},
		{http.StatusOK, vector(`"warnings": ["PromQL info: it might not be a counter"], `, "0"), object.Healthy, "", false},
		{http.StatusServiceUnavailable, `{"status": "error", "errorType": "timeout", "error": "too slow"}`, object.Progressing, "cannot be asked", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
			rw.WriteHeader(c.code)
			_, _ = fmt.Fprint(rw, c.body)
		}))
		var answer checks.Answer
		answer.Values, answer.Err = prometheus.Ask(t.Context(), server.URL, nil, "up")
		server.Close()
		var trial checks.Trial
		trial.Take([]config.Check{{Name: "errors", Max: new(1.0)}}, []checks.Answer{answer}, time.Now())
		if trial.Verdict.State != c.want || !strings.Contains(trial.Verdict.Reason, c.says) || (trial.Fault != "") != c.isFault {
			t.Errorf("%s gives %v and the fault %q", c.body, trial.Verdict, trial.Fault)
		}
	}
}
