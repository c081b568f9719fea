"""Ways to break the lab as real clusters break. No stand-in knows that a fault exists."""

from collections.abc import Sequence

from kubevet.errors import KubevetError, nearest
from kubevet.lab.faults.fault import Fault


def known() -> dict[str, Fault]:
    from kubevet.lab.faults import (
        accelerators,
        as_it_runs,
        azure,
        claims,
        cleanup,
        cloud,
        dependencies,
        eviction,
        gpu_setups,
        gpus,
        leftovers,
        network,
        new_machines,
        previews,
        priorities,
        provisioning,
        records,
        rollouts,
        team_setup,
        teamwork,
        upgrades,
        zones,
    )

    for_gpus = (accelerators, gpus, claims, team_setup, teamwork)
    for_nodes = (cleanup, cloud, upgrades, as_it_runs, new_machines, records, previews)
    subjects = (provisioning, *for_gpus, network, eviction, *for_nodes)
    with_variants = (zones, azure, gpu_setups, leftovers, rollouts, dependencies, priorities)
    return {fault.name: fault for each in (*subjects, *with_variants) for fault in each.FAULTS}


def named(names: Sequence[str]) -> list[Fault]:
    faults = known() if names else {}
    if unknown := set(names) - faults.keys():
        name = min(unknown)
        hint = f"{nearest(name, faults)} `kubevet lab faults` lists them."
        raise KubevetError(f"The lab has no fault {name!r}. {hint}")
    return [faults[name] for name in dict.fromkeys(names)]
