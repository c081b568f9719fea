"""EKS's kinds, labels and resources."""

from kubevet.cluster.objects import Kind, Obj

EC2_CLASS = Kind("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses", False, Obj)
GROUP_POLICY = Kind(
    "vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "securitygrouppolicies", True, Obj
)
AUTO_CLASS = Kind("eks.amazonaws.com/v1", "NodeClass", "nodeclasses", False, Obj)
AUTO_POLICY = Kind(AUTO_CLASS.api_version, GROUP_POLICY.name, GROUP_POLICY.plural, True, Obj)
"""This kind is left out of `custom_kinds`, where GROUP_POLICY has the same name."""
ENI_CONFIG = Kind("crd.k8s.amazonaws.com/v1alpha1", "ENIConfig", "eniconfigs", False, Obj)
RESOLVED, CREATION_FAILED = "SecurityGroupsResolved", "ENICreationFailed"
AUTO_INSTANCE = "eks.amazonaws.com/instance-"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
NODE_GROUP = "eks.amazonaws.com/nodegroup"
INSTANCE = "karpenter.k8s.aws/instance-"
HARDWARE_READY = "AcceleratedHardwareReady"
STORAGE_READY = "StorageReady"
"""A node condition. Karpenter's node repair acts once it has been False for 30 minutes."""
POD_ENI = "vpc.amazonaws.com/pod-eni"
WINDOWS_ADDRESS = "vpc.amazonaws.com/PrivateIPv4Address"
CUSTOM_NETWORKING = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"
"""The variable that switches the CNI's custom networking on."""
TRUNK = "aws-k8s-trunk-eni"
"""The description of a node's trunk interface."""
ZONE_ID, PLACEMENT_GROUP = "topology.k8s.aws/zone-id", "karpenter.k8s.aws/placement-group-id"
PARTITION = "karpenter.k8s.aws/placement-group-partition"

# Tags in EC2.
CLUSTER_TAG, OWNED_TAG = "eks:eks-cluster-name", "kubernetes.io/cluster/"
CNI_CLUSTER_TAG = "cluster.k8s.amazonaws.com/name"
INSTANCE_TAG, CREATED_TAG = "node.k8s.amazonaws.com/instance_id", "node.k8s.amazonaws.com/createdAt"
CLAIM_NAMESPACE_TAG = "kubernetes.io/created-for/pvc/namespace"
