"""With a candidate, each NodePool that it would roll gets a rehearsal, and each GPU family."""

from collections.abc import Iterator, Mapping

from kubevet.accelerators import families
from kubevet.accelerators.choices import GPU_NODES
from kubevet.cluster.names import ARCH, POOL
from kubevet.cluster.objects import Obj
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.planning.needs import Needs, Rows

_GPU = GPU_NODES.shape.accelerator_name


def _rolled(needs: Needs) -> Iterator[tuple[ClusterFacts, Obj]]:
    if candidate := needs.candidate:
        pools = sorted(filter(candidate.may_change, candidate.facts.pools), key=lambda p: p.name)
        yield from ((candidate.facts, pool) for pool in pools)


def _architectures(facts: ClusterFacts, pool: Obj) -> list[str]:
    """List the architectures in use, if the NodePool admits both and has an arm64 node.

    Each architecture has an image of its own, and so needs a rehearsal of its own.
    """
    possible = [each for each in ("amd64", "arm64") if groups.admits(pool, ARCH, each)]
    in_use = {each.get(ARCH) for each in facts.hosts.values() if each.get(POOL) == pool.name}
    if len(possible) < 2 or "arm64" not in in_use:
        return []
    return [each for each in possible if each in in_use]


def each_pool(needs: Needs) -> list[list[str]]:
    rows = []
    for facts, pool in _rolled(needs):
        if pool in facts.ordinary_pools or pool not in facts.pools_with(_GPU):
            one, machines = f'machine of "{pool.name}"', f'machines of the pool "{pool.name}"'
            by_architecture = [
                [f"an {arch} {one}", f"{arch} {machines}"] for arch in _architectures(facts, pool)
            ]
            rows += by_architecture or [[f"a {one}", machines]]
    return rows


def each_gpu_pool(needs: Needs) -> list[list[str]]:
    rows = []
    for facts, pool in _rolled(needs):
        upgrade, machines = f'an upgrade of "{pool.name}"', f'machines of the pool "{pool.name}"'
        if named := families.to_rehearse(facts, pool):
            rows += [
                [f"{upgrade} on {each}", f"{machines} and the {each} family"] for each in named
            ]
        elif pool in facts.pools_with(_GPU):
            rows.append([upgrade, machines])
    return rows


ROWS: Mapping[str, Rows] = {"each.rolled-pool": each_pool, "each.rolled-gpu-pool": each_gpu_pool}
