package test

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// A form is the manifests of one kind, as a row of places with the texts that each can
// hold. Not every choice is valid, so the API server is asked.
type (
	form  []place
	place []string
)

func always(text string) place       { return place{text} }
func optional(texts ...string) place { return append(place{""}, texts...) }

// choice says which text each place of a form holds.
type choice []int

func (f form) draw(random *rand.Rand) choice {
	c := make(choice, len(f))
	for i := range f {
		// Most manifests leave most things out.
		if random.IntN(2) == 0 {
			c[i] = random.IntN(len(f[i]))
		}
	}
	return c
}

// vary changes a few places, so that no change hides behind another that is refused.
func (f form) vary(random *rand.Rand, from choice) choice {
	c := slices.Clone(from)
	for changes := 1 + random.IntN(4); changes > 0; {
		i := random.IntN(len(f))
		if len(f[i]) > 1 {
			c[i] = (c[i] + 1 + random.IntN(len(f[i])-1)) % len(f[i])
			changes--
		}
	}
	return c
}

func (f form) manifest(name string, c choice) string {
	var text strings.Builder
	for i := range f {
		text.WriteString(f[i][c[i]] + " ")
	}
	return strings.ReplaceAll(text.String(), "$NAME", name)
}

func head(apiVersion, kind string) form {
	return form{always("{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: $NAME},")}
}

var podForm = form{
	always("template: {metadata: {labels: {app: $NAME},"),
	optional("annotations: {a: b},", "annotations: null,"),
	always("}, spec: {"),
	optional("serviceAccountName: admin,", "serviceAccountName: other,", "serviceAccount: admin,", "serviceAccount: other,"),
	optional("nodeSelector: {disk: ssd},", "nodeSelector: {disk: ssd, zone: a},"),
	optional("hostNetwork: true,", "dnsPolicy: Default,", "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]},"),
	optional("securityContext: {runAsUser: 1},", "securityContext: null,", "securityContext: {seccompProfile: {type: RuntimeDefault}},",
		"securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}},"),
	optional("terminationGracePeriodSeconds: 30,", "terminationGracePeriodSeconds: 5,"),
	optional("volumes: [{name: t}],", "volumes: [{name: t, emptyDir: {medium: Memory}}],", "volumes: [{name: t, configMap: {name: c}}],",
		"volumes: [{name: t, secret: {secretName: s}}],", "volumes: [{name: t, hostPath: {path: /t}}],", "volumes: [{name: t, configMap: null}],",
		"volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t}}]}}],"),
	always("containers: [{name: main,"),
	{"image: app:1,", "image: app:2,", "image: app:latest,", "image: app,"},
	optional("imagePullPolicy: Always,", "imagePullPolicy: IfNotPresent,"),
	optional("ports: [{containerPort: 80}],", "ports: [{containerPort: 80, protocol: UDP}],", "ports: [{containerPort: 80, name: web, protocol: TCP}],"),
	optional("env: [{name: A, value: a}],", "env: [{name: A}],", "env: null,", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],",
		"env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}],"),
	optional("livenessProbe: {httpGet: {port: 80}},", "livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3},", "livenessProbe: null,",
		"livenessProbe: {exec: {command: [ok]}},", "livenessProbe: {grpc: {port: 80}},"),
	optional("lifecycle: {preStop: {httpGet: {port: 80}}},", "lifecycle: {preStop: {sleep: {seconds: 1}}},"),
	optional("resources: {},", "resources: {limits: {cpu: 1}},", "resources: {requests: {cpu: 0.5}},", "resources: null,"),
	always("}],"),
}

func workloadForm(kind string, spec form) form {
	return slices.Concat(head("apps/v1", kind), form{always("spec: {selector: {matchLabels: {app: $NAME}},")}, spec, podForm, form{always("}}}}")})
}

var jobSpecForm = slices.Concat(
	form{optional("completions: 2,", "completions: 2, completionMode: Indexed,"), optional("parallelism: 2,"), optional("backoffLimit: 6,", "backoffLimit: 1,"),
		optional("ttlSecondsAfterFinished: 600,"), optional("podReplacementPolicy: Failed,", "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]},")},
	podForm, form{always("restartPolicy: Never}}")})

var forms = map[string]form{
	"Deployment": workloadForm("Deployment", form{
		always("replicas: 0,"),
		optional("strategy: {},", "strategy: null,", "strategy: {type: Recreate},", "strategy: {type: RollingUpdate},", "strategy: {rollingUpdate: {maxSurge: 2}},"),
		optional("revisionHistoryLimit: 10,", "revisionHistoryLimit: 2,"),
		optional("minReadySeconds: 700, progressDeadlineSeconds: 800,", "minReadySeconds: 5,"),
	}),
	"StatefulSet": workloadForm("StatefulSet", form{
		always("replicas: 0,"),
		optional("updateStrategy: {type: OnDelete},", "updateStrategy: {type: RollingUpdate},", "updateStrategy: {rollingUpdate: {partition: 1}},"),
		optional("podManagementPolicy: OrderedReady,", "podManagementPolicy: Parallel,"),
		optional("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},", "ordinals: {start: 1},"),
	}),
	"DaemonSet": workloadForm("DaemonSet", form{
		optional("updateStrategy: {type: OnDelete},", "updateStrategy: {type: RollingUpdate},", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},"),
	}),
	"Job": slices.Concat(head("batch/v1", "Job"), form{always("spec: {suspend: true,")}, jobSpecForm, form{always("}}")}),
	"CronJob": slices.Concat(head("batch/v1", "CronJob"), form{
		always(`spec: {suspend: true, schedule: "0 0 1 1 *",`), optional("concurrencyPolicy: Forbid,"), optional("timeZone: Etc/UTC,"), always("jobTemplate: {spec: {"),
	}, jobSpecForm, form{always("}}}}")}),
	"Service": append(head("v1", "Service"),
		always("spec: {"),
		optional("type: ClusterIP,", "clusterIP: None,", "type: NodePort,", "type: LoadBalancer,", "type: ExternalName, externalName: example.com,",
			"type: LoadBalancer, externalTrafficPolicy: Local,", "type: LoadBalancer, allocateLoadBalancerNodePorts: false,", "externalIPs: [192.0.2.1],"),
		optional("selector: {app: a},", "selector: {app: a, tier: b},"),
		place{"ports: [{port: 80}],", "ports: [{port: 80, targetPort: 8080}],", "ports: [{name: a, port: 80}, {name: b, port: 443}],", "ports: [{name: a, port: 81, protocol: UDP}],"},
		optional("sessionAffinity: ClientIP,", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}},"),
		// PreferDualStack is left out, since kube-apiserver panics when such a Service turns headless.
		optional("ipFamilyPolicy: SingleStack,", "ipFamilies: [IPv4],"),
		optional("internalTrafficPolicy: Local,"),
		always("}}")),
	"NetworkPolicy": append(head("networking.k8s.io/v1", "NetworkPolicy"),
		place{"spec: {podSelector: {},", "spec: {podSelector: {matchLabels: {app: a}},"},
		optional("ingress: [{}],", "ingress: [],", "ingress: [{ports: [{port: 80}]}],"),
		optional("egress: [{}],", "egress: [],", "egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}],"),
		optional("policyTypes: [Ingress],", "policyTypes: [Egress],"),
		always("}}")),
	"Ingress": append(head("networking.k8s.io/v1", "Ingress"),
		always("spec: {rules: [{host: example.com}],"),
		optional("defaultBackend: {service: {name: a, port: {number: 80}}},", "defaultBackend: {service: {name: a, port: {name: web}}},",
			"defaultBackend: {resource: {kind: Bucket, name: a}},"),
		optional("ingressClassName: a,"), optional("tls: [{secretName: s}],"),
		always("}}")),
	"HorizontalPodAutoscaler": append(head("autoscaling/v2", "HorizontalPodAutoscaler"),
		always("spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent},"),
		optional("minReplicas: 1,", "minReplicas: 2,"),
		optional("metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}],"),
		optional("behavior: {scaleUp: {selectPolicy: Min}},", "behavior: {scaleDown: {stabilizationWindowSeconds: 5}},", "behavior: null,"),
		always("}}")),
	"PodDisruptionBudget": append(head("policy/v1", "PodDisruptionBudget"),
		always("spec: {selector: {matchLabels: {app: $NAME}},"), optional("minAvailable: 1,", "maxUnavailable: 50%,"), optional("unhealthyPodEvictionPolicy: AlwaysAllow,"), always("}}")),
	"PersistentVolumeClaim": append(head("v1", "PersistentVolumeClaim"),
		always("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}},"), optional("volumeMode: Filesystem,", "volumeMode: Block,"), optional("storageClassName: none,"), always("}}")),
	"ConfigMap":      append(head("v1", "ConfigMap"), optional("data: {a: b},", "data: {c: d},", "data: null,"), optional("binaryData: {a: YQ==},", "binaryData: {e: YQ==},"), always("}")),
	"Secret":         append(head("v1", "Secret"), optional("type: Opaque,", "type: example.com/other,"), optional("stringData: {a: b},", "data: {c: YQ==},"), always("}")),
	"ServiceAccount": append(head("v1", "ServiceAccount"), optional("automountServiceAccountToken: false,"), optional("imagePullSecrets: [{name: a}],"), optional("secrets: [{name: a}],"), always("}")),
	"RoleBinding": append(head("rbac.authorization.k8s.io/v1", "RoleBinding"),
		place{"roleRef: {kind: Role, name: a},", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a},", "roleRef: {kind: ClusterRole, name: view},"},
		optional("subjects: [{kind: User, name: a}],", "subjects: [{kind: ServiceAccount, name: a}],"), always("}")),
}
