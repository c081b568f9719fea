"""What joins the mock's instances to the cluster: their boot, the cloud controller and the CNI."""

import base64
from dataclasses import replace

from kubevet.accelerators.names import AMD_GPU
from kubevet.cluster import kinds
from kubevet.cluster.objects import Kind, Obj
from kubevet.lab import catalog
from kubevet.lab.standins import cloud, vpc
from kubevet.lab.standins.providers import hardened, with_kubelet
from kubevet.lab.standins.world import Controller
from kubevet.platforms.eks.names import CUSTOM_NETWORKING
from mock_aws.account import REGION
from mock_aws.user_data import nodeadms_kubelet, registration

CNI_NODE = Kind("vpcresources.k8s.aws/v1alpha1", "CNINode", "cninodes", False, Obj)


def instance_of(node):
    provider, _, place = node.spec.get("providerID", "").partition(":")
    return place.rpartition("/")[2] if provider == "aws" else None


class Machines(Controller):
    """An instance registers its node once, and the node of a terminated one is removed."""

    watches = (kinds.NODE,)

    def __init__(self, world, lock, compute, offers):
        super().__init__(world)
        self.lock, self.compute, self.offers = lock, compute, offers
        self._booted = set()

    def reconcile(self):
        compute = self.compute
        nodes = {instance_of(node): node for node in self.world.all(kinds.NODE)}
        with self.lock:
            # The lab's fixed machines and node groups need trunks too.
            for id in nodes.keys() - compute.instances.keys() - {None}:
                subnet = next(iter(catalog.SUBNETS))
                compute.add(id, nodes[id].instance_type, subnet, list(catalog.NODE_GROUPS), {})
            states = {id: each["State"]["Name"] for id, each in compute.instances.items()}
            for id, state in states.items():
                gone = state == "running" and id not in nodes and id not in compute.launched_from
                if state == "shutting-down" or gone:
                    compute.finish_terminating(id)
        for id, state in states.items():
            if state == "terminated" and id in nodes and not nodes[id].terminating:
                self.world.client.delete(nodes[id])
            elif state == "running" and id in compute.launched_from and id not in self._booted:
                self.world.create(self._node(compute.instances[id], compute.launched_from[id]))
                self._booted.add(id)

    def _node(self, instance, template):
        user_data = base64.b64decode(template.get("UserData", "")).decode()
        labels, taints = registration(user_data)
        image = self.offers.images[instance["ImageId"]]
        if "amdgpu" in user_data:
            image = replace(image, drivers=(*image.drivers, AMD_GPU))
        image = with_kubelet(image, nodeadms_kubelet(user_data).get("config", {}))
        image = hardened(image, user_data)
        disks = [each["Ebs"]["VolumeSize"] for each in template.get("BlockDeviceMappings", [])]
        machine = cloud.Machine(
            # Without the labels that describe the type, which are Karpenter's to give.
            replace(catalog.TYPES[instance["InstanceType"]], traits={}),
            image,
            labels | {"topology.kubernetes.io/region": REGION},
            taints,
            disks[-1] if disks else 20,
            f"aws:///{catalog.ZONE}/{instance['InstanceId']}",
        )
        name = "ip-" + instance["PrivateIpAddress"].replace(".", "-")
        node = cloud.node_manifest(machine, self.world.client.version, name)
        node["status"]["addresses"][0]["address"] = instance["PrivateIpAddress"]
        return node


class Cni(Controller):
    """aws-node asks for a trunk, and names its ENIConfig, by features in its node's CNINode."""

    watches = (kinds.POD, CNI_NODE)

    def reconcile(self):
        placed = self.world.pods_by_node()
        for each in self.world.all(CNI_NODE):
            if not each.spec.get("features") and vpc.cni_takes_interfaces(placed[each.name]):
                with self.world.tolerant():
                    features = [{"name": "SecurityGroupsForPods"}]
                    if vpc.cni_has(placed[each.name], CUSTOM_NETWORKING, "true"):
                        features.append({"name": "CustomNetworking", "value": "default"})
                    self.world.patch(each, {"spec": {"features": features}})
