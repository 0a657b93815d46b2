package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/object"
)

func live(t *testing.T, apiVersion, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, generation: 2, creationTimestamp: '2026-01-01T00:00:00Z'}, %s}", apiVersion, kind, fields)
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestKstatusIsCorrected(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, fields string
		want                     object.HealthState
	}{
		{"batch/v1", "Job", "status: {startTime: x, active: 1}", object.Progressing},
		{"batch/v1", "Job", "status: {conditions: [{type: Complete, status: 'True'}]}", object.Healthy},
		{"batch/v1", "Job", "status: {conditions: [{type: Failed, status: 'True'}]}", object.Degraded},
		{"batch/v1", "Job", "spec: {suspend: true}", object.Healthy},
		{"v1", "Pod", "status: {phase: Failed}", object.Degraded},
		{"v1", "Service", "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", object.Progressing},
		{"v1", "Service", "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}, status: {loadBalancer: {ingress: [{ip: x}]}}", object.Healthy},
		{"v1", "PersistentVolumeClaim", "spec: {storageClassName: late}, status: {phase: Pending}", object.Healthy},
		{"v1", "PersistentVolumeClaim", "status: {phase: Pending}", object.Progressing},
		{"apps/v1", "Deployment", "spec: {paused: true, replicas: 3}", object.Healthy},
		{"apiregistration.k8s.io/v1", "APIService", "status: {conditions: [{type: Available, status: 'False'}]}", object.Progressing},
	} {
		if have := Of(live(t, c.apiVersion, c.kind, c.fields)); have.State != c.want {
			t.Errorf("%s with %s is %v, want %s", c.kind, c.fields, have, c.want)
		}
	}
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fresh, reported := live(t, "example.com/v1", "Thing", ""), live(t, "example.com/v1", "Thing", "status: {a: b}")
	if Unreported(fresh, created.Add(time.Second)) != 9*time.Second || Unreported(fresh, created.Add(time.Minute)) != 0 || Unreported(reported, created) != 0 {
		t.Errorf("a new custom resource is not waited for as it should be")
	}
}

func TestCheck(t *testing.T) {
	check, err := NewCheck("status.ready >= spec.size", "status.busy", "status.items.all(a, status.items.all(b, status.items.all(c, c == 0)))")
	if err != nil {
		t.Fatal(err)
	}
	for status, want := range map[string]object.HealthState{
		"":                                object.Progressing,
		"ready: 2":                        object.Healthy,
		"ready: 2, observedGeneration: 1": object.Progressing,
		"ready: 2, busy: true":            object.Progressing,
		"ready: 2, items: [0]":            object.Degraded,
		"ready: 2, items: [" + strings.Repeat("0,", 200) + "]": object.HealthUnknown,
	} {
		if have := check.Of(live(t, "example.com/v1", "Thing", "spec: {size: 2}, status: {"+status+"}")); have.State != want {
			t.Errorf("the status %.40q is %v, want %s", status, have, want)
		}
	}
}
