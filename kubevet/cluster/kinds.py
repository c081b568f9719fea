"""The kinds that we use by name. Any other is looked up through discovery."""

from kubevet.cluster.objects import Event, Kind, Node, Obj, Pod, T

KNOWN: dict[tuple[str, str], Kind[Obj]] = {}


def known(api_version: str, name: str, plural: str, namespaced: bool, view: type[T]) -> Kind[T]:
    """Define a kind, which steps can then name without its group."""
    KNOWN[api_version, name] = kind = Kind(api_version, name, plural, namespaced, view)
    return kind


POD = known("v1", "Pod", "pods", True, Pod)
NODE = known("v1", "Node", "nodes", False, Node)
EVENT = known("v1", "Event", "events", True, Event)
NAMESPACE = known("v1", "Namespace", "namespaces", False, Obj)
CONFIG_MAP = known("v1", "ConfigMap", "configmaps", True, Obj)
SECRET = known("v1", "Secret", "secrets", True, Obj)
SERVICE = known("v1", "Service", "services", True, Obj)
SERVICE_ACCOUNT = known("v1", "ServiceAccount", "serviceaccounts", True, Obj)
VOLUME_CLAIM = known("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True, Obj)
VOLUME = known("v1", "PersistentVolume", "persistentvolumes", False, Obj)
DEPLOYMENT = known("apps/v1", "Deployment", "deployments", True, Obj)
DAEMON_SET = known("apps/v1", "DaemonSet", "daemonsets", True, Obj)
STATEFUL_SET = known("apps/v1", "StatefulSet", "statefulsets", True, Obj)
JOB = known("batch/v1", "Job", "jobs", True, Obj)
BUDGET = known("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True, Obj)
LEASE = known("coordination.k8s.io/v1", "Lease", "leases", True, Obj)
PRIORITY_CLASS = known("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False, Obj)
STORAGE_CLASS = known("storage.k8s.io/v1", "StorageClass", "storageclasses", False, Obj)
ATTACHMENT = known("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", False, Obj)

_RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_ROLE = known(_RBAC, "ClusterRole", "clusterroles", False, Obj)
CLUSTER_ROLE_BINDING = known(_RBAC, "ClusterRoleBinding", "clusterrolebindings", False, Obj)
CRD = known(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False, Obj
)

_DRA = "resource.k8s.io/v1"
DEVICE_CLASS = known(_DRA, "DeviceClass", "deviceclasses", False, Obj)
RESOURCE_CLAIM = known(_DRA, "ResourceClaim", "resourceclaims", True, Obj)
RESOURCE_SLICE = known(_DRA, "ResourceSlice", "resourceslices", False, Obj)

NODE_POOL = known("karpenter.sh/v1", "NodePool", "nodepools", False, Obj)
NODE_CLAIM = known("karpenter.sh/v1", "NodeClaim", "nodeclaims", False, Node)
KUBELET = known("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", "", False, Node)
"""Not served by the API: a node, with what its `configz` says in place of its spec."""

CRON_JOB = known("batch/v1", "CronJob", "cronjobs", True, Obj)
REPLICA_SET = known("apps/v1", "ReplicaSet", "replicasets", True, Obj)
REPLICATION_CONTROLLER = known("v1", "ReplicationController", "replicationcontrollers", True, Obj)
