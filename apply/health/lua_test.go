package health_test

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/object"
)

func TestAScriptIsSandboxedAndBounded(t *testing.T) {
	for script, want := range map[string]sample{
		`return {status = obj.status.phases[2], message = "it has " .. #obj.status.phases}`: {want: object.Degraded, says: "it has 2"},
		`local os = require("os") return {status = os.time() > 0 and "Healthy"}`:            {want: object.Healthy},
		`return {status = "Suspended"}`:                                                     {want: waitsForPerson},
		`return {status = "Fine"}`:                                                          {want: object.HealthUnknown, says: "no valid status"},
		`return {status = obj.spec.missing.field}`:                                          {want: object.HealthUnknown, says: "script fails"},
		`io.open("/etc/hostname") return {status = "Healthy"}`:                              {want: object.HealthUnknown, says: "script fails"},
		`os.getenv("PATH") return {status = "Healthy"}`:                                     {want: object.HealthUnknown, says: "script fails"},
		`loadfile("/etc/hostname") return {status = "Healthy"}`:                             {want: object.HealthUnknown, says: "script fails"},
		`while true do end`: {want: object.HealthUnknown},
	} {
		want.kind, want.fields = thing, "status: {phases: [Healthy, Degraded]}"
		judge(t, health.Prepare(nil, []health.Script{{Group: "*.com", Kind: "*", Lua: script}}, &isolate.Breaker{}), []sample{want})
	}
}
