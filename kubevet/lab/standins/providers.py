"""Karpenter's providers: what each can launch, and what a node class of its own boots."""

import re
from dataclasses import replace

from kubevet.accelerators.names import AMD_GPU, GAUDI, NVIDIA_GPU
from kubevet.cluster.names import ARCH
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.cluster.quantities import GI, quantity
from kubevet.lab import catalog
from kubevet.lab.catalog import InstanceType
from kubevet.lab.images import ALIASES, IMAGES, PINNED, Image
from kubevet.lab.standins.decisions import decision
from kubevet.platforms.aks.names import AGENT_POOL, AKS_CLASS, CLUSTER
from kubevet.platforms.eks.names import AUTO_CLASS, COMPUTE_TYPE, EC2_CLASS

SUBNET, _GROUPS = "lab.invalid/subnet", "lab.invalid/security-groups"
_HARDENING = "accept-nvidia-visible-devices-envvar-when-unprivileged=false"
_TIME_SLICING = re.compile(r"nvidia\.time-slicing\][^\[]*replicas *= *(\d+)")
"""Matches the number of GPU replicas in Bottlerocket's settings."""


def hardened(image: Image, user_data: str) -> Image:
    if limit := re.search(r"podPidsLimit\W+(\d+)", user_data):
        image = replace(image, pid_limit=int(limit[1]))
    hides_gpus = image.gpus_shown == "all" and _HARDENING in user_data
    return replace(image, gpus_shown="hardened") if hides_gpus else image


@decision
def with_kubelet(image: Image, settings: Json) -> Image:
    """Only the soft thresholds of a class's kubelet settings are modelled."""
    return replace(image, soft=settings.get("evictionSoft", {}))


class Provider:
    kind: Kind[Obj]
    types: list[InstanceType]
    image: str
    cloud = "aws"
    source = "karpenter"
    """The source component of the provider's events."""
    allocates_later = False
    """Whether it marks a NodeClaim as launched before the cloud has allocated the instance."""

    def refusal(self, error: str) -> str:
        """The provider's words for an error with which the cloud declines at once."""
        return f"creating instance, insufficient capacity, with fleet error(s), {error}"

    def image_of(self, node_class: Obj) -> Image | None:
        return IMAGES[self.image]

    def disk_of(self, node_class: Obj) -> int:
        return 80

    def labels_at_boot(self, type: InstanceType) -> dict[str, str]:
        """The labels that a node gets only at boot, which a pending pod cannot ask for."""
        return {}

    def findings(self, node_class: Obj) -> dict[str, tuple[object, str]]:
        """For each NodeClass condition: what was found, and the reason to give if nothing was."""
        return {}

    def status_of(self, node_class: Obj) -> Json:
        return {}

    def hashed(self, node_class: Obj) -> Json:
        return {k: v for k, v in node_class.spec.items() if not k.endswith("SelectorTerms")}

    def network_of(self, node_class: Obj) -> dict[str, str]:
        """The subnet and the groups of its next instance. Its NodeClaim has them as annotations."""
        return {}

    def has_left_behind(self, node_class: Obj, node_claim: Obj) -> bool:
        """Whether the class no longer resolves to what the instance was launched with."""
        return False


class Ec2(Provider):
    """aws/karpenter-provider-aws v1.14.1."""

    kind, types = EC2_CLASS, catalog.AWS

    def image_of(self, node_class: Obj) -> Image | None:
        term = node_class.spec.get("amiSelectorTerms", [{}])[0]
        family, _, version = term.get("alias", "").partition("@")
        user_data = node_class.spec.get("userData", "")
        joins = node_class.spec.get("amiFamily") != "Custom" or "https://" in user_data
        amd = (AMD_GPU,) if "amdgpu" in user_data else ()
        image = {
            **ALIASES,
            **PINNED,
            catalog.AMD_IMAGE: Image(catalog.AMD_IMAGE, "Ubuntu 22.04 LTS", amd, joins),
            catalog.GAUDI_IMAGE: Image(catalog.GAUDI_IMAGE, "Amazon Linux 2023", (GAUDI,), joins),
        }.get(family or term.get("id", ""))
        if image and version not in ("", "latest"):
            image = replace(image, id=image.id + version.removeprefix("v").replace(".", ""))
        if image and (sliced := _TIME_SLICING.search(user_data)) and NVIDIA_GPU in image.plugins:
            image = replace(image, shares=int(sliced[1]))
        if image and (kubelet := node_class.spec.get("kubelet")):
            image = with_kubelet(image, kubelet)
        return image and hardened(image, user_data)

    def disk_of(self, node_class: Obj) -> int:
        disks = node_class.spec.get("blockDeviceMappings", [])
        return int(quantity(disks[-1]["ebs"]["volumeSize"] if disks else "20Gi") // GI)

    def findings(self, node_class: Obj) -> dict[str, tuple[object, str]]:
        return {
            "AMIsReady": (self.image_of(node_class), "AMINotFound"),
            "SubnetsReady": (_subnets_of(node_class), "SubnetsNotFound"),
            "SecurityGroupsReady": (_groups_of(node_class), "SecurityGroupsNotFound"),
        }

    def status_of(self, node_class: Obj) -> Json:
        image = self.image_of(node_class) or Image(architectures=())
        images = [
            {"id": image.id, "requirements": [{"key": ARCH, "operator": "In", "values": [each]}]}
            for each in image.architectures
        ]
        zones = catalog.ZONES["aws"]
        subnets = [{"id": id, "zone": zone} for id in _subnets_of(node_class) for zone in zones]
        groups = [{"id": each} for each in _groups_of(node_class)]
        return {"securityGroups": groups, "amis": images, "subnets": subnets}

    def hashed(self, node_class: Obj) -> Json:
        """The family counts as it is resolved, whether an alias or a field names it."""
        alias = node_class.spec.get("amiSelectorTerms", [{}])[0].get("alias", "")
        family = node_class.spec.get("amiFamily") or alias.partition("@")[0]
        return super().hashed(node_class) | {"amiFamily": family.lower()}

    def network_of(self, node_class: Obj) -> dict[str, str]:
        subnet = next(iter(_subnets_of(node_class)), "")
        return {SUBNET: subnet, _GROUPS: ",".join(_groups_of(node_class))}

    def has_left_behind(self, node_class: Obj, node_claim: Obj) -> bool:
        image, had = self.image_of(node_class), node_claim.annotations
        if not (image and node_class.ready and SUBNET in had):
            return False
        has_its_network = had[SUBNET] in _subnets_of(node_class)
        has_its_network &= had[_GROUPS] == self.network_of(node_class)[_GROUPS]
        return not has_its_network or node_claim.status.get("imageID") != image.id


def _subnets_of(node_class: Obj) -> list[str]:
    """Each subnet of the catalog stands for one in every zone."""
    return _selected(node_class.spec.get("subnetSelectorTerms", []), catalog.SUBNETS)


def _groups_of(node_class: Obj) -> list[str]:
    return _selected(node_class.spec.get("securityGroupSelectorTerms", []), catalog.GROUP_TAGS)


def _selected(terms: list[Json], tags_by_id: dict[str, dict[str, str]]) -> list[str]:
    def matches(term: Json, id: str, tags: dict[str, str]) -> bool:
        wanted = term.get("tags", {}).items()
        return (
            id in (term.get("id"), term.get("name"))
            if {"id", "name"} & term.keys()
            else all(k in tags and v in ("*", tags[k]) for k, v in wanted)
        )

    return [id for id, tags in tags_by_id.items() if any(matches(t, id, tags) for t in terms)]


class AutoMode(Provider):
    """Follows the EKS User Guide, which does not say what a NodeClass's status holds."""

    kind, types, image, source = AUTO_CLASS, catalog.AUTO_MODE, "eks-auto", "eks-auto-mode/compute"

    def labels_at_boot(self, type: InstanceType) -> dict[str, str]:
        return {COMPUTE_TYPE: "auto"}


@decision
def has_quota_for(type: InstanceType) -> bool:
    """Whether the vCPU quota of the size's family has room for one more VM."""
    return True


class Azure(Provider):
    """Azure/karpenter-provider-azure 352646f, without its hour's memory of a failed allocation."""

    kind, image, cloud, allocates_later = AKS_CLASS, "aks-nap", "azure", True

    @property
    def types(self) -> list[InstanceType]:  # type: ignore[override]
        """As in pkg/providers/instancetype/instancetypes.go, a size without quota is left out."""
        return list(filter(has_quota_for, catalog.AZURE))

    def refusal(self, error: str) -> str:
        return f"insufficient capacity, {error}"

    def hashed(self, node_class: Obj) -> Json:
        return node_class.spec | {"tags": None}

    def image_of(self, node_class: Obj) -> Image | None:
        image = IMAGES[self.image]
        bare = node_class.get("spec", "gpu", "mode") == "None"
        return replace(image, drivers=()) if bare else image

    def disk_of(self, node_class: Obj) -> int:
        return int(node_class.spec.get("osDiskSizeGB", 128))

    def labels_at_boot(self, type: InstanceType) -> dict[str, str]:
        gpu = {"kubernetes.azure.com/accelerator": "nvidia"} if NVIDIA_GPU in type.devices else {}
        return {CLUSTER: f"MC_{catalog.CLUSTER}", AGENT_POOL: ""} | gpu


PROVIDERS = {each.kind.name: each for each in (Ec2(), AutoMode(), Azure())}


def _reference(pool_or_node_claim: Obj) -> Json:
    spec = pool_or_node_claim.get("spec", "template", "spec") or pool_or_node_claim.spec
    return dict(spec.get("nodeClassRef", {}))


def class_name(pool_or_node_claim: Obj) -> str:
    """The name of the NodeClass; empty if the lab lacks its provider."""
    reference = _reference(pool_or_node_claim)
    return str(reference["name"]) if reference.get("kind") in PROVIDERS else ""


def provider_of(pool_or_node_claim: Obj) -> Provider:
    return PROVIDERS[_reference(pool_or_node_claim)["kind"]]
