"""Launch templates, fleets and instances."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime

from kubevet.lab import catalog
from kubevet.lab.standins.inventory import Resource, new_id
from mock_aws.filters import filtered, tag_list, tags_asked, tags_of
from mock_aws.wire import Refused

_ATTACHED = ("NetworkInterfaceId", "InterfaceType", "PrivateIpAddress", "Groups", "SubnetId")


class Compute:
    """It copies each instance and its disks into the lab's inventory, where `@cloud` looks."""

    def __init__(self, inventory, network, refusals):
        self.inventory, self.network, self.refusals = inventory, network, refusals
        self.templates, self.instances = {}, {}
        self.launched_from = {}
        """By an instance's id, its template's data. The lab's own machines have none."""

    def create_launch_template(self, request):
        name = request["LaunchTemplateName"]
        summary = {
            "LaunchTemplateName": name,
            "LaunchTemplateId": new_id("lt", name),
            "Tags": tags_asked(request, "launch-template"),
        }
        self.templates[name] = summary, request["LaunchTemplateData"]
        return {"LaunchTemplate": summary}

    def _template(self, name):
        if name not in self.templates:
            message = f"The launch template {name} does not exist."
            raise Refused("InvalidLaunchTemplateName.NotFoundException", message)
        return self.templates[name]

    def describe_launch_templates(self, request):
        asked = request.get("LaunchTemplateNames", self.templates)
        return {"LaunchTemplates": filtered([self._template(n)[0] for n in asked], request)}

    def delete_launch_template(self, request):
        by_id = {each["LaunchTemplateId"]: name for name, (each, _) in self.templates.items()}
        name = request.get("LaunchTemplateName") or by_id.get(request["LaunchTemplateId"])
        self._template(name)
        del self.templates[name]

    def create_fleet(self, request):
        choices = [
            {"LaunchTemplateSpecification": config["LaunchTemplateSpecification"], "Overrides": one}
            for config in request["LaunchTemplateConfigs"]
            for one in config["Overrides"]
        ]
        wanted = request["TargetCapacitySpecification"]
        spot = wanted["DefaultTargetCapacityType"] == "spot"
        if refusal := self.refusals.get("spot" if spot else "on-demand"):
            error = dict(zip(("ErrorCode", "ErrorMessage"), refusal, strict=True))
            return {"Errors": [error | {"LaunchTemplateAndOverrides": each} for each in choices]}
        choice = min(choices, key=lambda c: catalog.TYPES[c["Overrides"]["InstanceType"]].price)
        ids = [self._launch(request, choice, spot) for _ in range(wanted["TotalTargetCapacity"])]
        fleet = {"InstanceIds": ids, "InstanceType": choice["Overrides"]["InstanceType"]}
        return {"Instances": [fleet | {"LaunchTemplateAndOverrides": choice}]}

    def _launch(self, request, choice, spot):
        _, data = self._template(choice["LaunchTemplateSpecification"]["LaunchTemplateName"])
        id, chosen = new_id("i", str(uuid.uuid4())), choice["Overrides"]
        groups = data.get("SecurityGroupIds") or data["NetworkInterfaces"][0]["Groups"]
        instance = self.add(id, chosen["InstanceType"], chosen["SubnetId"], groups, data)
        instance |= {"ImageId": chosen["ImageId"], "Tags": tags_asked(request, "instance")}
        instance |= {"SpotInstanceRequestId": f"sir-{id}"} if spot else {}
        self.launched_from[id] = data
        self.inventory.put(
            Resource(id, tags_of(instance), zone=catalog.ZONE, subnet=chosen["SubnetId"])
        )
        disk_tags = tags_of({"Tags": tags_asked(request, "volume")})
        for disk in data.get("BlockDeviceMappings", [{"DeviceName": "/dev/xvda"}]):
            self.inventory.put(Resource(new_id("vol", id + disk["DeviceName"]), disk_tags, id))
        return id

    def add(self, id, type, subnet, groups, template):
        """A running instance with its first interface."""
        wish = {"SubnetId": subnet, "Groups": groups}
        wish["TagSpecifications"] = template.get("TagSpecifications", [])
        first = self.network.create_network_interface(wish)["NetworkInterface"]
        self.network.attach_network_interface(first | {"InstanceId": id, "DeviceIndex": 0})
        first["Attachment"]["DeleteOnTermination"] = True
        self.instances[id] = {
            "InstanceId": id,
            "InstanceType": type,
            "State": {"Name": "running"},
            "LaunchTime": datetime.now(UTC),
            "Placement": {"AvailabilityZone": catalog.ZONE, "AvailabilityZoneId": "use1-az1"},
            "SubnetId": subnet,
            "PrivateIpAddress": first["PrivateIpAddress"],
            "SecurityGroups": first["Groups"],
        }
        return self.instances[id]

    def _named(self, id):
        if id not in self.instances:
            raise Refused("InvalidInstanceID.NotFound", f"The instance ID '{id}' does not exist")
        return self.instances[id]

    def describe_instances(self, request):
        def in_full(instance):
            interfaces = [
                {key: each[key] for key in _ATTACHED}
                | {"Attachment": {"DeviceIndex": each["Attachment"]["DeviceIndex"]}}
                for each in self.network.attached_to(instance["InstanceId"])
            ]
            return instance | {"NetworkInterfaces": interfaces}

        found = filtered(map(self._named, request.get("InstanceIds", self.instances)), request)
        return {"Reservations": [{"Instances": [in_full(each)]} for each in found]}

    def describe_instance_status(self, _):
        """Karpenter asks only for impaired ones."""

    def create_tags(self, request):
        for id in request["Resources"]:
            tags = tags_of(self._named(id)) | tags_of(request)
            self.instances[id]["Tags"] = tag_list(tags)
            self.inventory.put(replace(self.inventory.get(id), tags=tags))

    def terminate_instances(self, request):
        changes = []
        for instance in [*map(self._named, request["InstanceIds"])]:
            change = {"InstanceId": instance["InstanceId"], "PreviousState": instance["State"]}
            if instance["State"]["Name"] == "running":
                instance["State"] = {"Name": "shutting-down"}
            changes.append(change | {"CurrentState": instance["State"]})
        return {"TerminatingInstances": changes}

    def finish_terminating(self, id):
        self.instances[id]["State"] = {"Name": "terminated"}
        self.network.release(id)
        if (data := self.launched_from.get(id)) is None:
            return
        self.inventory.delete(id)
        for disk in data.get("BlockDeviceMappings", [{"DeviceName": "/dev/xvda"}]):
            volume = new_id("vol", id + disk["DeviceName"])
            self.inventory.put(replace(self.inventory.get(volume), instance=""))
            if disk.get("Ebs", {}).get("DeleteOnTermination", True):
                self.inventory.delete(volume)
