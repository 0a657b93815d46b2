package agent

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestLivenessFailsWhileAStepIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &agent{}
		expect := func(want int) {
			t.Helper()
			reply := httptest.NewRecorder()
			if a.serveLiveness(reply, nil); reply.Code != want {
				t.Errorf("have %d %s, want %d", reply.Code, reply.Body, want)
			}
		}
		end := a.vitals.begin("a poll", pollPatience)
		time.Sleep(pollPatience)
		expect(http.StatusOK)
		time.Sleep(time.Second)
		expect(http.StatusInternalServerError)
		end()
		expect(http.StatusOK)
	})
}
