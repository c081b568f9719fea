"""For each kind of promise, the links that it rests on, in order."""

from kubevet.diagnosis import cleanup, devices, eviction, machines, network, pods
from kubevet.diagnosis.links import Chain

_STARTED: Chain = (
    pods.admitted,
    pods.pod_created,
    network.interface_requested,
    cleanup.volume_provisioned,
    machines.pool_ready,
    machines.claim_made,
    machines.launch_needed,
    machines.instance_launched,
    machines.node_registered,
    machines.node_ready,
    devices.machine_size,
    devices.plugin_running,
    devices.resource_offered,
    pods.scheduled,
    devices.device_allocated,
    cleanup.volume_attached,
    pods.disk_space,
    pods.image_pulled,
    network.interface_attached,
    network.groups_assigned,
    network.interface_used,
    pods.running,
)

WORKLOAD: Chain = (
    *_STARTED,
    eviction.spared,
    devices.device_visible,
    devices.device_exclusive,
    devices.device_kept,
    pods.probe_answered,
    network.names_resolved,
    network.groups_enforced,
    machines.node_initialized,
    machines.services_ready,
)
GPU_MACHINES: Chain = (devices.pool_size, *_STARTED)
EVICTION: Chain = (
    *_STARTED,
    eviction.spared,
    eviction.evicted,
    eviction.pressure_reported,
    eviction.kept_off,
    eviction.node_recovered,
)
DISRUPTION: Chain = (
    eviction.budget_honoured,
    eviction.taint_enforced,
    eviction.preempted,
    eviction.spared,
    *_STARTED,
    eviction.budget_released,
)
SCALE_DOWN: Chain = (
    eviction.spared,
    eviction.budget_honoured,
    cleanup.node_empty,
    cleanup.node_chosen,
    cleanup.node_removed,
    cleanup.claim_removed,
)
VOLUMES: Chain = (
    *_STARTED,
    cleanup.data_kept,
    cleanup.pod_remade,
    cleanup.volume_claim_removed,
    cleanup.volume_removed,
)
PLACEMENT: Chain = (pods.admitted, pods.pod_created, pods.scheduled)
THRESHOLDS: Chain = (eviction.thresholds_set, eviction.thresholds_ordered)
UPGRADE: Chain = (machines.node_replaced,)
