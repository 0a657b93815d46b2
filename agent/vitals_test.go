package agent

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestLivenessFailsWhileAStepIsOverdue(s *testing.T) {
	synctest.Test(s, func(s *testing.T) {
		a := &agent{}
		expect := func(want int) {
			s.Helper()
			reply := httptest.NewRecorder()
			if a.serveLiveness(reply, nil); reply.Code != want {
				s.Errorf("have %d %s, want %d", reply.Code, reply.Body, want)
			}
		}
		end := a.vitals.begin("a poll", pollTimeout)
		time.Sleep(pollTimeout)
		expect(http.StatusOK)
		time.Sleep(time.Second)
		expect(http.StatusInternalServerError)
		end()
		expect(http.StatusOK)
	})
}
