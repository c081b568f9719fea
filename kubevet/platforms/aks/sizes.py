"""Azure's VM sizes. Nodes and NodePools write their names in upper or lower case."""

import re

from kubevet.cluster.names import INSTANCE_TYPE
from kubevet.discovery.shapes import MOST_CPUS

GPU_SERIES = "Standard_N"
# kubernetes/autoscaler 1.34.3, cluster-autoscaler/cloudprovider/azure/azure_instance_types.go
_GPUS = {
    f"Standard_{size}": count
    for count, sizes in {
        1: "NC4as_T4_v3 NC8as_T4_v3 NC16as_T4_v3 NC6s_v3 NC24ads_A100_v4 NC40ads_H100_v5"
        " NV6ads_A10_v5 NV36ads_A10_v5 NV12s_v3",
        2: "NC12s_v3 NC48ads_A100_v4 NC80adis_H100_v5 NV72ads_A10_v5 NV24s_v3",
        4: "NC64as_T4_v3 NC24s_v3 NC96ads_A100_v4 NV48s_v3",
        8: "ND40rs_v2 ND96asr_v4 ND96amsr_A100_v4 ND96isr_H100_v5 ND96isr_H200_v5",
    }.items()
    for size in sizes.split()
}


def is_gpu_series(size: str) -> bool:
    return size.lower().startswith(GPU_SERIES.lower())


def gpus_in(size: str) -> int | None:
    """Count the size's NVIDIA GPUs, if the table has the size."""
    return next((count for name, count in _GPUS.items() if name.lower() == size.lower()), None)


def cpus_in(size: str) -> int:
    return int(found[0]) if (found := re.search(r"\d+", size)) else 0


NOT_LARGE = f"{INSTANCE_TYPE} notin ({','.join(s for s in _GPUS if cpus_in(s) > MOST_CPUS)})"
