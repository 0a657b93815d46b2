# The git repository or OCI artifact to follow. Required.
repo: ""
# A branch, a tag, a commit or semver:RANGE. The default is the repository's HEAD.
ref: ""
# The folder that holds holdfast.yaml or the manifests.
path: ""
# The tools whose objects are run as units: flux or argocd.
read: []
# This cluster's name, in place of the one in holdfast.yaml.
cluster: ""
# The Secret in the release's namespace with the repository's credentials.
secret: ""
# The Secret with the keys that must have signed a revision.
verifySecret: ""
# issuer=ISSUER,subject=SUBJECT, of who may sign an artifact keyless.
verifyIdentity: ""
# The cloud whose identity of the pod reads the repository.
provider: ""
# The time between polls. The default is 30s.
interval: ""
# The cron schedule on which every object is compared with git. The default is each hour.
resync: ""
# The only namespaces to manage. The agent is then admin there, and not cluster-admin.
watchNamespaces: []
image:
  # The image, without its tag. Required, unless the chart comes from a published version.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # A digest such as sha256:..., which wins over the tag.
  digest: ""
  # The names of Secrets to pull it with.
  pullSecrets: []
# Run a standby beside the leader.
ha: false
# Take push webhooks. They need the Secret RELEASE-webhook, with the key token.
webhook: false
# Add a ServiceMonitor, alert rules and a Grafana dashboard. This needs the Prometheus Operator's CRDs.
monitoring: false
# The agent's container. The limits of a render are shares of its memory limit.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 2Gi}
serviceAccount:
  # For example, those that give the pod a cloud identity.
  annotations: {}
# Annotations for the pod.
podAnnotations: {}
# More labels for the pod.
podLabels: {}
# The pod's priority class.
priorityClassName: ""
# The pod's node selector.
nodeSelector: {}
# The pod's affinity.
affinity: {}
# The pod's tolerations.
tolerations: []
# More variables for the agent. Each flag of holdfast run has one, such as HOLDFAST_PLUGINS.
extraEnv: []
# More mounts for the agent.
extraVolumeMounts: []
# More volumes for the pod.
extraVolumes: []
# Sidecars, such as plugins.
extraContainers: []
# Init containers.
extraInitContainers: []
# Add the admission policy that makes approve and promote rights of their own.
policy: false
page:
  # Add the shared page, and with it the policy.
  enabled: false
  # Its address in a browser.
  publicUrl: ""
  # The OpenID provider's URL.
  oidcIssuer: ""
  # The page's client at the provider.
  oidcClientId: ""
  # The Secret with the key client-secret.
  oidcSecret: ""
  # The claim with a person's name. Empty is email.
  usernameClaim: ""
  # The claim with their groups. Empty is groups.
  groupsClaim: ""
  # What RBAC sees before each name and group. Empty is oidc and a colon.
  claimPrefix: ""
  # How long a login lasts. Empty is 8h.
  sessionLife: ""
  # The fleet's repository.
  fleetUrl: ""
  # The Secret with credentials that read it.
  fleetSecret: ""
  # The Secret with CLUSTER.sshpub for each cluster.
  fleetKeys: ""
networkPolicy:
  # Add a NetworkPolicy for the pod.
  enabled: false
  # The peers that may read its metrics. Empty is nobody.
  metricsFrom: []
  # The peers that may call its webhook. Empty is everyone.
  webhookFrom: []
  # Egress rules, which must allow DNS, the API server and your sources. Empty leaves egress open.
  egress: []
