"""Azure's VM sizes. Nodes and NodePools write their names in upper or lower case."""

import re

from kubevet.discovery.shapes import type_names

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


def _series(letters: str, features: str, versions: str) -> str:
    return " ".join(
        f"{letter}*{feature}_v{version}"
        for letter in letters.split()
        for feature in features.split(",")
        for version in versions.split()
    )


_SMALL = type_names(
    {
        _series("D E", ",s", "3"): "2 4 8 16",
        _series("D E", ",s,d,ds,a,as", "4"): "2 4 8 16",
        _series("D E", ",d,s,ds,as,ads,ps,pds", "5"): "2 4 8 16",
        _series("D E", "s,ds,as,ads,ps,pds", "6"): "2 4 8 16",
        _series("D E F", "as,ads", "7"): "2 4 8 16",
        _series("D", "ls,lds,pls,plds", "5 6"): "2 4 8 16",
        _series("D F", "als,alds", "6 7"): "2 4 8 16",
        _series("DC EC", "as,ads", "5 6"): "2 4 8 16",
        _series("B", "s,ls,as,als,ps,pls", "2"): "2 4 8 16",
        "B*ms F*s F*s_v2 F*as_v6 F*ams_v6 E*bs_v5 E*bds_v5": "2 4 8 16",
        "A*_v2 A*m_v2": "2 4 8",
        "B*s": "2",
        "D*_v2 DS*_v2": "2 3 4 5 11 12 13 14",  # These numbers are not vCPUs.
        "L*s_v2 L*s_v3 L*as_v3": "8 16",
        # Each of these has at most one GPU.
        "NC*as_T4_v3 NV*as_v4": "4 8 16",
        "NC*ads_A10_v4": "8 16",
        "NV*ads_A10_v5": "6 12",
        "NC*s_v3": "6",
        "NV*s_v3": "12",
    }
)
SMALL = frozenset(name for s in _SMALL for name in (f"Standard_{s}", f"standard_{s.lower()}"))
"""cluster-autoscaler copies the scale set's spelling, which may be in lower case."""
