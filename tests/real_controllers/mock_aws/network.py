"""The VPC: subnets, security groups, and network interfaces, trunks and branches among them."""

import itertools
from dataclasses import replace

from kubevet.lab import catalog
from kubevet.lab.standins.ec2 import VPC
from kubevet.lab.standins.inventory import Resource, new_id
from mock_aws.filters import filtered, tag_list, tags_asked, tags_of
from mock_aws.wire import Refused

# The lab's own addresses are in 198.18.0.0/16.
RANGE = "198.19.0.0/16"
_GROUPS = {id: tag_list(tags) for id, tags in catalog.GROUP_TAGS.items()}


class Network:
    """It copies each interface into the lab's inventory, where the kubelet and `@cloud` look."""

    def __init__(self, inventory, refusals):
        self.inventory, self.refusals = inventory, refusals
        self.interfaces = {}
        self._trunks = {}
        """By a branch's id, that of its trunk."""
        self._numbers = itertools.count(1)

    def describe_subnets(self, request):
        common = {
            "VpcId": VPC,
            "CidrBlock": RANGE,
            "AvailabilityZone": catalog.ZONE,
            "AvailabilityZoneId": "use1-az1",
            "AvailableIpAddressCount": 60000,
        }
        asked = request.get("SubnetIds", catalog.SUBNETS)
        subnets = [common | {"SubnetId": id, "Tags": tag_list(catalog.SUBNETS[id])} for id in asked]
        return {"Subnets": filtered(subnets, request)}

    def describe_security_groups(self, request):
        groups = [
            {"GroupId": id, "GroupName": id, "VpcId": VPC, "Tags": tags}
            for id, tags in _GROUPS.items()
        ]
        return {"SecurityGroups": filtered(groups, request)}

    def _named(self, id):
        if id not in self.interfaces:
            message = f"The networkInterface ID '{id}' does not exist"
            raise Refused("InvalidNetworkInterfaceID.NotFound", message)
        return self.interfaces[id]

    def describe_network_interfaces(self, request):
        asked = map(self._named, request.get("NetworkInterfaceIds", self.interfaces))
        return {"NetworkInterfaces": filtered(asked, request)}

    def create_network_interface(self, request):
        if refusal := self.refusals.get(request.get("Description")):
            raise Refused(*refusal)
        request.setdefault("Groups", [catalog.NODE_GROUPS[0]])  # as the VPC's default group
        for id in sorted(set(request["Groups"]) - _GROUPS.keys()):
            raise Refused("InvalidGroup.NotFound", f"The security group '{id}' does not exist")
        address = "198.19.{}.{}".format(*divmod(next(self._numbers), 256))
        id, description = new_id("eni", address), request.get("Description", "")
        self.interfaces[id] = made = {
            "NetworkInterfaceId": id,
            "Description": description,
            "InterfaceType": request.get("InterfaceType", "interface"),
            "Status": "available",
            "VpcId": VPC,
            "SubnetId": request["SubnetId"],
            "PrivateIpAddress": address,
            "MacAddress": "02:" + ":".join(id[n : n + 2] for n in range(4, 14, 2)),
            "Groups": [{"GroupId": each} for each in request["Groups"]],
            "TagSet": tags_asked(request, "network-interface"),
        }
        traits = {"groups": request["Groups"], "address": address, "description": description}
        self.inventory.put(Resource(id, tags_of(made), subnet=made["SubnetId"], **traits))
        return {"NetworkInterface": made}

    def create_network_interface_permission(self, request):
        self._named(request["NetworkInterfaceId"])

    def _use(self, id, instance):
        """With no instance, it is free again."""
        self._named(id)["Status"] = "in-use" if instance else "available"
        self.inventory.put(replace(self.inventory.get(id), instance=instance))

    def attach_network_interface(self, request):
        id = request["NetworkInterfaceId"]
        self._use(id, request["InstanceId"])
        self.interfaces[id]["Attachment"] = {
            "AttachmentId": f"attach-{id}",
            "InstanceId": request["InstanceId"],
            "DeviceIndex": request["DeviceIndex"],
            "Status": "attached",
            "DeleteOnTermination": False,
        }
        return {"AttachmentId": f"attach-{id}"}

    def modify_network_interface_attribute(self, request):
        self._named(request["NetworkInterfaceId"])["Attachment"] |= request["Attachment"]

    def associate_trunk_interface(self, request):
        branch, trunk = request["BranchInterfaceId"], request["TrunkInterfaceId"]
        self._use(branch, self._named(trunk)["Attachment"]["InstanceId"])
        self._trunks[branch] = trunk
        return {"InterfaceAssociation": {"AssociationId": f"trunk-assoc-{branch}"}}

    def disassociate_trunk_interface(self, request):
        branch = request["AssociationId"].removeprefix("trunk-assoc-")
        if not self._trunks.pop(branch, None):
            raise Refused("InvalidAssociationID.NotFound", "The association does not exist")
        self._use(branch, "")

    def delete_network_interface(self, request):
        id = request["NetworkInterfaceId"]
        if "Attachment" in self._named(id):
            raise Refused("InvalidNetworkInterface.InUse", f"Interface {id} is in use")
        del self.interfaces[id]
        self._trunks.pop(id, None)
        self.inventory.delete(id)

    def attached_to(self, instance):
        every = self.interfaces.values()
        return [each for each in every if each.get("Attachment", {}).get("InstanceId") == instance]

    def release(self, instance):
        """It has terminated. Its branches stay, for the controller to delete."""
        for interface in self.attached_to(instance):
            id = interface["NetworkInterfaceId"]
            for branch in [each for each, trunk in self._trunks.items() if trunk == id]:
                self.disassociate_trunk_interface({"AssociationId": branch})
            self._use(id, "")
            if interface.pop("Attachment")["DeleteOnTermination"]:
                self.delete_network_interface({"NetworkInterfaceId": id})
