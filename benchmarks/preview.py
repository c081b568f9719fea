"""Times a preview that replaces 1,000 nodes with 10,000 pods, and one that replaces a tenth.

Usage: python -m benchmarks.preview
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.blockers import ROUNDS, add_service
from benchmarks.crowd import NODES, PODS_EACH, TAINT
from benchmarks.meter import measure, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import INSTANCE_TYPE, POOL
from kubevet.cluster.objects import Json, Obj
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.lab.standins.world import SCENERY
from kubevet.report.preview import pools_of
from kubevet.settings import schema


def pool_manifest(**labels: str) -> Json:
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    spec = {"nodeClassRef": reference, "requirements": [], "taints": [TAINT]}
    return {
        "apiVersion": kinds.NODE_POOL.api_version,
        "kind": kinds.NODE_POOL.name,
        "metadata": {"name": "crowd"},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def add_member(client: Client, pool: Obj, index: int) -> None:
    """Add a node of the NodePool, with its NodeClaim, its pods and their budget."""
    add_service(client, index)
    name, labels = f"other-{index}", {SCENERY: "true", POOL: pool.name, INSTANCE_TYPE: "m5.xlarge"}
    node = client.find(kinds.NODE, name)
    assert node
    client.patch(node, {"metadata": {"labels": labels}})
    head = {"apiVersion": kinds.NODE_CLAIM.api_version, "kind": kinds.NODE_CLAIM.name}
    metadata = {"name": name, "labels": labels, "annotations": pool.annotations}
    made = client.create(head | {"metadata": metadata, "spec": pool.spec["template"]["spec"]})
    status = {"nodeName": name, "providerID": name, "capacity": node.status["capacity"]}
    client.patch(made, {"status": status}, part="status")


def preview(lab: Lab, nodes: int) -> tuple[float, float, float]:
    """The seconds of the command, those of its scenarios alone, and the peak memory."""
    done = measure("preview", f"--context={CONTEXT}", lab.folder / "change.json", plane=lab)
    assert done.run
    replaced = pools_of(done.run)[0].replaced
    assert (len(replaced), sum(each.pods for each in replaced)) == (nodes, nodes * PODS_EACH)
    return done.seconds, sum(each.seconds for each in done.run.scenarios), done.megabytes


def main() -> bool:
    readings = []
    with Lab(schema.Lab()) as lab:
        lab.boot(settled=True)
        lab.client.create(pool_manifest(tier="old"))
        lab.wait(lambda: all(each.ready for each in lab.client.each(kinds.NODE_POOL)), "NodePool")
        lab.write("change.json", json.dumps(pool_manifest(tier="new")))
        (pool,) = lab.client.each(kinds.NODE_POOL, fields="metadata.name=crowd")
        add = partial(add_member, lab.client, pool)
        for before, size in ((0, NODES // 10), (NODES // 10, NODES)):
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(add, range(before, size)))
            readings.append(list(zip(*(preview(lab, size) for _ in range(ROUNDS)), strict=True)))
    tenth, whole = readings
    return all(
        [
            within("the command, to a tenth", min(whole[0]), min(tenth[0]), "s", at_most=12),
            within("its scenarios, to a tenth", min(whole[1]), min(tenth[1]), "s", at_most=12),
            within("peak memory, to its limit", max(whole[2]), 300, "MB", at_most=1),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
