"""A NodePool of the scenario's own: tainted, limited, and expiring with its sandbox."""

import base64
from copy import deepcopy
from typing import Any

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.scenario import checks
from kubevet.scenario.hardware import GENERAL, Hardware, requirement
from kubevet.scenario.leases import hold
from kubevet.scenario.machines import Machines, TeamPool
from kubevet.scenario.matchers import Every
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.survey import image_family
from kubevet.scenario.templates import render_text
from kubevet.settings.schema import CustomImage

PRIVATE_SUBNET_TAG = "kubernetes.io/role/internal-elb"
WITH_DRIVERS = ("al2023", "bottlerocket")
PATIENT = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10m"}
WHEN_EMPTY = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1s"}
WHEN_UNDERUSED = {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1s"}


class OwnPool(Machines):
    exclusive = True

    def __init__(
        self,
        box: Sandbox,
        hardware: Hardware,
        *,
        suffix: str = "",
        disruption: Json = PATIENT,
        limits: Json | None = None,
        usual_taint: bool = False,
    ) -> None:
        """With `usual_taint` the accelerator's own taint reserves the nodes; ours only advises."""
        super().__init__(box)
        # Among pools of equal weight, Karpenter prefers the name that sorts last.
        self.name = "0-" * usual_taint + box.name + suffix
        self.hardware = hardware
        self.selector = f"{names.POOL}={self.name}"
        if hardware.image in ("amd", "gaudi"):
            self.deadline = "driver_install"
        hard = [*hardware.taints, hardware.resource if usual_taint else names.OWN_POOL]
        effects = {names.OWN_POOL: "PreferNoSchedule"} | dict.fromkeys(hard, "NoSchedule")
        self.tolerations = [{"key": key, "value": self.name} for key in effects]
        self.taints = [each | {"effect": effects[each["key"]]} for each in self.tolerations]
        self.node_class = self._node_class(box.session.survey.class_for(hardware))
        chosen = {
            names.OS: hardware.os,
            names.ARCH: hardware.architecture or box.settings.machines.architecture,
            names.CAPACITY_TYPE: box.settings.machines.capacity_type,
        }
        labels = hardware.labels | {names.RUN: box.session.id, names.SANDBOX: box.name}
        requirements = [{"key": k, "operator": "In", "values": [v]} for k, v in chosen.items()]
        if self.node_class.kind is kinds.EC2_CLASS:
            requirements += [*hardware.requirements, requirement("cpu", "Lt", hardware.cpus + 1)]

        self._nodes = box.informer(kinds.NODE, labels=self.selector)
        self._claims = box.informer(kinds.NODE_CLAIM, labels=self.selector)
        self._watch_refusals()
        self.pools = box.apply(
            "node-pool",
            name=self.name,
            node_class=self.node_class,
            labels=labels,
            taints=self.taints,
            requirements=requirements,
            limits={"cpu": hardware.cpus * box.budget} | (limits or {}),
            disruption=disruption,
            seconds=box.seconds_left,
        )
        box.named(self.node_class.kind, self.node_class.name)
        pool = box.named(kinds.NODE_POOL, self.name)
        box.eventually(pool, Every(checks.ready()), within="reaction")

    def nodes(self) -> list[Node]:
        return self._nodes()

    def claims(self, *, ever: bool = False) -> list[Node]:
        return self._claims.ever() if ever else self._claims()

    def set_disruption(self, disruption: Json) -> None:
        self.box.change(self.pools[0], {"spec": {"disruption": disruption}})

    def _node_class(self, base: Obj) -> Obj:
        """The cluster's own, or a copy where the image or the subnets must differ."""
        spec, image = deepcopy(base.spec), self.hardware.image
        if base.kind is not kinds.EC2_CLASS:
            return base
        settings, family = self.box.settings, image_family(base)
        pinned = not any("alias" in term for term in spec["amiSelectorTerms"])
        chosen = settings.gpu.node_class or settings.machines.node_class
        if image in ("amd", "gaudi"):
            spec = self._with_custom_image(base, getattr(self.box.settings, image))
        elif image and image != family:
            # User data and disk layout belong to an image family.
            dropped = ("amiFamily", "userData", "blockDeviceMappings")
            spec = {key: value for key, value in spec.items() if key not in dropped}
            spec["amiSelectorTerms"] = [{"alias": f"{image}@latest"}]
        elif self.hardware.resource and pinned and not chosen and family in WITH_DRIVERS:
            # Only an alias makes Karpenter pick the variant of an image that has drivers.
            spec["amiSelectorTerms"] = [{"alias": f"{family}@latest"}]
            self.box.note(
                f"{base} pins its image, which may lack drivers, so {family}@latest was judged. "
                "Set gpu.node_class to judge the team's own image."
            )
        if self.hardware.resource == names.EFA:
            spec = on_private_subnets(spec, self.box.settings.efa.subnets)
        if spec == base.spec:
            return base
        return self.box.apply("node-class", name=self.name, spec=spec)[0]

    def _with_custom_image(self, base: Obj, image: CustomImage) -> Json:
        spec = base.spec | {"amiSelectorTerms": [{"id": image.ami}]}
        if image.user_data is None:
            families = {"al2": "AL2", "bottlerocket": "Bottlerocket", "custom": "Custom"}
            return spec | {"amiFamily": families.get(image_family(base), "AL2023")}
        machines, connection = self.box.settings.machines, self.box.client.connection
        tags = [term.get("tags", {}) for term in base.spec["subnetSelectorTerms"]]
        discovered = next(filter(None, (each.get("karpenter.sh/discovery") for each in tags)), None)
        values = {
            "cluster_name": machines.cluster_name or discovered,
            "cluster_endpoint": machines.cluster_endpoint or connection.server,
            "cluster_ca": base64.b64encode(connection.authority).decode(),
            "pool": self.name,
        }
        user_data = render_text(image.user_data, {k: v for k, v in values.items() if v})
        return spec | {"amiFamily": "Custom", "userData": user_data}


def on_private_subnets(spec: Json, named: tuple[str, ...]) -> Json:
    """An instance with several interfaces fails to launch if it is given a public address."""
    terms = [{"id": subnet} for subnet in named] or [
        {"tags": term["tags"] | {PRIVATE_SUBNET_TAG: "*"}}
        for term in spec["subnetSelectorTerms"]
        if "tags" in term
    ]
    return spec | {"subnetSelectorTerms": terms, "associatePublicIPAddress": False}


def own_pool(box: Sandbox, hardware: Hardware = GENERAL, **options: Any) -> OwnPool:
    """Make a pool, which the scenario's pods are then confined to."""
    if hardware.expensive:
        box.session.survey.require("expensive")
    box.machines = pool = box.remember(OwnPool(box, hardware, **options))
    return pool


def use_team_pool(box: Sandbox, setting: str, name: str | None) -> Obj:
    pool = box.session.survey.team_pool(setting, name)
    hold(box, f"pool-{pool.name}")
    box.machines = TeamPool(box, pool)
    return pool
