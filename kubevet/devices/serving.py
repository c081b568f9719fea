"""How a cluster serves an accelerator: by a plugin, an operator, the node's image, or claims."""

from dataclasses import dataclass
from typing import Literal

from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.devices import claims, operator
from kubevet.devices.accelerators import GPU
from kubevet.devices.components import installed_plugin, is_claim_driver
from kubevet.devices.published import by_plugin
from kubevet.errors import Absent
from kubevet.machines.pools import own_taints
from kubevet.planning.blueprints import OUR_TAINT, Blueprint
from kubevet.planning.groups import is_system_key
from kubevet.planning.hardware import Hardware
from kubevet.planning.survey import Survey

_DISCOVERED_LABELS = ("feature.node.kubernetes.io/", "nvidia.com/")


def runtime_class(survey: Survey, hardware: Hardware) -> str | None:
    """The one that the team's pods must name to get the device, as its plugin has to.

    An operator names one for its own pods even where others need none.
    """
    if not hardware.gpu_settings or survey.settings.gpu.runtime_class:
        return survey.settings.gpu.runtime_class if hardware.gpu_settings else None
    needed = any(each.gpus_need_runtime_class for each in survey.present)
    if operator.runs(survey.teams, hardware.accelerator) and not needed:
        return None
    specs = (pod_template(each).spec for each in installed_plugin(survey, hardware))
    return next(filter(None, (spec.get("runtimeClassName") for spec in specs)), None)


def tolerated_by_plugin(survey: Survey, hardware: Hardware) -> list[str]:
    """The keys of the taints that the team must expect on machines with that accelerator."""
    specs = (pod_template(each).spec for each in installed_plugin(survey, hardware))
    keyed = [each for spec in specs for each in spec.get("tolerations", []) if each.get("key")]
    return [each["key"] for each in keyed if not is_system_key(each["key"])]


def team_has(survey: Survey, hardware: Hardware) -> bool:
    """Whether any pool or node is for that accelerator, as found or as the settings say."""
    gpu = survey.settings.gpu
    named = hardware.gpu_settings and (gpu.pool or gpu.selector)
    return bool(named) or any(hardware.accelerator in each.accelerators for each in survey.groups)


def _refuse_own_pool(survey: Survey, hardware: Hardware) -> None:
    """Karpenter launches only for the vendor's usual resource, and waits for that."""
    if not hardware.gpu_settings:
        for each in [] if installed_plugin(survey, hardware) else survey.daemon_sets:
            if is_claim_driver(each.name, pod_template(each), hardware):
                raise Absent(
                    f"{each} serves these devices by resource claim, which kubevet makes only "
                    "for NVIDIA GPUs; it runs where a device plugin serves them"
                )
        return
    if claims.are_the_rule(survey):
        raise Absent(
            "it needs a pool of its own, which launches nothing for a resource claim; "
            "it runs where a device plugin serves the GPUs"
        )
    nodes = survey.nodes_with(GPU)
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


def serving(survey: Survey, blueprint: Blueprint) -> Serving:
    """For a pool of our own. Raises Absent where such a pool would misjudge the cluster."""
    wish, has_plugin = blueprint.wish, blueprint.provider.has_built_in_plugin
    _refuse_own_pool(survey, wish)
    installed = installed_plugin(survey, wish)
    labellers = _labellers(survey, blueprint, installed)
    soft = operator.runs(survey.teams, wish.accelerator) or bool(labellers)
    for each in labellers:
        if untolerated(pod_template(each).spec, own_taints(blueprint.taints, wish, "-", soft=True)):
            raise Absent(
                f"the device plugin needs labels from {each}, which no taint that would reserve a "
                f"pool for us lets by; let it tolerate {OUR_TAINT['key']}"
            )
    if has_plugin(blueprint.system, wish.accelerator):
        return Serving("image", installed, soft)
    if operator.runs(survey.teams, wish.accelerator, "devicePlugin"):
        return Serving("operator", installed, soft)
    if installed or not team_has(survey, wish):
        return Serving("installed" if installed else "ours", installed, soft)
    classes = filter(None, map(survey.class_of, survey.pools_with(wish.accelerator)))
    systems = {blueprint.provider.system(each) for each in classes}
    unused = wish.image and wish.image not in survey.settings.gpu.systems
    if unused and systems and all(has_plugin(each, wish.accelerator) for each in systems):
        raise Absent(
            f"the team's GPU pools run {', '.join(sorted(systems))}, and so need no device plugin, "
            f"as {wish.image} does; to judge it all the same, set gpu.systems={wish.image}"
        )
    return Serving("nothing", installed, soft)


def _labellers(survey: Survey, blueprint: Blueprint, plugins: list[Obj]) -> list[Obj]:
    """Feature discovery that a plugin waits for, and that reaches the team's nodes but not ours."""
    specs = [pod_template(each).spec for each in plugins]
    keys = {key for spec in specs for key in spec.get("nodeSelector") or {}}
    terms = (term for spec in specs for term in node_terms(spec))
    keys |= {each["key"] for term in terms for each in term.get("matchExpressions") or []}
    if not any(key.startswith(_DISCOVERED_LABELS) for key in keys - blueprint.labels.keys()):
        return []
    return [
        each
        for each in survey.daemon_sets
        if "feature-discovery" in " ".join([each.name, *(pod := pod_template(each)).images])
        and not untolerated(pod.spec, blueprint.taints)
        and untolerated(pod.spec, [OUR_TAINT])
    ]


def describe(survey: Survey, hardware: Hardware) -> str:
    """For people: what serves the accelerator. Empty if the cluster shows no sign of it."""
    found = list(map(str, installed_plugin(survey, hardware)))
    if operator.runs(survey.teams, hardware.accelerator, "devicePlugin"):
        found = ["the GPU operator"]
    others = (d for d in survey.daemon_sets if is_claim_driver(d.name, pod_template(d), hardware))
    for each in claims.drivers(survey) if hardware.gpu_settings else others:
        found.append(f"resource claims, through {each}")
    for node_class in filter(None, map(survey.class_of, survey.pools_with(hardware.accelerator))):
        system = survey.provider.system(node_class)
        if survey.provider.has_built_in_plugin(system, hardware.accelerator):
            found.append(f"the plugin in the {system} image")
    for group in survey.groups_with(hardware.accelerator):
        node = group.example
        if node and any(
            each.runs_plugin_on(node, hardware.accelerator) for each in survey.platforms
        ):
            found.append(f"the plugin in the image of {group}")
    lacking = "no device plugin that kubevet can see" if team_has(survey, hardware) else ""
    return ", ".join(dict.fromkeys(found)) or lacking
