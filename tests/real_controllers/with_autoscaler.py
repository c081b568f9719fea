"""Usage, in a new network namespace: with_autoscaler.py CONTROLLER REFUSAL [ARGUMENTS OF A RUN]

It scales the groups of the lab platform eks-node-groups. Unless REFUSAL is empty, every launch of
a GPU machine fails with those words.
"""

import sys

import yaml
from harness import isolated_lab, run_suite

from kubevet.cluster import autoscaler, kinds, names
from kubevet.lab import platforms
from kubevet.lab.faults.rules import rule
from kubevet.lab.standins import cloud
from kubevet.lab.standins.node_groups import Group
from kubevet.lab.standins.world import Controller, World
from kubevet.platforms.eks.names import NODE_GROUP
from kubevet.settings import schema

PLATFORM = "eks-node-groups"
BOOTING = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/boot", "effect": "NoSchedule"}
GPU_LABEL = "nvidia.com/gpu.present"
CONFIG = {
    "apiVersion": "v1alpha1",
    "readNodesFrom": "configmap",
    "nodegroups": {"fromNodeLabelKey": NODE_GROUP},
    "nodes": {
        "skipTaint": True,
        "gpuConfig": {"gpuLabelKey": GPU_LABEL, "availableGPUTypes": {"true": {}}},
    },
    "configmap": {"name": "kwok-provider-templates"},
}
# Only its waits are shortened: each is five or ten minutes by default.
FLAGS = """
    --cloud-provider=kwok --kubeconfig=kubeconfig --leader-elect=false --address=127.0.0.1:8085
    --scan-interval=1s --scale-down-unneeded-time=15s --scale-down-delay-after-add=0s
    --scale-down-delay-after-delete=0s --unremovable-node-recheck-timeout=2s
    --enforce-node-group-min-size -v=2"""


def template(group, version):
    node = cloud.node_manifest(group.machine, version)
    del node["metadata"]["labels"][names.HOSTNAME]
    sizes = {"min-count": group.min, "desired-count": group.min, "max-count": group.max}
    facts = {"name": group.id} | {key: str(size) for key, size in sizes.items()}
    notes = {f"cluster-autoscaler.kwok.nodegroup/{key}": value for key, value in facts.items()}
    node["metadata"]["annotations"] |= notes
    node["spec"]["taints"] = [*node["spec"]["taints"], BOOTING]
    gpus = {name: str(n) for name, n in group.machine.type.devices.items() if "nvidia" in name}
    for amounts in ("capacity", "allocatable"):
        node["status"][amounts] |= gpus
    node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    return node


class Boot(Controller):
    """kwok copies the template as it is, so each node has yet to get its own name and address."""

    watches = (kinds.NODE,)

    def reconcile(self):
        for node in (each for each in self.world.all(kinds.NODE) if each.tainted(BOOTING["key"])):
            address = cloud.next_address().replace("198.18.", "198.19.")  # the lab's has the first
            status = {
                "addresses": [{"type": "InternalIP", "address": address}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            }
            node = self.world.set_status(node, status)
            spec = {"taints": [each for each in node.taints if each["key"] != BOOTING["key"]]}
            labels = {names.HOSTNAME: node.name}
            self.world.patch(node, {"metadata": {"labels": labels}, "spec": spec})


def config_map(name, key, value):
    metadata = {"name": name, "namespace": "kube-system"}
    data = {key: yaml.safe_dump(value)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def main(controller, refusal, *arguments):
    with isolated_lab(schema.Lab(platform=PLATFORM), ["cluster-autoscaler"]) as lab:
        lab.boot()
        client, groups = lab.client, map(Group.described, platforms.named(PLATFORM).groups)
        for node in client.each(kinds.NODE):
            client.delete(node)
        nodes = [template(each, client.version) for each in groups]
        templates = {"apiVersion": "v1", "kind": "List", "items": nodes}
        client.create(config_map("kwok-provider-config", "config", CONFIG))
        client.create(config_map("kwok-provider-templates", "templates", templates))
        check = f"!('{GPU_LABEL}' in object.metadata.labels)"
        for manifest in rule("cloud", "nodes", check, refusal) if refusal else []:
            client.create(manifest)
        world = World(client, 0, [])
        world.run([Boot(world)])
        environment = {"KUBECONFIG": str(lab.kubeconfig)}
        kwok = {"KWOK_PROVIDER_MODE": "local", "POD_NAMESPACE": "kube-system"}
        lab.spawn("autoscaler", [controller, *FLAGS.split()], environment | kwok)

        def in_service():
            sizes = [each.size for each in autoscaler.groups_in(autoscaler.find_status(client))]
            pods = [pod for pod in world.all(kinds.POD) if pod.namespace == "shop"]
            return sum(sizes) == 1 and len(pods) == 2 and all(pod.healthy for pod in pods)

        lab.wait(in_service, "autoscaler")
        return run_suite(lab, {}, "--jobs=8", *arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
