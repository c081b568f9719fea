"""What a step sets up for later ones. Each value is the name that an error gives it."""

from enum import Enum


class Prop(Enum):
    NODES = "nodes of the scenario's choice"
    DEVICE_NODES = "nodes with an accelerator"
    REMOVABLE_NODES = "nodes that are given back"
    NODE_GROUP = "a node group under cluster-autoscaler"
    PODS = "some pods"
    DISPLACEMENT = "a reason for the workload to move"
    VACATED = "a step that has moved the workload off its first node"
    WORKLOAD = "the workload"
    NEIGHBOUR = "the neighbour"
    DEVICES = "a workload that asks for devices through one of kubevet's steps"
    CALCULATION = "a workload that computes"
    VOLUMES_IN_USE = "a stateful workload of kubevet's own"
    HOPEFUL = "a workload that asks for too much"
    SCHEDULER = "the accelerator's scheduler"
    GPU_JOB = "a job that computes"
    SECOND_POD = "a second pod that asks for a GPU"
    FREELOADER = "a pod that asks for no GPU"
    BYSTANDER = "a container that asks for no GPU"
    PROTECTION = "a protection"
    EVICTION = "an eviction request"
    IMPATIENT = "a pod that tolerates maintenance for a while"
    TAINT = "the maintenance taint"
    LOW = "a pod of lower priority"
    HIGH = "a pod of higher priority"
    UPGRADABLE = "nodes that can be upgraded"
    ROLLOUT = "the rollout"
    DOOMED_ROLLOUT = "a rollout onto nodes that never finish starting"
    OWN_PLUGIN = "nodes with a device plugin of the scenario's own"
    FULL_OF_VOLUMES = "a node that is full of volumes"
    VOLUME_NODE = "a node that may be filled with volumes"
    SPARE = "the list of spare capacity"
    INSTANCES = "the list of the nodes' instances"
    INSTANCE = "the node's instance in the cloud"
    RESOURCE = "a disk or an interface in the cloud"
    SEARCH = "the search for orphans"
    FLEET = "synthetic nodes"
    CLAIM_NODES = "nodes that serve ResourceClaims"
    CLAIMING = "a pod with a ResourceClaim"
    SERVING = "the list of nodes that serve GPUs"
    TEAMS_JOB = "the job with the team's image"
    SCRAPE = "a request to the exporter"
    GPU_NODES = "the list of GPU nodes"
    ORDINARY = "a pod that needs no GPU"
    CLEANUP = "the cleanup"
    BARE_POD = "a pod that is slow to stop"
    EXPIRY = "a node that expires"
    FAULT = "an unhealthy node"
    FILLABLE = "a node that may be filled"
    GREED = "a greedy pod"
    CENSUS = "the list of pods and disruption budgets"
    BUDGETS = "the list of the NodePools' budgets"
    ALL_NODES = "the list of all nodes"
    WORKLOADS = "the list of running workloads"
    EXTENSIONS = "the list of webhooks and aggregated APIs"
    API_USE = "the list of deprecated APIs in use"
    KARPENTER = "Karpenter's Deployment"
    POOLS = "the list of the NodePools"
    POLICY = "a policy with one security group"
    FINISHED_JOBS = "jobs that have finished"
    SERVICE = "a background service"
    CLIENT = "a client that keeps calling"
    DISK = "a node whose disk may be filled"
    WARNING = "a disk that is filled as far as its soft threshold"
    FILLERS = "the small pods that fill a node"
    OVERSIZED = "a node that is too large for its pods"
    FALLBACK = "a pool to fall back on"
    PREFERRED = "a preferred pool"
    GANG = "a gang in a queue"
    PEERS = "pods that exchange data"
    SURVEY = "a calculation on every GPU node"
    CONTROLLERS = "the list of vital Deployments"
    WRITER = "a pod that writes too much"
    KUBELETS = "the kubelets' configurations"
    PROPOSAL = "the dry run of the proposed change"
    FORECAST = "what Karpenter would make of the proposed change"
    VERSIONS = "the kubelets' versions"


_STARTING = [
    "Given a workload is running with 2 replicas",
    'Given the manifest "manifests/web" is started as the workload',
]
USUAL_STEPS = {
    Prop.NODES: ["Given machines that may be disturbed"],
    Prop.DEVICE_NODES: ["Given NVIDIA GPU machines", "Given the team's own GPU pool"],
    Prop.REMOVABLE_NODES: [
        "Given machines that are given back once they are empty",
        "Given the team's own pool",
        "Given the team's own GPU pool",
    ],
    Prop.WORKLOAD: _STARTING,
    Prop.PODS: [*_STARTING, 'Given a "payments" pod is running'],
}
"""The steps that an error suggests where many would do. For other props it lists them all."""
