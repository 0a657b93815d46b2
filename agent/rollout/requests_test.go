package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/object"
)

func TestHoldsOutliveTheirRecord(t *testing.T) {
	suspended := func(uid types.UID, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: uid, Annotations: map[string]string{object.AnnotationSuspend: value}}}
	}
	for name, c := range map[string]struct {
		seen                []*corev1.ConfigMap
		isSuspended, isOwed bool
	}{
		"resumed":                         {[]*corev1.ConfigMap{suspended("1", "")}, false, false},
		"deleted":                         {[]*corev1.ConfigMap{nil}, true, true},
		"made again before that was seen": {[]*corev1.ConfigMap{suspended("2", "")}, true, true},
		"put back":                        {[]*corev1.ConfigMap{nil, suspended("2", ""), suspended("2", "true")}, true, false},
		"put back and resumed":            {[]*corev1.ConfigMap{nil, suspended("2", "true"), suspended("2", "")}, false, false},
	} {
		var b Requests
		for _, seen := range append([]*corev1.ConfigMap{suspended("1", "true")}, c.seen...) {
			b.Read(seen)
		}
		if b.InForce.Suspend != c.isSuspended || b.Owed.Suspend != c.isOwed {
			t.Errorf("%s: have %+v", name, b)
		}
	}
}
