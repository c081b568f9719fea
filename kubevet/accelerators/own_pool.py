"""A scenario's own NodePool with an accelerator, served by the cluster's own device plugin."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

from kubevet.accelerators.components import team_has
from kubevet.accelerators.serving import Serving, serving
from kubevet.accelerators.team_nodes import gpu_pools
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.cluster import kinds, names
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.shapes import Device, NodeShape
from kubevet.errors import Absent, BeyondKubevet
from kubevet.nodes import own_pool
from kubevet.nodes.blueprint import Blueprint
from kubevet.nodes.own_pool import OwnPool, OwnPoolPlan
from kubevet.notes import OWN_PLUGIN, Note, NoteKind
from kubevet.planning.needs import (
    Needs,
    NodeNeed,
    PoolOptions,
    WithCapabilities,
    despite_the_capability,
)
from kubevet.scenario.sandbox import Sandbox

_HARDENED = re.compile(r"visible-devices-envvar-when-unprivileged\W+false")
"""With this in its user data, NVIDIA's runtime takes a pod's GPUs only from mounts."""


@dataclass(frozen=True, kw_only=True, eq=False)
class AcceleratorPoolPlan(OwnPoolPlan):
    device: Device
    serving: Serving

    @property
    def has_own_plugin(self) -> bool:
        """Its nodes run only a device plugin that the scenario makes, as a copy or afresh."""
        ours, by = own_pool.own_taints(self.blueprint, "any"), self.serving.by
        kept_off = (untolerated(pod_template(each).spec, ours) for each in self.serving.installed)
        return by == "ours" or (by == "installed" and all(kept_off))

    def provide(self, box: Sandbox) -> OwnPool:
        pool = super().provide(box)
        if self.serving.by == "ours":
            _install_our_plugin(box, pool, self.device.accelerator)
        elif self.serving.by == "installed":
            for original in self.serving.installed:
                copy = "a copy of " if _copy_if_kept_off(box, original, pool) else ""
                box.note(f"{copy}the cluster's {original}.", NoteKind.PLUGIN)
        return pool


def plan(wanted: NodeNeed, needs: Needs) -> AcceleratorPoolPlan:
    device, base = wanted.shape.device, own_pool.plan(wanted, needs)
    assert device
    with despite_the_capability():
        served = serving(needs.facts, needs.settings, device.accelerator, base.blueprint)
    return AcceleratorPoolPlan(
        device=device,
        serving=served,
        blueprint=base.blueprint,
        options=base.options,
        launches=base.launches,
        reusable_shape=base.reusable_shape,
        candidate=base.candidate,
        notes=(*base.notes, *_notes(device, base.blueprint, served, needs)),
    )


def empty_pool(shape: NodeShape, device_limit: int | None = None) -> NodeNeed:
    """Return the need of a step that accepts nothing but a NodePool of the scenario's own."""
    assert shape.accelerator
    # Only EC2's providers know images and instance families by name.
    requires = ("ec2",) if shape.image or shape.families else shape.accelerator.pool_capabilities
    options = PoolOptions(device_limit=device_limit)
    return NodeNeed(_plan_like_the_teams, requires=tuple(requires), shape=shape, pool=options)


def is_asked_for(accelerator: Accelerator, needs: Needs) -> bool:
    """Say whether the settings or the selected tags ask for it, whatever the cluster has."""
    settings = needs.settings
    if accelerator.is_configured(settings):
        return True
    own = accelerator.capabilities if isinstance(accelerator, WithCapabilities) else {}
    named = accelerator.name in (*settings.accelerators, *needs.selected_tags, *settings.expect)
    return accelerator is not NVIDIA and (named or any(name in settings.expect for name in own))


def _plan_like_the_teams(wanted: NodeNeed, needs: Needs) -> AcceleratorPoolPlan:
    """Launch nothing that the team's own NodePools would not, unless asked to."""
    facts = needs.proposed_facts
    settings, accelerator = needs.settings, wanted.shape.accelerator
    assert accelerator
    asked, is_gpu = is_asked_for(accelerator, needs), accelerator is NVIDIA
    cure = "gpu.machines=own" if is_gpu else f"accelerators={accelerator.name}"
    pools = gpu_pools(facts, settings) if is_gpu else facts.pools_with(accelerator.name)
    if team_has(facts, settings, accelerator) and not (any(map(facts.class_of, pools)) or asked):
        raise BeyondKubevet(
            f"the team's {accelerator.words}s come from no NodePool that one of ours could be "
            f"modelled on; to launch some all the same, set {cure}"
        )
    planned = plan(wanted, needs)
    if pools and not any(facts.provider.may_launch(pool, wanted.shape) for pool in pools):
        instances = facts.provider.describe(wanted.shape)
        if "each.gpu-family" in needs.tags and not settings.gpu.families:
            raise Absent(f"the team's GPU pools launch no {instances}; set gpu.families")
        if accelerator.name in needs.tags and not (is_gpu or asked):
            raise Absent(f"the team's pools launch no {instances}; to try it, set {cure}")
    return planned


def _notes(device: Device, blueprint: Blueprint, served: Serving, needs: Needs) -> Iterator[Note]:
    facts, resource = needs.facts, device.resource
    plugins = {
        "image": f"none installed; {blueprint.system} brings its own.",
        "operator": "the GPU operator's.",
        "ours": f"{OWN_PLUGIN} for {resource}.",
        "nothing": f"the cluster has none for {resource}.",
    }
    if served.by in plugins:
        yield Note(plugins[served.by], NoteKind.PLUGIN)
    launchable = any(blueprint.provider.may_launch(pool, blueprint.shape) for pool in facts.pools)
    if served.by == "ours":
        yield Note(
            "For the accelerators that only the setting accelerators names, kubevet installed its "
            "own plugin. A team's pod would not get those devices here yet.",
            caveat=True,
        )
    elif not (launchable or team_has(facts, needs.settings, device.accelerator)):
        yield Note(
            f"no NodePool of the team's launches nodes with {resource}, "
            "so a team's pod would not get that device here yet.",
            NoteKind.WEAKER,
            caveat=True,
        )
    if blueprint.model and blueprint.same_instances:
        yield Note(f"Its pool is modelled on {blueprint.model}.")


def _install_our_plugin(box: Sandbox, pool: OwnPool, accelerator: Accelerator) -> None:
    namespace = f"{pool.owner.name}-plugin"
    if not pool.inherited:
        pool.owner.extra_namespace("plugin", privileged=True)
    if namespace not in box.namespaces:  # A diagnosis reads it as the scenario's own.
        box.namespaces.append(namespace)
        box.informer(kinds.EVENT, namespace)
    if not pool.inherited:
        hardened = bool(_HARDENED.search(str(pool.node_class.spec)))
        pool.owner.apply(accelerator.plugin_template, into=namespace, hardened=hardened)


def _copy_if_kept_off(box: Sandbox, original: Obj, pool: OwnPool) -> bool:
    """The copy runs only on our nodes, and only if the original would run on the model's.

    It goes in the original's namespace, which has its account, configuration and security level.
    """
    template, model = pod_template(original), pool.blueprint.model
    spec = _renamed(template.spec, model.name, pool.name) if model else template.spec
    if spec == template.spec and not untolerated(spec, pool.own_taints):
        return False
    box.informer(kinds.POD, original.namespace, labels=f"{names.SANDBOX}={pool.owner.name}")
    confined = {
        "nodeSelector": (spec.get("nodeSelector") or {}) | {names.SANDBOX: pool.owner.name},
        "tolerations": [*spec.get("tolerations", []), *pool.own_tolerations],
    }
    if not pool.inherited:
        pool.owner.apply(
            "plugin-copy",
            into=original.namespace,
            sandbox=f"{pool.name}-{original.uid[:4]}-{original.name}"[:63].rstrip("-."),
            spec=spec | confined,
            annotations=template.annotations,
        )
    return True


def _renamed(spec: Json, theirs: str, ours: str) -> Json:
    """Our NodePool stands for the team's, so a plugin that selects theirs by name selects ours."""
    spec = deepcopy(spec)
    if (spec.get("nodeSelector") or {}).get(names.POOL) == theirs:
        spec["nodeSelector"][names.POOL] = ours
    for each in (e for term in node_terms(spec) for e in term.get("matchExpressions") or []):
        if each["key"] == names.POOL and theirs in each.get("values", []):
            each["values"].append(ours)
    return spec
