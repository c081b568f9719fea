"""The account: its IAM instance profiles, its one EKS cluster, and the metadata service."""

from datetime import UTC, datetime

from kubevet.lab import catalog
from mock_aws.wire import Refused

REGION = catalog.ZONE[:-1]


def documents(version):
    """By their paths."""
    network = {"serviceIpv4Cidr": "10.96.0.0/16"}
    return {
        "/latest/api/token": "dummy",
        "/latest/dynamic/instance-identity/document": {"region": REGION, "accountId": "0" * 12},
        f"/clusters/{catalog.CLUSTER}": {
            "cluster": {"version": version, "kubernetesNetworkConfig": network}
        },
    }


class Profiles:
    def __init__(self):
        self.profiles = {}

    def _named(self, request):
        if (name := request["InstanceProfileName"]) not in self.profiles:
            raise Refused("NoSuchEntity", f"Instance Profile {name} cannot be found.")
        return self.profiles[name]

    def create_instance_profile(self, request):
        made = request | {"Roles": [], "CreateDate": datetime.now(UTC)}
        self.profiles[request["InstanceProfileName"]] = made
        return {"InstanceProfile": made}

    def get_instance_profile(self, request):
        return {"InstanceProfile": self._named(request)}

    def list_instance_profiles(self, request):
        below = request["PathPrefix"]
        found = [each for each in self.profiles.values() if each["Path"].startswith(below)]
        return {"InstanceProfiles": found}

    def add_role_to_instance_profile(self, request):
        self._named(request)["Roles"] = [{"RoleName": request["RoleName"]}]

    def remove_role_from_instance_profile(self, request):
        self._named(request)["Roles"] = []

    def delete_instance_profile(self, request):
        del self.profiles[self._named(request)["InstanceProfileName"]]
