"""Getting the cluster's own device plugin onto our nodes, just as it reaches the team's."""

import re
from copy import deepcopy

from kubevet.accelerators import team
from kubevet.accelerators.serving import serving, team_has
from kubevet.cluster import kinds, names
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.discovery.shapes import NodeShape
from kubevet.nodes.own_pool import OwnPool, own_pool
from kubevet.notes import NoteKind
from kubevet.planning.blueprints import blueprint_for
from kubevet.scenario.sandbox import Sandbox

_HARDENED = re.compile(r"visible-devices-envvar-when-unprivileged\W+false")
"""In user data: NVIDIA's runtime then takes a pod's GPUs only from mounts."""


def accelerated_pool(box: Sandbox, hardware: NodeShape, limits: Json | None = None) -> None:
    """Make the scenario's pool, see to its plugin, and say in the report which that is."""
    assert hardware.plugin
    facts = box.facts
    served = serving(facts, blueprint_for(facts, hardware))
    pool = own_pool(box, hardware, limits=limits, usual_taint=served.needs_soft_taint)
    match served.by:
        case "image":
            box.note(f"none installed; {pool.blueprint.system} brings its own.", NoteKind.PLUGIN)
        case "operator":
            box.note("the GPU operator's, so the pool has the usual GPU taint.", NoteKind.PLUGIN)
        case "installed":
            for original in served.installed:
                copied = _copy_if_kept_off(box, original, pool)
                box.note(
                    f"{'a copy of ' if copied else ''}the cluster's {original}.", NoteKind.PLUGIN
                )
        case "ours":
            annex = pool.owner.extra_namespace("plugin", privileged=True)
            if annex not in box.namespaces:  # a diagnosis reads it as the scenario's own
                box.namespaces.append(annex)
                box.informer(kinds.EVENT, annex)
            pool.owner.apply(
                hardware.plugin.template,
                into=annex,
                hardened=bool(_HARDENED.search(str(pool.node_class.spec))),
            )
            box.note(f"kubevet's own for {hardware.resource}.", NoteKind.PLUGIN)
            box.note(
                f"the cluster has no plugin, pool or node for {hardware.resource}, "
                "so kubevet installed its own plugin. "
                "A team's pod would not get that device here yet.",
                NoteKind.WEAKER,
                caveat=True,
            )
        case "nothing":
            box.note(f"the cluster has none for {hardware.resource}.", NoteKind.PLUGIN)
    theirs = (facts.provider.may_launch(each, hardware) for each in facts.pools)
    if served.by != "ours" and not (team_has(facts, hardware) or any(theirs)):
        box.note(
            f"no pool of the team's launches machines with {hardware.resource}, "
            "so a team's pod would not get that device here yet.",
            NoteKind.WEAKER,
            caveat=True,
        )
    if pool.blueprint.model and pool.blueprint.same_instances:
        box.note(f"Its pool is modelled on {pool.blueprint.model}.")


def use_gpu_machines(box: Sandbox, hardware: NodeShape, way: str) -> None:
    """`way` is one of `team.gpu_way`'s."""
    if way == "own":
        accelerated_pool(box, hardware)
    elif way == "pool":
        team.use_pool(box, box.settings.gpu.pool)
    else:
        team.use_selected(box, box.settings.gpu.selector or team.first_group(box.facts))


def _copy_if_kept_off(box: Sandbox, original: Obj, pool: OwnPool) -> bool:
    """The copy runs on our nodes only, and only if the original would were they the team's.

    It lies beside the original, where its account, configuration and security level are.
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
    pool.owner.apply(
        "plugin-copy",
        into=original.namespace,
        sandbox=f"{pool.name}-{original.uid[:4]}-{original.name}"[:63].rstrip("-."),
        spec=spec | confined,
        annotations=template.annotations,
    )
    return True


def _renamed(spec: Json, theirs: str, ours: str) -> Json:
    """Our pool stands for the team's, so a plugin that selects that one by name selects ours."""
    spec = deepcopy(spec)
    if (spec.get("nodeSelector") or {}).get(names.POOL) == theirs:
        spec["nodeSelector"][names.POOL] = ours
    for each in (e for term in node_terms(spec) for e in term.get("matchExpressions") or []):
        if each["key"] == names.POOL and theirs in each.get("values", []):
            each["values"].append(ours)
    return spec
