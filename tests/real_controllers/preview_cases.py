"""A team's pools, and edits to them. Each edit names the workloads whose nodes it replaces."""

from copy import deepcopy
from dataclasses import dataclass

import yaml

TYPE, FAMILY = "node.kubernetes.io/instance-type", "karpenter.k8s.aws/instance-family"
WORKLOADS = {
    "small": ("web", "c5.large"),
    "large": ("web", "m5.xlarge"),
    "arm": ("web", "m6g.large"),
    "job": ("jobs", "m5.large"),
    "old": ("legacy", "m5.large"),
    "gpu": ("gpus", "g4dn.xlarge"),
}
"""Each has a node to itself, of that NodePool and instance type."""
TEAM = yaml.safe_load("""
shop:
  role: kubevet-lab-node
  tags: {cost-center: shop}
  amiSelectorTerms: [{alias: al2023@v20260724}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: kubevet-lab}}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi, volumeType: gp3}}]
  kubelet: {maxPods: 29}
  userData: "#!/bin/sh\\necho first"
pinned:
  role: kubevet-lab-node
  amiFamily: AL2023
  amiSelectorTerms: [{id: ami-0standard}]
  subnetSelectorTerms: [{id: subnet-0private}]
  securityGroupSelectorTerms: [{id: sg-0cluster}, {id: sg-0nodes}]
""")
CLASSES = tuple(TEAM)


def requirement(key, operator, *values):
    return {"key": key, "operator": operator, "values": [*values]}


def taint(key):
    return {"key": key, "value": "true", "effect": "NoSchedule"}


def pool(node_class, *requirements, **spec):
    """Its budget of none keeps a drifted node, so that the edit can be taken back."""
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class}
    linux = requirement("kubernetes.io/os", "In", "linux")
    template = {"nodeClassRef": reference, "requirements": [linux, *requirements], **spec}
    return {
        "disruption": {"consolidateAfter": "Never", "budgets": [{"nodes": "0"}]},
        "limits": {"cpu": 100},
        "template": {"metadata": {"labels": {"team": "shop"}}, "spec": template},
    }


TEAM |= {
    "web": pool("shop", requirement(FAMILY, "In", "c5", "m5", "m6g")),
    "jobs": pool("shop", taints=[taint("jobs"), taint("spot")], expireAfter="48h"),
    "legacy": pool("pinned", requirement("kubernetes.io/arch", "In", "amd64")),
    "gpus": pool("shop", requirement(FAMILY, "In", "g4dn"), taints=[taint("nvidia.com/gpu")]),
}
WEB, SHOP = "small large arm", "small large arm job gpu"
SPEC, LABELS = "template.spec", "template.metadata.labels"
_OLD_RULES = TEAM["web"]["template"]["spec"]["requirements"]


@dataclass(frozen=True)
class Edit:
    name: str
    changes: dict
    """New values, by the object's name and the dotted path in its spec. None removes one."""
    replaces: str | None = ""
    """None where that depends on the subnet that each instance happened to get."""
    cause: str = ""

    def specs(self):
        found = deepcopy(TEAM)
        for path, value in self.changes.items():
            holder, (*outer, last) = found, path.split(".")
            for key in outer:
                holder = holder.setdefault(key, {})
            holder[last] = value
            if value is None:
                del holder[last]
        return found


def rules(name, replaces, *requirements):
    change = {f"web.{SPEC}.requirements": [*requirements]}
    return Edit(name, change, replaces, "spec.template.spec.requirements")


def of_class(name, path, value, replaces):
    return Edit(name, {path: value}, replaces, f"spec.{path.split('.')[1]}")


def of_pool(name, path, value, replaces=""):
    return Edit(name, {path: value}, replaces, f"spec.{path.partition('.')[2]}")


def ids(*names):
    return [{"id": each} for each in names]


NIGHTLY = {"nodes": "0", "schedule": "0 22 * * *", "duration": "8h"}
DISK = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "200Gi", "volumeType": "gp3"}}
EDITS = [
    Edit("nothing", {}),
    of_pool("label-added", f"web.{LABELS}.tier", "front", WEB),
    of_pool("label-changed", f"jobs.{LABELS}.team", "data", "job"),
    of_pool("label-removed", f"legacy.{LABELS}.team", None, "old"),
    of_pool("annotation-added", "gpus.template.metadata.annotations.owner", "ml", "gpu"),
    of_pool("taint-added", f"web.{SPEC}.taints", [taint("front")], WEB),
    of_pool("taint-removed", f"jobs.{SPEC}.taints", [taint("jobs")], "job"),
    of_pool("taints-reordered", f"jobs.{SPEC}.taints", [taint("spot"), taint("jobs")]),
    of_pool("empty-list-of-taints", f"web.{SPEC}.taints", [], WEB),
    of_pool("startup-taint-added", f"legacy.{SPEC}.startupTaints", [taint("agent")], "old"),
    of_pool("expiry-changed", f"jobs.{SPEC}.expireAfter", "72h", "job"),
    of_pool("expiry-respelt", f"jobs.{SPEC}.expireAfter", "2880m"),
    of_pool("expiry-back-to-default", f"jobs.{SPEC}.expireAfter", None, "job"),
    of_pool("default-expiry-written", f"web.{SPEC}.expireAfter", "720h"),
    of_pool("grace-period-added", f"gpus.{SPEC}.terminationGracePeriod", "1h", "gpu"),
    rules("family-dropped", "small", requirement(FAMILY, "In", "m5", "m6g")),
    rules("family-added", "", requirement(FAMILY, "In", "c5", "m5", "m6g", "r5")),
    rules("type-excluded", "large", *_OLD_RULES, requirement(TYPE, "NotIn", "m5.xlarge")),
    rules("only-amd64", "arm", *_OLD_RULES, requirement("kubernetes.io/arch", "In", "amd64")),
    rules(
        "old-label-for-arch", "small large", requirement("beta.kubernetes.io/arch", "In", "arm64")
    ),
    rules("larger-only", "small arm", requirement("karpenter.k8s.aws/instance-cpu", "Gt", "2")),
    rules("own-label-required", WEB, *_OLD_RULES, requirement("tier", "Exists")),
    rules("own-label-forbidden", "", *_OLD_RULES, requirement("tier", "NotIn", "back")),
    rules("requirements-reordered", "", *reversed(_OLD_RULES)),
    of_pool("limit-raised", "web.limits.cpu", 200),
    of_pool("limit-lowered", "web.limits.cpu", 2),
    of_pool("weight-added", "web.weight", 10),
    of_pool("budget-added", "jobs.disruption.budgets", [{"nodes": "0"}, NIGHTLY]),
    of_pool("budget-lifted", "web.disruption.budgets", [{"nodes": "20%"}]),
    of_class("tag-added", "shop.tags.owner", "web", SHOP),
    Edit("tag-renamed", {"shop.tags": {"cost_center": "shop"}}, SHOP, "spec.tags.cost-center"),
    of_class("user-data", "shop.userData", "#!/bin/sh\necho second", SHOP),
    of_class("alias-bumped", "shop.amiSelectorTerms", [{"alias": "al2023@v20261201"}], SHOP),
    of_class("other-family", "shop.amiSelectorTerms", [{"alias": "bottlerocket@latest"}], SHOP),
    of_class("family-written", "shop.amiFamily", "AL2023", ""),
    of_class("image-id", "pinned.amiSelectorTerms", ids("ami-0nvidia"), "old"),
    of_class(
        "image-for-arm-added", "pinned.amiSelectorTerms", ids("ami-0standard", "ami-0arm"), ""
    ),
    of_class("subnet-swapped", "pinned.subnetSelectorTerms", ids("subnet-0public"), "old"),
    of_class(
        "subnet-added", "pinned.subnetSelectorTerms", ids("subnet-0private", "subnet-0public"), ""
    ),
    of_class(
        "subnets-by-id", "shop.subnetSelectorTerms", ids("subnet-0private", "subnet-0public"), ""
    ),
    of_class("private-only", "shop.subnetSelectorTerms", ids("subnet-0private"), None),
    of_class("public-only", "shop.subnetSelectorTerms", ids("subnet-0public"), None),
    of_class("group-dropped", "pinned.securityGroupSelectorTerms", ids("sg-0nodes"), "old"),
    of_class(
        "groups-by-id", "shop.securityGroupSelectorTerms", ids("sg-0nodes", "sg-0cluster"), ""
    ),
    of_class("disk-grown", "shop.blockDeviceMappings", [DISK], SHOP),
    of_class("kubelet-changed", "shop.kubelet.maxPods", 20, SHOP),
    of_class("kubelet-added", "pinned.kubelet.podsPerCore", 10, "old"),
    of_class("role-changed", "pinned.role", "another-node", "old"),
    of_class("monitoring-on", "pinned.detailedMonitoring", True, "old"),
    Edit(
        "class-renamed",
        {"renamed": TEAM["pinned"], f"legacy.{SPEC}.nodeClassRef.name": "renamed"},
        "old",
        "nodeClassRef.name",
    ),
    Edit("pool-added", {"further": pool("shop")}),
    Edit("two-at-once", {f"jobs.{LABELS}.tier": "back", "pinned.tags.owner": "it"}, "job old"),
]
