# The objects that stand for something outside the cluster, which their deletion destroys.
#
# An object is one of them if it has a listed finalizer. So it is with a listed API group, if its kind fits "kinds"
# and it has the field "has", where those are given. It is none if any condition of "unless" holds, or if one of "only" is given and does not.
# A condition has the path to a value, and the texts that this is, or that it lacks if it is a list.

- project: Crossplane
  finalizers: [finalizer.managedresource.crossplane.io]
  groups: ["*.upbound.io", "*.crossplane.io"]
  has: [spec, forProvider]
  unless:
  - {path: [spec, deletionPolicy], is: [Orphan]}
  - {path: [spec, managementPolicies], lacks: ["*", Delete]}

# Claims and composite resources are in their users' own groups.
- project: Crossplane
  finalizers: [finalizer.apiextensions.crossplane.io, composite.apiextensions.crossplane.io]

# Deleting a definition deletes all its composite resources.
- project: Crossplane
  groups: [apiextensions.crossplane.io]
  kinds: [CompositeResourceDefinition]

- project: AWS Controllers for Kubernetes
  groups: ["*.services.k8s.aws"]
  unless:
  - {path: [metadata, annotations, services.k8s.aws/deletion-policy], is: [retain]}
  - {path: [metadata, annotations, services.k8s.aws/read-only], is: ["true"]}

- project: Config Connector
  groups: ["*.cnrm.cloud.google.com"]
  unless:
  - {path: [metadata, annotations, cnrm.cloud.google.com/deletion-policy], is: [abandon]}
  - {path: [kind], is: [ConfigConnector, ConfigConnectorContext, ControllerResource, NamespacedControllerResource]}

- project: Azure Service Operator
  groups: ["*.azure.com"]
  finalizers: [serviceoperator.azure.com/finalizer]
  has: [spec, owner]
  unless: &detached
  - {path: [metadata, annotations, serviceoperator.azure.com/reconcile-policy], is: [skip, detach-on-delete]}

- project: Azure Service Operator
  groups: [resources.azure.com]
  unless: *detached

# Machines and their templates are made again from git, and a cluster with its etcd is not.
- project: Cluster API
  groups: [cluster.x-k8s.io, "*.cluster.x-k8s.io"]
  kinds: ["*Cluster", "*ControlPlane"]

- project: Tofu Controller
  groups: [infra.contrib.fluxcd.io]
  kinds: [Terraform]
  only: {path: [spec, destroyResourcesOnDeletion], is: ["true"]}

- project: HCP Terraform Operator
  groups: [app.terraform.io]
  kinds: [Workspace]
  only: {path: [spec, deletionPolicy], is: [soft, destroy, force]}

- project: HCP Terraform Operator
  groups: [app.terraform.io]
  kinds: [Module]
  only: {path: [spec, destroyOnDeletion], is: ["true"]}

- project: HCP Terraform Operator
  groups: [app.terraform.io]
  kinds: [Module]
  only: {path: [spec, deletionPolicy], is: [destroy]}

- project: Terraform Operator
  groups: [tf.galleybytes.com, tf.isaaguilar.com]
  kinds: [Terraform]
  unless:
  - {path: [spec, ignoreDelete], is: ["true"]}
