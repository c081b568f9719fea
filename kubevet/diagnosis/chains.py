"""For each kind of promise, the links that it rests on, in order."""

from kubevet.diagnosis import cleanup, eviction, launches, node_groups, nodes, pods
from kubevet.diagnosis.links import Chain, Stage

LAUNCHES: Chain = (
    pods.admitted,
    pods.pod_created,
    Stage.ADMITTED,
    cleanup.volume_provisioned,
    Stage.POOL,
    launches.pool_ready,
    launches.pool_admits,
    launches.node_claim_made,
    launches.launch_needed,
    Stage.LAUNCH,
    node_groups.group_grew,
    launches.instance_launched,
    node_groups.group_joined,
    launches.node_registered,
    nodes.node_ready,
    nodes.startup_taints_gone,
    Stage.DEVICES_OFFERED,
    pods.scheduled,
)
_PROBED: Chain = (
    *LAUNCHES,
    Stage.SCHEDULED,
    cleanup.volume_attached,
    cleanup.volume_mounted,
    pods.disk_space,
    pods.image_pulled,
    Stage.NETWORK,
    pods.running,
)
_STARTED: Chain = (*_PROBED, pods.started)

WORKLOAD: Chain = (
    *_PROBED,
    eviction.spared,
    Stage.DEVICES_USED,
    Stage.PROBES,
    pods.probe_answered,
    Stage.TRAFFIC,
    pods.started,
    nodes.node_initialized,
    nodes.services_ready,
)
GPU_NODES: Chain = (Stage.NODES, *_STARTED)
EVICTION: Chain = (
    *_STARTED,
    eviction.spared,
    eviction.evicted,
    eviction.pressure_reported,
    eviction.kept_off,
    eviction.node_recovered,
)
AVAILABILITY: Chain = (
    eviction.budget_honoured,
    eviction.taint_enforced,
    eviction.preempted,
    eviction.spared,
    *_STARTED,
)
DISRUPTION: Chain = (*AVAILABILITY, eviction.budget_released)
SCALE_DOWN: Chain = (
    eviction.spared,
    eviction.budget_honoured,
    cleanup.node_empty,
    cleanup.node_chosen,
    cleanup.node_removed,
    cleanup.node_claim_removed,
)
VOLUMES: Chain = (
    *_PROBED,
    cleanup.data_kept,
    pods.started,
    cleanup.pod_remade,
    cleanup.volume_claim_removed,
    cleanup.volume_removed,
)
PLACEMENT: Chain = (pods.admitted, pods.pod_created, pods.scheduled)
THRESHOLDS: Chain = (eviction.thresholds_set, eviction.thresholds_ordered)
UPGRADE: Chain = (nodes.node_replaced,)
