package policy_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/object/policy"
)

func TestWhatIsNotHonouredIsNamed(t *testing.T) {
	const options = "argocd.argoproj.io/sync-options"
	for _, c := range []struct{ key, value, named string }{
		{options, "Prune=false,Delete=confirm,ServerSideApply=true", ""},
		{options, "Force=true,Replace=true", ""},
		{options, "Replace=true", "Replace=true"},
		{options, "Delete=flase, Validate=false", "Delete=flase Validate=false"},
		{"argocd.argoproj.io/compare-options", "IgnoreExtraneous", "IgnoreExtraneous"},
		{"argocd.argoproj.io/hook", "PreSync,PostDelete,Later", "Later"},
		{"argocd.argoproj.io/tracking-id", "a:b,c", ""},
		{"link.argocd.argoproj.io/docs", "https://example.com", ""},
		{"kustomize.toolkit.fluxcd.io/ssa", "Override", ""},
		{"kustomize.toolkit.fluxcd.io/prune", "false", "false"},
		{"kustomize.toolkit.fluxcd.io/decrypt", "off", "off"},
		{"helm.toolkit.fluxcd.io/driftDetection", "disabled", ""},
		{"helm.sh/hook", "pre-install,test,pre-delete,pre-rollback", "pre-rollback"},
		{"helm.sh/chart", "web-1.0.0", ""},
	} {
		var want []string
		for word := range strings.FieldsSeq(c.named) {
			want = append(want, c.key+`: "`+word+`"`)
		}
		have := policy.Unhonoured(&metav1.ObjectMeta{Annotations: map[string]string{c.key: c.value}})
		if strings.Join(have, "\n") != strings.Join(want, "\n") {
			t.Errorf("%s: %s: have %q, want %q", c.key, c.value, have, want)
		}
	}
}

func TestAnUnknownKeyIsNamedWithoutItsValue(t *testing.T) {
	for _, key := range []string{"argocd.argoproj.io/from-a-later-release", "helm.sh/hook-output-log-policy", "fluxcd.io/ignore"} {
		have := policy.Unhonoured(&metav1.ObjectMeta{Annotations: map[string]string{key: "a,secret"}})
		if len(have) != 1 || have[0] != key {
			t.Errorf("%s gave %q", key, have)
		}
	}
}
