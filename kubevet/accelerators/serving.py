"""How a cluster serves an accelerator: by a plugin, an operator, the node's image, or claims."""

from dataclasses import dataclass
from typing import Literal

from kubevet.accelerators import claims, operator
from kubevet.accelerators.components import installed_plugin, is_claim_driver
from kubevet.accelerators.known import GPU
from kubevet.accelerators.published import by_plugin
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.groups import is_system_key
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent
from kubevet.nodes.own_pool import own_taints
from kubevet.planning.blueprints import OUR_TAINT, Blueprint

_DISCOVERED_LABELS = ("feature.node.kubernetes.io/", "nvidia.com/")


def runtime_class(facts: ClusterFacts, hardware: NodeShape) -> str | None:
    """The one that the team's pods must name to get the device, as its plugin has to.

    An operator names one for its own pods even where others need none.
    """
    if not hardware.gpu_settings or facts.settings.gpu.runtime_class:
        return facts.settings.gpu.runtime_class if hardware.gpu_settings else None
    needed = any(each.gpus_need_runtime_class for each in facts.present)
    if operator.runs(facts.teams, hardware.accelerator) and not needed:
        return None
    specs = (pod_template(each).spec for each in installed_plugin(facts, hardware))
    return next(filter(None, (spec.get("runtimeClassName") for spec in specs)), None)


def tolerated_by_plugin(facts: ClusterFacts, hardware: NodeShape) -> list[str]:
    """The keys of the taints that the team must expect on machines with that accelerator."""
    specs = (pod_template(each).spec for each in installed_plugin(facts, hardware))
    keyed = [each for spec in specs for each in spec.get("tolerations", []) if each.get("key")]
    return [each["key"] for each in keyed if not is_system_key(each["key"])]


def team_has(facts: ClusterFacts, hardware: NodeShape) -> bool:
    """Whether any pool or node is for that accelerator, as found or as the settings say."""
    gpu = facts.settings.gpu
    named = hardware.gpu_settings and (gpu.pool or gpu.selector)
    return bool(named) or any(hardware.accelerator in each.accelerators for each in facts.groups)


def _refuse_own_pool(facts: ClusterFacts, hardware: NodeShape) -> None:
    """Karpenter launches only for the vendor's usual resource, and waits for that."""
    if not hardware.gpu_settings:
        for each in [] if installed_plugin(facts, hardware) else facts.daemon_sets:
            if is_claim_driver(each.name, pod_template(each), hardware):
                raise Absent(
                    f"{each} serves these devices by resource claim, which kubevet makes only "
                    "for NVIDIA GPUs; it runs where a device plugin serves them"
                )
        return
    if claims.are_the_default(facts):
        raise Absent(
            "it needs a pool of its own, which launches nothing for a resource claim; "
            "it runs where a device plugin serves the GPUs"
        )
    nodes = facts.nodes_with(GPU)
    offered = {resource for node in nodes for resource in by_plugin(node)}
    if offered and hardware.resource not in offered:
        raise Absent(
            f"it needs a pool of its own, which launches nothing for {min(offered)}; "
            f"it runs where the GPU nodes offer {hardware.resource}"
        )


@dataclass(frozen=True)
class Serving:
    by: Literal["image", "operator", "installed", "ours", "nothing"]
    installed: list[Obj]
    needs_soft_taint: bool
    """Whether the plugin depends on services that a hard taint of ours would keep off."""


def serving(facts: ClusterFacts, blueprint: Blueprint) -> Serving:
    """For a pool of our own. Raises Absent where such a pool would misjudge the cluster."""
    wish, has_plugin = blueprint.wish, blueprint.provider.has_built_in_plugin
    _refuse_own_pool(facts, wish)
    installed = installed_plugin(facts, wish)
    labellers = _labellers(facts, blueprint, installed)
    soft = operator.runs(facts.teams, wish.accelerator) or bool(labellers)
    for each in labellers:
        if untolerated(pod_template(each).spec, own_taints(blueprint.taints, wish, "-", soft=True)):
            raise Absent(
                f"the device plugin needs labels from {each}, which no taint that would reserve a "
                f"pool for us lets by; let it tolerate {OUR_TAINT['key']}"
            )
    if has_plugin(blueprint.system, wish.accelerator):
        return Serving("image", installed, soft)
    if operator.runs(facts.teams, wish.accelerator, "devicePlugin"):
        return Serving("operator", installed, soft)
    if installed or not team_has(facts, wish):
        return Serving("installed" if installed else "ours", installed, soft)
    classes = filter(None, map(facts.class_of, facts.pools_with(wish.accelerator)))
    systems = {blueprint.provider.system(each) for each in classes}
    unused = wish.image and wish.image not in facts.settings.gpu.systems
    if unused and systems and all(has_plugin(each, wish.accelerator) for each in systems):
        raise Absent(
            f"the team's GPU pools run {', '.join(sorted(systems))}, and so need no device plugin, "
            f"as {wish.image} does; to judge it all the same, set gpu.systems={wish.image}"
        )
    return Serving("nothing", installed, soft)


def _labellers(facts: ClusterFacts, blueprint: Blueprint, plugins: list[Obj]) -> list[Obj]:
    """Feature discovery that a plugin waits for, and that reaches the team's nodes but not ours."""
    specs = [pod_template(each).spec for each in plugins]
    keys = {key for spec in specs for key in spec.get("nodeSelector") or {}}
    terms = (term for spec in specs for term in node_terms(spec))
    keys |= {each["key"] for term in terms for each in term.get("matchExpressions") or []}
    if not any(key.startswith(_DISCOVERED_LABELS) for key in keys - blueprint.labels.keys()):
        return []
    return [
        each
        for each in facts.daemon_sets
        if "feature-discovery" in " ".join([each.name, *(pod := pod_template(each)).images])
        and not untolerated(pod.spec, blueprint.taints)
        and untolerated(pod.spec, [OUR_TAINT])
    ]


def describe(facts: ClusterFacts, hardware: NodeShape) -> str:
    """For people: what serves the accelerator. Empty if the cluster shows no sign of it."""
    found = list(map(str, installed_plugin(facts, hardware)))
    if operator.runs(facts.teams, hardware.accelerator, "devicePlugin"):
        found = ["the GPU operator"]
    others = (d for d in facts.daemon_sets if is_claim_driver(d.name, pod_template(d), hardware))
    for each in claims.drivers(facts) if hardware.gpu_settings else others:
        found.append(f"resource claims, through {each}")
    for node_class in filter(None, map(facts.class_of, facts.pools_with(hardware.accelerator))):
        system = facts.provider.system(node_class)
        if facts.provider.has_built_in_plugin(system, hardware.accelerator):
            found.append(f"the plugin in the {system} image")
    for group in facts.groups_with(hardware.accelerator):
        node = group.example
        if node and any(
            each.runs_plugin_on(node, hardware.accelerator) for each in facts.platforms
        ):
            found.append(f"the plugin in the image of {group}")
    lacking = "no device plugin that kubevet can see" if team_has(facts, hardware) else ""
    return ", ".join(dict.fromkeys(found)) or lacking
