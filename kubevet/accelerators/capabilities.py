"""Which accelerator scenarios a cluster gets: those for what its team uses, or asks about."""

from functools import partial

from kubevet.accelerators import claims, special, team
from kubevet.accelerators.components import installed_plugin
from kubevet.accelerators.known import ACCELERATORS, GPU, NAMES, NEURON, NVIDIA
from kubevet.accelerators.serving import serving, team_has
from kubevet.cluster import kinds
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.names import POOL
from kubevet.cluster.selectors import tolerates
from kubevet.discovery.facts import NOT_OURS, ClusterFacts
from kubevet.discovery.groups import GroupName, PoolName, template
from kubevet.discovery.shapes import NodeShape
from kubevet.errors import Absent, NotAllowed
from kubevet.planning import capabilities, choices
from kubevet.planning.blueprints import blueprint_for
from kubevet.planning.node_groups import GPU_LEASE
from kubevet.planning.plan import TAG_CAPABILITIES, WHOLE_CLUSTER, Needs, capability, rows, rule

OTHERS = [each for each in NAMES if each != GPU]
# Beyond its own name, the capabilities that ask for an accelerator when `expect` names them.
_ITS_CAPABILITIES = {
    "neuron": {"neuron-plugin", "neuron-scheduler"},
    "amd": {"amd-image"},
    "gaudi": {"gaudi-image"},
    "efa": {"private-subnets"},
}


def capabilities_for(hardware: NodeShape) -> tuple[str, ...]:
    """What a NodePool of kubevet's own needs in order to launch that hardware."""
    if hardware == NVIDIA:
        return ("karpenter",)
    own = _ITS_CAPABILITIES.get(hardware.accelerator, set()) - {"neuron-scheduler"}
    return ("ec2", *sorted(own))


def has_neuron_scheduler(facts: ClusterFacts) -> bool:
    return "scheduler" in facts.settings.neuron.model_fields_set or any(
        "neuron-scheduler" in image
        for deployment in facts.client.each(kinds.DEPLOYMENT, "kube-system", labels=NOT_OURS)
        for image in pod_template(deployment).images
    )


@capability("gpu")
def gpu(needs: Needs) -> None:
    facts, way = needs.facts, team.gpu_way(needs.facts)
    if way == "selector" and not (team.gpu_groups(facts) or facts.settings.gpu.machines):
        try:
            facts.node_class()
        except Absent as absent:
            raise Absent(
                f"no node has an NVIDIA GPU, and none can be launched ({absent}); "
                "for a group with no node, set gpu.selector",
                absent.capability,
            ) from None
    {"own": capabilities.karpenter, "pool": gpu_pool, "selector": gpu_selector}[way](needs)


@capability("gpu-pool")
def gpu_pool(needs: Needs) -> None:
    if not needs.of_type(PoolName):
        needs.plan.chosen["gpu.pool"] = team.first_pool(needs.facts).name


@capability("gpu-selector")
def gpu_selector(needs: Needs) -> None:
    if not needs.of_type(GroupName):
        needs.plan.chosen["gpu.selector"] = team.first_group(needs.facts)


@capability("gpu-cleanup")
def gpu_cleanup(needs: Needs) -> None:
    for name in [*map(str, needs.of_type(PoolName))] or [team.first_pool(needs.facts).name]:
        if team.fixed_for_claims(needs.facts, f"{POOL}={name}"):
            raise Absent(f"NodePool {name} launches no machine for a resource claim")
        choices.require_cleanup(needs.facts, needs.facts.team_pool("gpu.pool", name), "gpu.pool")


@capability("gpu-nodes")
def gpu_nodes(needs: Needs) -> None:
    facts, selector = needs.facts, needs.facts.settings.gpu.selector
    if claims.in_use(facts):
        claims.require(facts)
    selected = selector and facts.client.first(kinds.NODE, labels=selector)
    if not (selected or any(GPU in group.accelerated for group in facts.groups)):
        raise Absent("the cluster has no GPU node at the moment; it runs while there is one")


@capability("claim-driver")
def claim_driver(needs: Needs) -> None:
    special.require_claims(needs.facts)


@capability("gpu-claims")
def gpu_claims(needs: Needs) -> None:
    special.with_claims(needs.facts)
    needs.plan.chosen["gpu.request"] = "claim"
    needs.plan.holds.add(GPU_LEASE)


@capability("shared-gpus")
def shared_gpus(needs: Needs) -> None:
    if special.shared(needs.facts):
        needs.plan.holds.add(GPU_LEASE)
    elif (way := team.gpu_way(needs.facts)) == "own":
        needs.own_pools.append(NVIDIA)
    else:
        {"pool": gpu_pool, "selector": gpu_selector}[way](needs)


@capability("gpu-slices")
def gpu_slices(needs: Needs) -> None:
    special.partitioned(needs.facts)
    needs.plan.holds.add(GPU_LEASE)


@capability("several-gpus")
def several_gpus(needs: Needs) -> None:
    if special.with_several(needs.facts):
        needs.plan.holds.add(GPU_LEASE)
    else:
        needs.own_pools.append(special.LARGE_NVIDIA)


@capability("gpu-metrics")
def gpu_metrics(needs: Needs) -> None:
    {"pool": gpu_pool, "selector": gpu_selector}[special.watched_way(needs.facts)](needs)


@capability("gpu-image")
def gpu_image(needs: Needs) -> None:
    needs.setting("gpu.image")


@capability("mixed-machines")
def mixed_machines(needs: Needs) -> None:
    facts = needs.facts
    team.gpu_machines(facts)
    if not any(
        group.size > len(group.accelerated.get(GPU, [])) for group in facts.groups
    ) and not facts.pools_with(""):
        raise Absent("every machine has a GPU; it runs once ordinary pods have others to go to")
    taints = [t for pool in team.gpu_pools(facts) for t in template(pool).get("taints", [])]
    taints += [t for n in facts.nodes_with(GPU) for t in n.taints]
    if any(
        tolerates(dict(t), taint) for t in facts.settings.workloads.tolerations for taint in taints
    ):
        raise NotAllowed("workloads.tolerations lets every pod of ours onto GPU machines; unset it")
    needs.plan.launches.append("none, unless GPU machines are open to every pod")


@capability("neuron-plugin")
def neuron_plugin(needs: Needs) -> None:
    facts = needs.facts
    built_in = facts.classes_for("linux") and facts.provider.has_built_in_plugin("", "neuron")
    if not (built_in or installed_plugin(facts, NEURON) or team_has(facts, NEURON)):
        needs.rights("component-roles")


@capability("neuron-scheduler")
def neuron_scheduler(needs: Needs) -> None:
    if not has_neuron_scheduler(needs.facts):
        why = "the cluster has no Neuron scheduler, so it installs one"
        needs.facts.require("disruptive", why)
        needs.rights("component-roles")
        needs.plan.holds.add(WHOLE_CLUSTER)


def _asked_for(needs: Needs, accelerator: str) -> bool:
    settings = needs.facts.settings
    if accelerator == GPU:
        return settings.gpu.machines == "own" or bool(settings.gpu.node_class)
    return (
        accelerator in (*settings.accelerators, *needs.asked_tags)
        or bool(getattr(settings, accelerator).model_fields_set)
        or f"{accelerator}_plugin" in settings.images.model_fields_set
        or bool({accelerator, *_ITS_CAPABILITIES[accelerator]} & set(settings.expect))
    )


def is_used(facts: ClusterFacts, accelerator: str) -> bool:
    hardware = ACCELERATORS[NAMES[accelerator]]
    return team_has(facts, hardware) or bool(installed_plugin(facts, hardware))


def _require_use(needs: Needs, accelerator: str) -> None:
    """An account's quota for such machines is often 0, and a team may want none of them."""
    if not (_asked_for(needs, accelerator) or is_used(needs.facts, accelerator)):
        raise Absent(
            f"the cluster has no plugin, pool or node for {accelerator}; "
            f"to judge it all the same, set accelerators={accelerator}"
        )


for _accelerator in OTHERS:
    capability(_accelerator)(partial(_require_use, accelerator=_accelerator))
    TAG_CAPABILITIES.add(_accelerator)


@rule
def team_machines_are_shared(needs: Needs) -> None:
    facts, chosen = needs.facts, needs.plan.chosen
    for name in filter(None, [*needs.of_type(PoolName), chosen.get("gpu.pool")]):
        pool = facts.team_pool("gpu.pool", name)
        if team.fixed_for_claims(facts, f"{POOL}={name}"):
            needs.plan.holds.add(GPU_LEASE)
        else:
            capabilities.share_pool(needs, pool)
    named = [team.group_named(facts, name) for name in needs.of_type(GroupName)]
    for selector in filter(None, [*named, chosen.get("gpu.selector")]):
        if team.fixed_for_claims(facts, selector):
            needs.plan.holds.add(GPU_LEASE)
        else:
            needs.share(GPU_LEASE, f"whatever the group {selector} scales up")


@rule
def own_pools_follow_the_team(needs: Needs) -> None:
    facts, gpu = needs.facts, needs.facts.settings.gpu
    for wish in (each for each in needs.own_pools if each.accelerator):
        asked, name = _asked_for(needs, wish.accelerator), NAMES[wish.accelerator]
        cure = "gpu.machines=own" if wish.gpu_settings else f"accelerators={wish.accelerator}"
        pools = team.gpu_pools(facts) if wish.gpu_settings else facts.pools_with(wish.accelerator)
        if team_has(facts, wish) and not (any(map(facts.class_of, pools)) or asked):
            raise Absent(
                f"the team's {name}s come from no NodePool that one of ours could be modelled "
                f"on; to launch some all the same, set {cure}"
            )
        serving(facts, blueprint_for(facts, wish))
        if pools and not any(facts.provider.may_launch(pool, wish) for pool in pools):
            instances = facts.provider.describe(wish)
            if "each.gpu-family" in needs.tags and not gpu.families:
                raise Absent(f"the team's GPU pools launch no {instances}; set gpu.families")
            if wish.accelerator in OTHERS and wish.accelerator in needs.tags and not asked:
                raise Absent(f"the team's pools launch no {instances}; to try it, set {cure}")


@rows("each.gpu-family")
def gpu_families(facts: ClusterFacts) -> list[list[str]]:
    return [[family] for family in dict.fromkeys(facts.settings.gpu.families)]


@rows("each.gpu-pool")
def each_gpu_pool(facts: ClusterFacts) -> list[list[str]]:
    return _first_unnamed("the team's own GPU pool", [p.name for p in team.gpu_pools(facts)])


@rows("each.gpu-group")
def each_gpu_group(facts: ClusterFacts) -> list[list[str]]:
    return _first_unnamed("the team's own GPU machines", list(team.gpu_groups(facts)))


def _first_unnamed(words: str, names: list[str]) -> list[list[str]]:
    """The first keeps the name that the scenario has on any cluster."""
    return [[words], *([f'{words} "{name}"'] for name in names[1:])]


@rows("each.other-accelerator")
def each_other_accelerator(facts: ClusterFacts) -> list[list[str]]:
    """EFA is left out: a pool has it beside its GPUs, and only in large instances."""
    return [
        [
            each,
            NAMES[each],
            f'the team\'s own {"pool" if group.pool else "machines"} "{group.name}"',
        ]
        for group in facts.groups
        for each in sorted(group.accelerators - {GPU, "efa"})
    ]
