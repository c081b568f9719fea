"""The kinds that we use by name. Any other is looked up through discovery."""

from kubevet.cluster.objects import Event, Kind, Node, Obj, Pod

POD = Kind("v1", "Pod", "pods", True, Pod)
NODE = Kind("v1", "Node", "nodes", False, Node)
EVENT = Kind("v1", "Event", "events", True, Event)
NAMESPACE = Kind("v1", "Namespace", "namespaces", False, Obj)
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps", True, Obj)
SECRET = Kind("v1", "Secret", "secrets", True, Obj)
SERVICE = Kind("v1", "Service", "services", True, Obj)
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts", True, Obj)
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True, Obj)
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", False, Obj)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", True, Obj)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets", True, Obj)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", True, Obj)
JOB = Kind("batch/v1", "Job", "jobs", True, Obj)
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True, Obj)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", True, Obj)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases", True, Obj)
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False, Obj)
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", False, Obj)
ATTACHMENT = Kind("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", False, Obj)

_RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_ROLE = Kind(_RBAC, "ClusterRole", "clusterroles", False, Obj)
CLUSTER_ROLE_BINDING = Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", False, Obj)
CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False, Obj
)

_DRA = "resource.k8s.io/v1"
DEVICE_CLASS = Kind(_DRA, "DeviceClass", "deviceclasses", False, Obj)
RESOURCE_CLAIM = Kind(_DRA, "ResourceClaim", "resourceclaims", True, Obj)
RESOURCE_SLICE = Kind(_DRA, "ResourceSlice", "resourceslices", False, Obj)

NODE_POOL = Kind("karpenter.sh/v1", "NodePool", "nodepools", False, Obj)
NODE_CLAIM = Kind("karpenter.sh/v1", "NodeClaim", "nodeclaims", False, Node)
KUBELET = Kind("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", "", False, Node)
"""The API does not serve this kind. It is a Node whose spec is its kubelet's `configz`."""

CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs", True, Obj)
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets", True, Obj)
REPLICATION_CONTROLLER = Kind("v1", "ReplicationController", "replicationcontrollers", True, Obj)

RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False, Obj)
CSI_DRIVER = Kind("storage.k8s.io/v1", "CSIDriver", "csidrivers", False, Obj)
CSI_NODE = Kind("storage.k8s.io/v1", "CSINode", "csinodes", False, Obj)
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", True, Obj)
CERTIFICATE_REQUEST = Kind(
    "certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests", False, Obj
)
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", False, Obj)
WEBHOOK_CONFIGURATIONS = tuple(
    Kind("admissionregistration.k8s.io/v1", name, f"{name.lower()}s", False, Obj)
    for name in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS = WEBHOOK_CONFIGURATIONS

KNOWN = {(k.api_version, k.name): k for k in list(vars().values()) if isinstance(k, Kind)}
"""Steps may name these kinds without their group."""
