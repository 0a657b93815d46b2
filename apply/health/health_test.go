package health_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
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

// waitsForPerson stands for Progressing with a stopped clock.
const waitsForPerson object.HealthState = "Paused"

type sample struct {
	kind, fields string
	want         object.HealthState
	says         string
}

func judge(t *testing.T, checks health.Checks, samples []sample) {
	t.Helper()
	for _, s := range samples {
		apiVersion, kind, _ := strings.Cut(s.kind, " ")
		have := health.Of(live(t, apiVersion, kind, s.fields), checks)
		if have.Awaits == health.Person && have.State == object.Progressing {
			have.State = waitsForPerson
		}
		if have.State != s.want || !strings.Contains(have.Reason, s.says) {
			t.Errorf("%s with %.200s is %v, want %s that says %q", s.kind, s.fields, have, s.want, s.says)
		}
	}
}

func TestKstatusIsCorrected(t *testing.T) {
	const onDelete = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
	judge(t, nil, []sample{
		{"batch/v1 Job", "status: {startTime: x, active: 1}", object.Progressing, ""},
		{"batch/v1 Job", "status: {conditions: [{type: Complete, status: 'True'}]}", object.Healthy, ""},
		{"batch/v1 Job", "status: {conditions: [{type: Failed, status: 'True'}]}", object.Degraded, ""},
		{"batch/v1 Job", "spec: {suspend: true}", object.Healthy, ""},
		{"v1 Pod", "status: {phase: Failed, reason: Evicted}", object.Degraded, "Evicted"},
		{"v1 Service", "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", object.Progressing, ""},
		{"v1 Service", "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}, status: {loadBalancer: {ingress: [{ip: x}]}}", object.Healthy, ""},
		{"v1 PersistentVolumeClaim", "spec: {storageClassName: late}, status: {phase: Pending}", object.Healthy, ""},
		{"v1 PersistentVolumeClaim", "status: {phase: Pending}", object.Progressing, ""},
		{"apps/v1 Deployment", "spec: {paused: true, replicas: 3}", waitsForPerson, "before it has any pod"},
		{"apps/v1 Deployment", "spec: {paused: true, replicas: 3}, status: {replicas: 4, updatedReplicas: 1}", waitsForPerson, "1 of 4 updated"},
		{"apps/v1 Deployment", "spec: {paused: true, replicas: 2}, status: {replicas: 2, updatedReplicas: 2}", object.Progressing, "0 of 2 ready"},
		{"apps/v1 Deployment", `spec: {replicas: 1}, status: {conditions: [{type: ReplicaFailure, status: 'True', message: 'pods "a-x7" is forbidden: quota'}]}`,
			object.Progressing, "0 of 1 ready: a pod is forbidden: quota"},
		{"apps/v1 StatefulSet", onDelete + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 2}", object.Healthy, ""},
		{"apps/v1 StatefulSet", onDelete + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 1}", object.Progressing, "1 of 2 ready"},
		{"apps/v1 DaemonSet", onDelete + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 3}", object.Healthy, ""},
		{"apps/v1 DaemonSet", onDelete + "status: {desiredNumberScheduled: 0, numberReady: 0}", object.Progressing, "has not seen"},
		{"apps/v1 Deployment", "spec: {paused: true, replicas: 3}, status: {conditions: [{type: ReplicaFailure, status: 'True', message: no quota}]}", object.Progressing, "no quota"},
		{"apps/v1 StatefulSet", "spec: {replicas: 1, minReadySeconds: 600}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}", object.Progressing, "0 of 1 available"},
		{"apps/v1 StatefulSet", "spec: {replicas: 1, minReadySeconds: 600}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, availableReplicas: 1}", object.Healthy, ""},
		{"v1 ReplicationController", "spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 1}", object.Progressing, "1 of 2 ready"},
		{"v1 ReplicationController", "spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 2}", object.Healthy, ""},
		{"v1 PersistentVolume", "status: {phase: Failed, message: no such disk}", object.Degraded, "no such disk"},
		{"v1 PersistentVolumeClaim", "status: {phase: Bound, conditions: [{type: ControllerResizeError, status: 'True', message: too large}]}", object.Degraded, "too large"},
		{"apiregistration.k8s.io/v1 APIService", "status: {conditions: [{type: Available, status: 'False'}]}", object.Progressing, ""},
	})
}

const thing = "example.com/v1 Thing"

func TestGeneralRules(t *testing.T) {
	with := func(conditions string) string { return "status: {conditions: [" + conditions + "]}" }
	judge(t, nil, []sample{
		{thing, "", object.Healthy, ""},
		{thing, with("{type: Ready, status: 'False', reason: Waiting}"), object.Progressing, "Ready is False: Waiting"},
		{thing, with("{type: Ready, status: false, reason: SyncFailed, message: no key}"), object.Degraded, "no key"},
		{thing, with("{type: Ready, status: 'True'}, {type: Synced, status: 'False'}"), object.Degraded, "Synced"},
		{thing, with("{type: Ready, status: 'True'}, {type: BackupFailed, status: 'True'}, {type: CacheReady, status: 'False'}"), object.Healthy, ""},
		{thing, with("{type: Reconciling, status: 'True'}, {type: Ready, status: 'False', reason: Failed}"), object.Progressing, ""},
		{thing, with("{type: Degraded, status: 'False', reason: NoErrors}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}"), object.Healthy, ""},
		{thing, "status: {ancestors: [{conditions: [{type: Accepted, status: 'False', message: no target}]}]}", object.Degraded, "no target"},
		{thing, "status: {phase: CreateFailed, message: no disk}", object.Degraded, "its phase is CreateFailed: no disk"},
		{thing, "status: {state: provisioning}", object.Progressing, "provisioning"},
		{thing, "status: {phase: Running, lastBackupStatus: Failed}", object.Healthy, ""},
		{thing, "spec: {replicas: 2}, status: {readyReplicas: 1}", object.Progressing, "1 of 2"},
		{thing, "spec: {replicas: 3}, status: {replicas: 3, unavailableReplicas: 3}", object.Progressing, "0 of 3"},
		{thing, with("{type: ScalingActive, status: 'True', reason: ValidMetricFound}"), object.Healthy, ""},
		{thing, "status: {listeners: [{conditions: [{type: Conflicted, status: 'False', reason: NoConflicts}]}]}", object.Healthy, ""},
		{thing, with("{type: NodesReady, status: 'False'}"), object.Progressing, "NodesReady"},
		{thing, with("{type: Progressing, status: 'True', reason: PodsNotReady}"), object.Progressing, "PodsNotReady"},
		{thing, "status: {phase: FailoverFailed}", object.Degraded, "FailoverFailed"},
		{thing, "status: {conditions: {Ready: {status: 'False'}}}", object.Progressing, "Ready is False"},
		{thing, with("{type: ready, status: 'FALSE'}"), object.Progressing, "Ready is False"},
		{thing, with("{type: Available, status: 'True'}, {type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}"), object.Degraded, "Deadline"},
		{thing, "status: {ready: 'False'}", object.Progressing, "status.ready is false"},
		{thing, "status: {phase: ImagePullBackOff}", object.Degraded, "ImagePullBackOff"},
		{thing, "status: {phase: Unreachable}", object.Degraded, "Unreachable"},
		{thing, "status: {phase: NotAvailable}", object.Progressing, "NotAvailable"},
		{thing, "status: {conditions: broken}", object.HealthUnknown, "status.conditions"},
		{thing, "status: {observedGeneration: abc}", object.HealthUnknown, "status.observedGeneration"},
	})
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fresh, reported := live(t, "example.com/v1", "Thing", ""), live(t, "example.com/v1", "Thing", "status: {a: b}")
	if health.Grace(fresh, nil, created.Add(time.Second)) != 9*time.Second || health.Grace(fresh, nil, created.Add(time.Minute)) != 0 || health.Grace(reported, nil, created) != 0 {
		t.Errorf("a new custom resource is not waited for as it should be")
	}
}

func compile(t *testing.T, checks ...health.Check) health.Checks {
	t.Helper()
	for _, c := range checks {
		if err := c.CheckExpressions(); err != nil {
			t.Fatal(err)
		}
	}
	return health.Prepare(checks, nil, &isolate.Breaker{})
}

func TestMain(m *testing.M) {
	isolate.ServeIfChild(func() {})
	m.Run()
}

func TestAStatusThatIsBehindIsProgressingUnderEveryKindOfCheck(t *testing.T) {
	checks := compile(t, health.Check{APIVersion: "example.com/v1", Kind: "Checked", Current: "true"})
	for _, kind := range []string{thing, "example.com/v1 Checked", "cert-manager.io/v1 Issuer"} {
		for generation, want := range map[string]object.HealthState{"1": object.Progressing, "'1'": object.Progressing, "2": object.Healthy, "'2'": object.Healthy} {
			judge(t, checks, []sample{
				{kind, "status: {observedGeneration: " + generation + ", conditions: [{type: Ready, status: 'True'}]}", want, ""},
				{kind, "status: {conditions: [{type: Old, observedGeneration: 1}, {type: Ready, status: 'True', observedGeneration: " + generation + "}]}", want, ""},
			})
		}
	}
}

func TestARolloutWaitsForAPersonOnlyInAPauseWithoutEnd(t *testing.T) {
	const rollout, steps = "argoproj.io/v1alpha1 Rollout", "spec: {strategy: {canary: {steps: [{pause: {duration: 1h}}, {pause: {}}]}}}, "
	judge(t, nil, []sample{
		{rollout, "status: {observedGeneration: '2', phase: Healthy}", object.Healthy, ""},
		{rollout, "status: {phase: Paused}", waitsForPerson, "paused"},
		{rollout, steps + "status: {phase: Paused, message: CanaryPauseStep, currentStepIndex: 0}", object.Progressing, "CanaryPauseStep"},
		{rollout, steps + "status: {phase: Paused, message: CanaryPauseStep, currentStepIndex: 1}", waitsForPerson, "CanaryPauseStep"},
		{rollout, "spec: {paused: true}, status: {phase: Degraded, message: aborted}", object.Degraded, "aborted"},
	})
}

func TestRulesSeePastAStatusOfAnEarlierManifest(t *testing.T) {
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	judge(t, nil, []sample{
		{"external-secrets.io/v1 ExternalSecret", "spec: {}, status: {syncedResourceVersion: 1-a, " + ready + "}", object.Progressing, ""},
		{"external-secrets.io/v1 ExternalSecret", "spec: {}, status: {syncedResourceVersion: 2-a, " + ready + "}", object.Healthy, ""},
		{"monitoring.coreos.com/v1 Prometheus", "status: {replicas: 2, updatedReplicas: 1, conditions: [{type: Available, status: 'True'}]}", object.Progressing, ""},
		{"kafka.strimzi.io/v1beta2 Kafka", "status: {observedGeneration: 1, conditions: [{type: ReconciliationPaused, status: 'True'}]}", waitsForPerson, ""},
		{"rabbitmq.com/v1beta1 RabbitmqCluster", "status: {observedGeneration: 1, conditions: [{type: ReconcileSuccess, status: 'False', message: no TLS}]}", object.Progressing, "no TLS"},
		{"cert-manager.io/v1 Issuer", "status: {conditions: broken}", object.HealthUnknown, "status.conditions"},
	})
}

func TestChecks(t *testing.T) {
	checks := compile(t,
		health.Check{APIVersion: "example.com/v1", Kind: "Thing", Current: "status.ready >= spec.size", InProgress: "status.busy", Paused: "conditions.Gate.status == 'True'",
			Failed: "status.items.all(a, status.items.all(b, status.items.all(c, c == 0)))", Message: "'it says ' + status.why"},
		health.Check{APIVersion: "*.com/v1", Kind: "*", Current: "false", Message: "'any com'"},
		health.Check{APIVersion: "*", Kind: "*", Current: "false", Message: "'any'"},
	)
	const size = "spec: {size: 2}, "
	judge(t, checks, []sample{
		{thing, size, object.Progressing, "not yet current"},
		{thing, size + "status: {ready: 2}", object.Healthy, ""},
		{thing, size + "status: {ready: 2, busy: true, why: wait}", object.Progressing, "it says wait"},
		{thing, size + "status: {ready: 2, items: [0], message: own words}", object.Degraded, "has failed: own words"},
		{thing, size + "status: {ready: 2, conditions: [{type: Gate, status: 'True'}]}", waitsForPerson, ""},
		{"bitnami.com/v1alpha1 SealedSecret", "", object.Progressing, "any com"},
		{"apps/v1 Deployment", "", object.Progressing, "any"},
		{"v1 ConfigMap", "", object.Healthy, ""},
	})
	// This comes last. On a slow machine it meets the limit on time before that on steps, and then all these checks fail for a while.
	judge(t, checks, []sample{{thing, size + "status: {ready: 2, items: [" + strings.Repeat("0,", 200) + "]}", object.HealthUnknown, "over the cost limit"}})
}

func TestACheckThatCanMatchNothingIsAnError(t *testing.T) {
	for written, isValid := range map[string]bool{
		"bitnami.com/v1alpha1 *": true, "*.aws/v1 Bucket": true, "* *": true, "v1 Pod": true, "apps/v1 *": true, "acid.zalan.do/v1 postgresql": true,
		"bitnami.com SealedSecret": false, "a/b/c X": false, "Example.com/v1 X": false, "a.io/v1 Sealed*": false, "a.io/v1 A,B": false,
		"v1 ConfigMap": false, "apps/v1 Deploymnet": false, "v1 Deployment": false, "rbac.authorization.k8s.io/v1 *": false,
	} {
		apiVersion, kind, _ := strings.Cut(written, " ")
		err := health.Check{APIVersion: apiVersion, Kind: kind, Current: "true"}.Validate()
		if isValid != (err == nil) || err != nil && !strings.Contains(err.Error(), "can match nothing") {
			t.Errorf("%s gave %v", written, err)
		}
	}
}

func TestEveryRuleIsValidWaitsForAStatusAndIsInTheManual(t *testing.T) {
	file, err := os.ReadFile("rules.yaml")
	if err == nil {
		err = yaml.Unmarshal(file, new([]health.Check), yaml.DisallowUnknownFields)
	}
	manual, manualErr := os.ReadFile("../../docs/reference/health.md")
	if err != nil || manualErr != nil {
		t.Fatal(err, manualErr)
	}
	kinds := map[string][]string{}
	for _, rule := range health.Rules() {
		if err := rule.Validate(); err != nil {
			t.Errorf("%s %s: %v", rule.APIVersion, rule.Kind, err)
		}
		judge(t, nil, []sample{{strings.ReplaceAll(rule.APIVersion+" "+rule.Kind, "*", "x"), "spec: {}", object.Progressing, "no controller"}})
		kinds[rule.Group()] = append(kinds[rule.Group()], strings.ReplaceAll(rule.Kind, "*", "all others"))
	}
	var rows []string
	for group, names := range kinds {
		rows = append(rows, fmt.Sprintf("| `%s` | %s |\n", group, strings.TrimSuffix(strings.Join(names, ", "), " others")))
	}
	slices.Sort(rows)
	if table := "| API group | Kinds |\n|---|---|\n" + strings.Join(rows, "") + "\n"; !strings.Contains(string(manual), table) {
		t.Errorf("docs/reference/health.md lacks this table:\n%s", table)
	}
}

func TestACauseNamesTheContainerAndQuotesNoLog(t *testing.T) {
	const crashed = "restartCount: 3, lastState: {terminated: {exitCode: 137, reason: OOMKilled, message: LOG}}"
	for status, want := range map[string]string{
		"containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s}}, " + crashed + "}]": "container app keeps crashing (CrashLoopBackOff), with exit code 137 (OOMKilled)",
		"containerStatuses: [{name: app, state: {running: {}}, " + crashed + "}]":                                                "container app keeps crashing (CrashLoopBackOff), with exit code 137 (OOMKilled)",
		"containerStatuses: [{name: app, ready: true, " + crashed + "}]":                                                         "",
		"initContainerStatuses: [{name: init, state: {terminated: {exitCode: 3, reason: Error, message: LOG}}}]":                 "container init ended with exit code 3",
		"containerStatuses: [{name: app, image: old, state: {waiting: {reason: ErrImagePull, message: not found}}}]":             "container app cannot pull the image new (ImagePullBackOff): not found",
		"containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerConfigError, message: no secret}}}]":           "container app cannot start (CreateContainerConfigError): no secret",
		"containerStatuses: [{name: app, state: {waiting: {reason: PostStartHookError, message: LOG}}}]":                         "container app cannot start (PostStartHookError)",
		"containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]":                                        "",
		"conditions: [{type: PodScheduled, status: 'False', message: 'Insufficient cpu. preemption: none'}]":                     "it cannot be scheduled: Insufficient cpu.",
	} {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte("{spec: {containers: [{name: app, image: new}]}, status: {"+status+"}}"), &pod); err != nil {
			t.Fatal(err)
		}
		if have := health.OfPod(&pod); have != want {
			t.Errorf("%s gives %q, want %q", status, have, want)
		}
	}
	probe := corev1.Event{Reason: "Unhealthy", Message: "Readiness probe failed: LOG", InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{app}"}}
	if have := health.OfWarnings([]corev1.Event{probe}); have != "container app: Readiness probe failed" {
		t.Errorf("a failed probe gives %q", have)
	}
}

func FuzzStatus(f *testing.F) {
	f.Add(`{"conditions":[{"type":"Ready","status":false,"observedGeneration":"1"},3],"phase":{"state":[]},"ready":{},"parents":[1,{"conditions":{}}]}`)
	f.Add(`[{"error":{"message":1}}]`)
	f.Fuzz(func(t *testing.T, status string) {
		for _, head := range []string{`"example.com/v1","kind":"Thing"`, `"argoproj.io/v1alpha1","kind":"Rollout"`, `"v1","kind":"Pod"`, `"apps/v1","kind":"Deployment"`} {
			have := health.Of(manifest.Parse([]byte(`{"apiVersion":`+head+`,"status":`+status+`}`)), nil)
			if have.State == "" || (have.Reason == "") != (have.State == object.Healthy) {
				t.Errorf("%s is %v", head, have)
			}
		}
	})
}

func TestWhatLooksReadyAndDoesNotWorkIsNotHealthy(t *testing.T) {
	const accepted = "conditions: [{type: Accepted, status: 'True'}]"
	for _, c := range []struct{ apiVersion, kind, ill, well string }{
		{"autoscaling/v2", "HorizontalPodAutoscaler",
			"status: {conditions: [{type: AbleToScale, status: 'False', reason: FailedGetScale}]}",
			"status: {conditions: [{type: AbleToScale, status: 'True'}, {type: ScalingActive, status: 'False', reason: ScalingDisabled}]}"},
		{"gateway.networking.k8s.io/v1", "HTTPRoute",
			"spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, " + accepted + "}, {conditions: [broken]}]}",
			"spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, " + accepted + "}]}"},
		{"apps/v1", "Deployment",
			"spec: {paused: true, replicas: 1}, status: {observedGeneration: 2}",
			"spec: {paused: true, replicas: 0}, status: {observedGeneration: 2}"},
		{"gateway.networking.k8s.io/v1", "HTTPRoute",
			"spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, " + accepted + "}]}",
			"spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, " + accepted + "}, {parentRef: {name: b}, " + accepted + "}]}"},
		{"postgresql.cnpg.io/v1", "Cluster",
			"spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}",
			"spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 3}"},
		{"kafka.strimzi.io/v1beta2", "KafkaConnector",
			"status: {conditions: [{type: Ready, status: 'True'}], connectorStatus: {connector: {state: RUNNING}, tasks: [{state: FAILED}]}}",
			"status: {conditions: [{type: Ready, status: 'True'}], connectorStatus: {connector: {state: RUNNING}, tasks: [{state: RUNNING}]}}"},
	} {
		for fields, isWell := range map[string]bool{c.ill: false, c.well: true} {
			if verdict := health.Of(live(t, c.apiVersion, c.kind, fields), nil); (verdict.State == object.Healthy) != isWell {
				t.Errorf("%s with %s is %v", c.kind, fields, verdict)
			}
		}
	}
}

func TestAnAutoscalerOfTheFirstVersionHasItsConditionsInAnAnnotation(t *testing.T) {
	for status, want := range map[string]object.HealthState{"False": object.Progressing, "True": object.Healthy} {
		scaler := live(t, "autoscaling/v1", "HorizontalPodAutoscaler", "status: {}")
		scaler.SetAnnotations(map[string]string{"autoscaling.alpha.kubernetes.io/conditions": `[{"type": "AbleToScale", "status": "` + status + `"}]`})
		if verdict := health.Of(scaler, nil); verdict.State != want {
			t.Errorf("with AbleToScale %s it is %v", status, verdict)
		}
	}
}
