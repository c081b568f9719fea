"""AKS's kinds and labels."""

from kubevet.cluster.objects import Kind, Obj

AKS_CLASS = Kind("karpenter.azure.com/v1beta1", "AKSNodeClass", "aksnodeclasses", False, Obj)
AGENT_POOL = "kubernetes.azure.com/agentpool"
CLUSTER = "kubernetes.azure.com/cluster"
SKU = "karpenter.azure.com/sku-"
