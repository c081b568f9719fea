"""Times all read-only scenarios among 1,000 nodes and 10,000 pods, and among a tenth of them.

Usage: python -m benchmarks.blockers
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.crowd import NODES, PODS_EACH, add_node
from benchmarks.meter import measure, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.settings import schema

ROUNDS = 3


def add_service(client: Client, index: int) -> None:
    """Add a node whose pods share one PodDisruptionBudget. All such pods share a namespace."""
    add_node(client, index)
    name = f"other-{index}"
    patch = partial(client.request, "PATCH", content_type="application/merge-patch+json")
    labels = {"team": "shop", "app": name}
    # The garbage collector leaves a pod alone if it does not know the kind of its owner.
    owner = {"apiVersion": "shop.example/v1", "kind": "App", "name": name, "uid": name}
    metadata = {"labels": labels, "ownerReferences": [owner | {"controller": True}]}
    for number in range(PODS_EACH):
        patch(kinds.POD.path("shop", f"{name}-{number}"), {"metadata": metadata})
        running = {"status": {"phase": "Running"}}
        patch(f"{kinds.POD.path('shop', f'{name}-{number}')}/status", running)
    client.create(
        {
            "apiVersion": kinds.BUDGET.api_version,
            "kind": kinds.BUDGET.name,
            "metadata": {"name": name, "namespace": "shop"},
            "spec": {"selector": {"matchLabels": labels}, "minAvailable": 1},
        }
    )


def search(lab: Lab, budgets: int) -> tuple[float, float, float]:
    """The seconds of the command, those of its scenarios alone, and the peak memory."""
    done = measure("run", f"--context={CONTEXT}", "--tags=@read-only", plane=lab)
    assert done.run and not any(each.red for each in done.run.scenarios)
    assert {each.status for each in done.run.scenarios if "upgrade" in each.tags} == {"passed"}
    assert f" and {budgets} disruption budget(s)" in done.run.model_dump_json()
    slowest = max(done.run.scenarios, key=lambda each: each.seconds)
    print(f"Among {budgets} nodes, the slowest took {slowest.seconds:.1f} s: {slowest.name}")
    return done.seconds, sum(each.seconds for each in done.run.scenarios), done.megabytes


def scales(tenth: list[tuple[float, ...]], whole: list[tuple[float, ...]]) -> bool:
    """Each has the rounds of the command's seconds, its scenarios' seconds and its memory."""
    return all(
        [
            within("the command, to a tenth", min(whole[0]), min(tenth[0]), "s", at_most=12),
            within("its scenarios, to a tenth", min(whole[1]), min(tenth[1]), "s", at_most=12),
            within("peak memory, to its limit", max(whole[2]), 300, "MB", at_most=1),
        ]
    )


def main() -> bool:
    readings = []
    with Lab(schema.Lab()) as lab:
        lab.boot(settled=True)
        for before, size in ((0, NODES // 10), (NODES // 10, NODES)):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(partial(add_service, lab.client), range(before, size)))
            readings.append(list(zip(*(search(lab, size) for _ in range(ROUNDS)), strict=True)))
    return scales(*readings)


if __name__ == "__main__":
    sys.exit(not main())
