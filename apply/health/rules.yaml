# The built-in rules, in the format of healthChecks. Each follows its project's own API types,
# and names only kinds that its controller gives a status. docs/reference/health.md lists them.

# Argo Rollouts. A rollout has had a phase since 1.0. A pause that ends by itself waits for no person.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  paused: >-
    status.?phase.orValue('') != 'Degraded' && (spec.?paused.orValue(false) || status.phase == 'Paused' &&
    !(status.?message.orValue('') != 'InconclusiveAnalysisRun' &&
      (spec.?strategy.?canary.?steps[?int(status.?currentStepIndex.orValue(0))].?pause.?duration.hasValue() ||
       spec.?strategy.?blueGreen.?autoPromotionSeconds.orValue(0) > 0 && spec.strategy.blueGreen.?autoPromotionEnabled.orValue(true))))
  inProgress: metadata.annotations['rollout.argoproj.io/workload-generation'] != status.workloadObservedGeneration
  failed: >-
    status.phase == 'Degraded' || !has(status.phase) &&
    (conditions.InvalidSpec.status == 'True' || conditions.Progressing.reason in ['ProgressDeadlineExceeded', 'RolloutAborted'])
  current: >-
    status.phase == 'Healthy' || !has(status.phase) && status.updatedReplicas >= spec.?replicas.orValue(1) &&
    status.availableReplicas >= status.updatedReplicas && status.replicas == status.updatedReplicas
  message: "status.phase == 'Paused' ? 'it is paused: ' + status.message : status.message"
- &analysis
  apiVersion: argoproj.io/v1alpha1
  kind: AnalysisRun
  paused: status.phase == 'Inconclusive'
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Successful'
- {<<: *analysis, kind: Experiment}

# Argo CD and Argo Events. A CronWorkflow gets no status before its first run, and so is left to the general rules.
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  failed: conditions.ErrorOccurred.status == 'True' || conditions.ResourcesUpToDate.status == 'False'
  current: conditions.ResourcesUpToDate.status == 'True' && conditions.?RolloutProgressing.?status.orValue('') != 'True'
  message: "conditions.ResourcesUpToDate.status == 'False' ? conditions.ResourcesUpToDate.message : ''"
- apiVersion: argoproj.io/v1alpha1
  kind: EventBus
  failed: conditions.Configured.status == 'False' || conditions.Deployed.status == 'False'
  current: conditions.Deployed.status == 'True'

# AWS Controllers for Kubernetes. A recoverable error is tried again.
- apiVersion: "*.services.k8s.aws/v1alpha1"
  kind: "*"
  failed: conditions['ACK.Terminal'].status == 'True'
  current: conditions['ACK.ResourceSynced'].status == 'True'
  message: >-
    ['ACK.Terminal', 'ACK.Recoverable'].filter(t, t in conditions && conditions[t].status == 'True').map(t, conditions[t].message)[0]

# cert-manager. A certificate that is being renewed stays Ready.
- apiVersion: cert-manager.io/v1
  kind: Certificate
  inProgress: conditions.Issuing.status == 'True' && conditions.?Ready.?status.orValue('') != 'True'
  failed: conditions.Ready.status == 'False'
  current: conditions.Ready.status == 'True'
  message: "conditions.Issuing.reason == 'Failed' ? conditions.Issuing.message : ''"
- &ready
  apiVersion: cert-manager.io/v1
  kind: Issuer
  failed: conditions.Ready.status == 'False'
  current: conditions.Ready.status == 'True'
- {<<: *ready, kind: ClusterIssuer}

# CloudNativePG. Its phases are sentences.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  paused: status.phase in ['Waiting for user action', 'Cluster upgrade delayed']
  failed: status.phase.matches('(?i)^failing over|unrecoverable|^unable to|invalid|cannot')
  current: >-
    status.phase == 'Cluster in healthy state' && status.?readyInstances.orValue(0) >= spec.?instances.orValue(0) ||
    conditions['cnpg.io/hibernation'].status == 'True'
  message: >-
    status.phase == 'Cluster in healthy state' ? string(status.?readyInstances.orValue(0)) + ' of ' + string(spec.instances) + ' instances ready' :
    status.phase + (has(status.phaseReason) ? ': ' + status.phaseReason : '')

# Cluster API. Ready became Available in v1beta2.
- &provisioned
  apiVersion: cluster.x-k8s.io/v1beta1
  kind: Cluster
  failed: status.phase == 'Failed' || has(status.failureMessage) || conditions.Ready.status == 'False' && conditions.Ready.severity == 'Error'
  current: status.phase == 'Provisioned' && !['Ready', 'Available'].exists(t, t in conditions && conditions[t].status != 'True')
- &running
  <<: *provisioned
  kind: Machine
  current: status.phase == 'Running' && !['Ready', 'Available'].exists(t, t in conditions && conditions[t].status != 'True')
- <<: *running
  kind: MachineDeployment
  inProgress: >-
    status.phase == 'Running' &&
    (conditions.RollingOut.status == 'True' || status.upToDateReplicas < spec.replicas || status.updatedReplicas < spec.replicas)
- <<: *provisioned
  kind: MachinePool
  current: status.phase in ['Running', 'Scaling'] && !['Ready', 'Available'].exists(t, t in conditions && conditions[t].status != 'True')
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: MachineHealthCheck
  failed: status.?currentHealthy.orValue(0) < status.expectedMachines || conditions.RemediationAllowed.status == 'False'
  current: has(status.observedGeneration) || has(status.expectedMachines)
  message: string(status.?currentHealthy.orValue(0)) + ' of ' + string(status.expectedMachines) + ' machines are healthy'
- <<: *provisioned
  apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: AWSManagedControlPlane
  current: status.ready && conditions.Ready.status == 'True' && conditions.?EKSControlPlaneUpdating.?status.orValue('') != 'True'

# Config Connector
- apiVersion: "*.cnrm.cloud.google.com/v1beta1"
  kind: "*"
  failed: conditions.Ready.status == 'False' && !(conditions.Ready.reason in ['Creating', 'Updating', 'Deleting', 'DependencyNotReady', 'DependencyNotFound'])
  current: conditions.Ready.status == 'True' || kind == 'ServiceMapping'
- apiVersion: "*core.cnrm.cloud.google.com/v1beta1"
  kind: "*"
  failed: "!status.healthy"
  current: status.healthy || kind == 'ServiceMapping'
  message: status.errors[0]

# Contour. An orphaned proxy is one that no root includes.
- apiVersion: projectcontour.io/v1
  kind: HTTPProxy
  failed: status.currentStatus in ['invalid', 'orphaned']
  current: status.currentStatus == 'valid'
  message: conditions.Valid.errors[0].message
- apiVersion: projectcontour.io/v1alpha1
  kind: ExtensionService
  failed: conditions.Valid.status == 'False'
  current: conditions.Valid.status == 'True'
  message: conditions.Valid.errors[0].message

# Crossplane, and Upbound's providers, whose configurations have no conditions.
- &package
  apiVersion: pkg.crossplane.io/v1
  kind: Provider
  inProgress: conditions.Healthy.message.matches('health is "Unknown"')
  failed: conditions.Healthy.status == 'False' || conditions.Installed.status == 'False' && conditions.Installed.message != ''
  current: conditions.Installed.status == 'True' && conditions.Healthy.status == 'True'
- {<<: *package, kind: Configuration}
- {<<: *package, kind: Function}
- &revision
  apiVersion: pkg.crossplane.io/v1
  kind: ProviderRevision
  failed: "['Healthy', 'RevisionHealthy', 'RuntimeHealthy'].exists(t, conditions[t].status == 'False')"
  current: conditions.Healthy.status == 'True' || conditions.RevisionHealthy.status == 'True'
- {<<: *revision, kind: ConfigurationRevision}
- {<<: *revision, kind: FunctionRevision}
- apiVersion: "*.upbound.io/v1beta1"
  kind: "*"
  failed: conditions.Synced.status == 'False' && conditions.Synced.reason != 'ReconcilePaused' || conditions.LastAsyncOperation.status == 'False'
  current: >-
    conditions.Ready.status == 'True' && conditions.?AsyncOperation.?reason.orValue('') != 'Ongoing' ||
    apiVersion.startsWith('pkg.') && conditions.Healthy.status == 'True' ||
    kind.matches('^(Cluster)?(Provider|Store)Config(Usage)?$|(Runtime|Backup)Config$|^ObjectRoleBinding$')

# Elastic Cloud on Kubernetes. A single node has nowhere to put a replica, and so stays yellow.
- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  failed: status.phase == 'Invalid' || status.phase == 'Ready' && status.health == 'red'
  current: >-
    status.phase == 'Ready' && (status.health == 'green' || status.health == 'yellow' && size(spec.nodeSets) == 1 && spec.nodeSets[0].count == 1) &&
    !spec.?nodeSets.orValue([]).exists(s, s.count > status.availableNodes) && conditions.?ReconciliationComplete.?status.orValue('') != 'False'
  message: "'its phase is ' + status.phase + ', and its health ' + status.health"
- apiVersion: beat.k8s.elastic.co/v1beta1
  kind: Beat
  failed: status.health == 'red'
  current: status.health == 'green'

# External Secrets. Only its synced version, which begins with the generation, shows that an edit has been tried.
- <<: *ready
  apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  current: >-
    conditions.Ready.status == 'True' &&
    (!has(status.syncedResourceVersion) || status.syncedResourceVersion.startsWith(string(metadata.generation) + '-') ||
     spec.refreshPolicy == 'CreatedOnce' || duration(spec.refreshInterval) == duration('0s'))
- {<<: *ready, apiVersion: external-secrets.io/v1, kind: SecretStore}
- {<<: *ready, apiVersion: external-secrets.io/v1, kind: ClusterSecretStore}
- {<<: *ready, apiVersion: external-secrets.io/v1alpha1, kind: PushSecret}
- apiVersion: external-secrets.io/v1
  kind: ClusterExternalSecret
  failed: size(status.failedNamespaces) > 0 || conditions.Ready.status == 'False'
  current: conditions.Ready.status == 'True'
  message: "status.failedNamespaces[0].namespace + ': ' + status.failedNamespaces[0].reason"

# Flagger. The waiting phases are its manual gates.
- apiVersion: flagger.app/v1beta1
  kind: Canary
  paused: status.phase in ['Waiting', 'WaitingPromotion']
  failed: status.phase == 'Failed'
  current: status.phase in ['Initialized', 'Succeeded']
  message: conditions.Promoted.message

# Gateway API. A parent that a route no longer names may keep its last conditions for ever.
- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  failed: conditions.Accepted.status == 'False' && conditions.Accepted.reason != 'Pending'
  current: conditions.Accepted.status == 'True'
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  failed: >-
    ([status] + status.?listeners.orValue([])).exists(part, part.conditions.exists(c, c.status == 'False' &&
      (c.type in ['Accepted', 'ResolvedRefs'] && c.reason != 'Pending' || c.type == 'Programmed' && c.reason in ['Invalid', 'NoResources', 'AddressNotUsable'])))
  current: >-
    conditions.Programmed.status == 'True' &&
    status.?listeners.orValue([]).all(l, l.conditions.all(c, c.type != 'Programmed' || c.status == 'True'))
- &route
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  failed: >-
    status.parents.exists(p, p.conditions.exists(c, c.?observedGeneration.orValue(metadata.?generation.orValue(0)) >= metadata.?generation.orValue(0) &&
      c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.?reason.orValue('') != 'Pending'))
  current: >-
    status.parents.exists(p, p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')) &&
    spec.?parentRefs.orValue([]).all(r, status.parents.exists(p, p.parentRef.name == r.name &&
      p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True') && p.parentRef.?kind.orValue('Gateway') == r.?kind.orValue('Gateway') &&
      (!has(p.parentRef.port) || !has(r.port) || p.parentRef.port == r.port) &&
      p.parentRef.?namespace.orValue(metadata.?namespace.orValue('')) == r.?namespace.orValue(metadata.?namespace.orValue('')) &&
      p.parentRef.?sectionName.orValue(r.?sectionName.orValue('')) == r.?sectionName.orValue(p.parentRef.?sectionName.orValue('')))) &&
    status.parents.all(p, p.conditions.all(c, c.?observedGeneration.orValue(metadata.?generation.orValue(0)) < metadata.?generation.orValue(0) ||
      !(c.type in ['Accepted', 'ResolvedRefs', 'Programmed']) || c.status == 'True'))
  message: "size(status.parents) == 0 ? 'no Gateway has taken it up' : ''"
- {<<: *route, kind: GRPCRoute}
- {<<: *route, kind: TLSRoute}
- {<<: *route, kind: TCPRoute}
- {<<: *route, kind: UDPRoute}
- apiVersion: gateway.networking.k8s.io/v1
  kind: BackendTLSPolicy
  inProgress: status.ancestors.exists(a, a.conditions.exists(c, c.observedGeneration < metadata.generation))
  failed: status.ancestors.exists(a, a.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False'))
  current: size(status.ancestors) > 0 && status.ancestors.all(a, a.conditions.exists(c, c.type == 'Accepted' && c.status == 'True'))

# Grafana Operator. Before 5.15 a data source had no conditions.
- apiVersion: grafana.integreatly.org/v1beta1
  kind: Grafana
  failed: status.stageStatus == 'failed' && status.stage != 'complete'
  current: status.stage == 'complete' && status.stageStatus == 'success' || conditions.Suspended.status == 'True'
  message: "'stage ' + status.stage + ': ' + status.?lastMessage.orValue(status.stageStatus)"
- &synchronized
  apiVersion: grafana.integreatly.org/v1beta1
  kind: GrafanaDashboard
  failed: >-
    conditions.exists(t, t.endsWith('Synchronized') && conditions[t].status == 'False' || t in ['InvalidSpec', 'NoMatchingInstance', 'NoMatchingFolder'] && conditions[t].status == 'True') ||
    status.NoMatchingInstances || status.lastMessage != ''
  current: conditions.exists(t, t.endsWith('Synchronized') || t == 'Suspended') || has(status.hash)
  message: "status.NoMatchingInstances ? 'no Grafana instance matches it' : ''"
- {<<: *synchronized, kind: GrafanaDatasource}
- {<<: *synchronized, kind: GrafanaFolder}

# Karpenter
- {<<: *ready, apiVersion: karpenter.sh/v1, kind: NodePool}
- {<<: *ready, apiVersion: karpenter.sh/v1, kind: NodeClaim}
- {<<: *ready, apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass}

# KEDA. In fallback it scales without its metrics.
- &scaled
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  failed: conditions.Ready.status == 'False' || conditions.Ready.reason == 'PartialTriggerError' || conditions.Fallback.status == 'True'
  current: conditions.Ready.status == 'True' || conditions.Paused.status == 'True'
  message: "conditions.Fallback.status == 'True' ? conditions.Fallback.message : ''"
- {<<: *scaled, kind: ScaledJob}

# Keycloak
- apiVersion: k8s.keycloak.org/v2alpha1
  kind: Keycloak
  failed: conditions.HasErrors.status == 'True'
  current: conditions.Ready.status == 'True'

# Knative. The operator's Ready is also False while its Deployments start.
- {<<: *ready, apiVersion: serving.knative.dev/v1, kind: Service}
- &knative
  apiVersion: operator.knative.dev/v1beta1
  kind: KnativeServing
  failed: "['InstallSucceeded', 'VersionMigrationEligible'].exists(t, conditions[t].status == 'False')"
  current: conditions.Ready.status == 'True'
- {<<: *knative, kind: KnativeEventing}

# KubeVirt. A machine that is meant to be stopped is well.
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  failed: conditions.Failure.status == 'True' || status.printableStatus.matches('^Err|BackOff$|Error$')
  current: >-
    status.ready || status.printableStatus == 'Paused' ||
    status.printableStatus == 'Stopped' && (spec.running == false || spec.runStrategy in ['Halted', 'Manual', 'Once', 'RerunOnFailure'])
- apiVersion: kubevirt.io/v1
  kind: VirtualMachineInstance
  failed: status.phase == 'Failed'
  current: status.phase == 'Succeeded' || status.phase == 'Running' && (conditions.Ready.status == 'True' || conditions.Paused.status == 'True')

# Kyverno
- &policy
  apiVersion: kyverno.io/v1
  kind: Policy
  failed: conditions.Ready.status == 'False' && conditions.Ready.message != 'Not ready yet'
  current: conditions.Ready.status == 'True' || status.ready
- {<<: *policy, kind: ClusterPolicy}

# Istio's operator
- apiVersion: install.istio.io/v1alpha1
  kind: IstioOperator
  paused: status.status == 'ACTION_REQUIRED'
  failed: status.status == 'ERROR'
  current: status.status == 'HEALTHY'

# OpenShift, and its Operator Lifecycle Manager. An upgrade that waits for approval leaves the installed version well.
- apiVersion: apps.openshift.io/v1
  kind: DeploymentConfig
  failed: conditions.Progressing.status == 'False'
  current: >-
    conditions.Progressing.reason == 'NewReplicationControllerAvailable' && status.?unavailableReplicas.orValue(0) == 0 ||
    spec.replicas == 0 && status.replicas == 0
- apiVersion: route.openshift.io/v1
  kind: Route
  failed: status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
  current: status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  paused: conditions.InstallPlanPending.reason == 'RequiresApproval' && !has(status.installedCSV)
  inProgress: conditions.BundleUnpacking.status == 'True'
  failed: >-
    status.state == 'UpgradeFailed' ||
    ['CatalogSourcesUnhealthy', 'InstallPlanFailed', 'ResolutionFailed', 'BundleUnpackFailed'].exists(t, conditions[t].status == 'True')
  current: status.state == 'AtLatestKnown' || has(status.installedCSV) && conditions.InstallPlanPending.reason == 'RequiresApproval'

# OpenTelemetry. A sidecar has no replicas of its own.
- apiVersion: opentelemetry.io/v1beta1
  kind: OpenTelemetryCollector
  failed: conditions.Ready.status == 'False' && conditions.Ready.reason == 'ReconcileError'
  current: >-
    spec.managementState == 'unmanaged' || has(status.version) && (spec.mode == 'sidecar' || !status.?scale.?statusReplicas.hasValue() ||
    status.scale.statusReplicas.startsWith(string(status.scale.?replicas.orValue(0)) + '/'))
  message: "conditions.?Ready.?status.orValue('') == 'False' ? conditions.Ready.message : status.scale.statusReplicas + ' ready'"

# Prometheus Operator. Available is False while no pod is ready, also at the start, and it counts old pods too.
- &prometheus
  apiVersion: monitoring.coreos.com/v1
  kind: Prometheus
  failed: conditions.Reconciled.status == 'False'
  current: >-
    conditions.Available.status == 'True' &&
    (status.?updatedReplicas.orValue(0) >= status.?replicas.orValue(0) || spec.updateStrategy.type == 'OnDelete')
- {<<: *prometheus, kind: Alertmanager}
- {<<: *prometheus, kind: ThanosRuler}

# RabbitMQ's cluster operator, and its messaging topology operator
- apiVersion: rabbitmq.com/v1beta1
  kind: RabbitmqCluster
  failed: conditions.ReconcileSuccess.status == 'False'
  current: conditions.AllReplicasReady.reason == 'ScaledToZero' || conditions.AllReplicasReady.status == 'True' && conditions.ClusterAvailable.status == 'True'
- {<<: *ready, apiVersion: rabbitmq.com/v1beta1, kind: "*"}

# Rook. A cluster with a warning serves, and has lost redundancy or is about to.
- apiVersion: ceph.rook.io/v1
  kind: CephCluster
  inProgress: status.state in ['Creating', 'Updating', 'Connecting']
  failed: status.state == 'Error' || status.phase == 'Failure' || status.ceph.health in ['HEALTH_ERR', 'HEALTH_WARN']
  current: status.ceph.health == 'HEALTH_OK'
  message: "status.ceph.health + ': ' + status.ceph.details[status.ceph.details.filter(k, status.ceph.details.all(other, k <= other))[0]].message"
- apiVersion: ceph.rook.io/v1
  kind: CephObjectStore
  failed: status.phase == 'Failure'
  current: status.phase in ['Ready', 'Connected']

# Sealed Secrets
- apiVersion: bitnami.com/v1alpha1
  kind: SealedSecret
  failed: conditions.Synced.status == 'False'
  current: conditions.Synced.status == 'True'

# Strimzi. NotReady has the reason Creating until the first reconciliation ends, and otherwise that of an error.
- &strimzi
  apiVersion: kafka.strimzi.io/v1beta2
  kind: Kafka
  paused: conditions.ReconciliationPaused.status == 'True' && status.?observedGeneration.orValue(0) < metadata.generation
  failed: conditions.NotReady.status == 'True' && conditions.NotReady.reason != 'Creating' || conditions.Ready.status == 'False'
  current: "['Ready', 'ReconciliationPaused', 'Unmanaged'].exists(t, conditions[t].status == 'True')"
- {<<: *strimzi, kind: KafkaBridge}
- {<<: *strimzi, kind: KafkaConnect}
- <<: *strimzi
  kind: KafkaConnector
  failed: >-
    conditions.NotReady.status == 'True' && conditions.NotReady.reason != 'Creating' || conditions.Ready.status == 'False' ||
    status.connectorStatus.connector.state == 'FAILED' || status.connectorStatus.tasks.exists(t, t.state == 'FAILED')
  message: "!('NotReady' in conditions) && status.connectorStatus.tasks.exists(t, t.state == 'FAILED') ? 'one of its tasks has failed' : ''"
- {<<: *strimzi, kind: KafkaMirrorMaker2}
- {<<: *strimzi, kind: KafkaTopic}
- {<<: *strimzi, kind: KafkaUser}

# VictoriaMetrics' operator
- &victoria
  apiVersion: operator.victoriametrics.com/v1beta1
  kind: VMAgent
  failed: status.updateStatus == 'failed'
  current: status.updateStatus in ['operational', 'paused'] || status.status == 'operational'
- {<<: *victoria, kind: VMAlert}
- {<<: *victoria, kind: VMAlertmanager}
- {<<: *victoria, kind: VMAuth}
- {<<: *victoria, kind: VMCluster}
- {<<: *victoria, kind: VMSingle}

# Volume snapshots
- &snapshot
  apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  failed: has(status.error) && !status.?readyToUse.orValue(false)
  current: status.readyToUse
- {<<: *snapshot, kind: VolumeSnapshotContent}

# Zalando's Postgres operator
- apiVersion: acid.zalan.do/v1
  kind: postgresql
  failed: status.PostgresClusterStatus in ['CreateFailed', 'UpdateFailed', 'SyncFailed', 'Invalid']
  current: status.PostgresClusterStatus == 'Running'
