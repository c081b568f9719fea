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
    """List those of its nodes, where it may launch several. Each has an image of its own."""
    possible = [each for each in ("amd64", "arm64") if groups.admits(pool, ARCH, each)]
    in_use = {each.get(ARCH) for each in facts.hosts.values() if each.get(POOL) == pool.name}
    return (
        [each for each in possible if each in in_use] if possible[1:] and "arm64" in in_use else []
    )


def each_pool(needs: Needs) -> list[list[str]]:
    rows = []
    for facts, pool in _rolled(needs):
        if pool in facts.ordinary_pools or pool not in facts.pools_with(_GPU):
            rows += [
                [
                    f'{f"an {arch}" if arch else "a"} machine of "{pool.name}"',
                    f'{arch} machines of the pool "{pool.name}"'.lstrip(),
                ]
                for arch in _architectures(facts, pool) or [""]
            ]
    return rows


def each_gpu_pool(needs: Needs) -> list[list[str]]:
    rows = []
    for facts, pool in _rolled(needs):
        named = families.to_rehearse(facts, pool)
        for family in named or ([""] if pool in facts.pools_with(_GPU) else []):
            machines = f'machines of the pool "{pool.name}"'
            rows.append(
                [
                    f'an upgrade of "{pool.name}"' + (family and f" on {family}"),
                    machines + (family and f" and the {family} family"),
                ]
            )
    return rows


ROWS: Mapping[str, Rows] = {"each.rolled-pool": each_pool, "each.rolled-gpu-pool": each_gpu_pool}
