"""Kueue's custom resources, which a lab platform may serve."""

from kubevet.cluster.objects import Kind, Obj

_API = "kueue.x-k8s.io/v1beta2"
CLUSTER_QUEUE = Kind(_API, "ClusterQueue", "clusterqueues", False, Obj)
FLAVOR = Kind(_API, "ResourceFlavor", "resourceflavors", False, Obj)
LOCAL_QUEUE = Kind(_API, "LocalQueue", "localqueues", True, Obj)
WORKLOAD = Kind(_API, "Workload", "workloads", True, Obj)
KINDS = (CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, WORKLOAD)
