package health

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/holdfast-gitops/holdfast/internal/isolate"
)

// CEL counts the cost of a step only once it has ended, and one comparison can take hours. So a user's check runs in a worker.
var judgeInWorker = isolate.RegisterExpression("health check", judge)

type question struct {
	Check  Check
	Lua    string
	Object []byte
}

func (c *compiled) inWorker(live *unstructured.Unstructured) Verdict {
	encoded, _ := live.MarshalJSON() // It came from JSON.
	verdict, err := judgeInWorker.Evaluate(c.breaker, question{Check: c.Check, Lua: c.lua, Object: encoded})
	if err != nil {
		return unknown("its health check is over the cost limit: " + err.Error())
	}
	return verdict
}

// recent has a worker's compiled checks.
var recent = lru.New(256)

const maxReasonLength = 4096

func judge(q question) (verdict Verdict) {
	var live unstructured.Unstructured
	if err := live.UnmarshalJSON(q.Object); err != nil {
		return unknown("it cannot be read: " + err.Error())
	}
	if q.Lua != "" {
		verdict = runScript(q.Lua, &live)
	} else {
		verdict = compileOnce(q.Check).evaluate(&live)
	}
	verdict.Reason = verdict.Reason[:min(len(verdict.Reason), maxReasonLength)]
	return verdict
}

func compileOnce(c Check) *compiled {
	cached, _ := recent.Get(c)
	check, isKnown := cached.(*compiled)
	if !isKnown {
		check = &compiled{Check: c, programs: sync.OnceValues(c.compile)}
		recent.Add(c, check)
	}
	return check
}
