"""The spec of a scenario's own NodePool: the team's nearest NodePool, narrowed to a shape."""

import math
from dataclasses import dataclass, replace

from kubevet.cluster import kinds, names
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import AcceleratorPlatform
from kubevet.discovery.provider import ClassRequest, KarpenterProvider
from kubevet.discovery.shapes import LARGE_CPUS, MOST_CPUS, NodeShape
from kubevet.errors import Absent, BeyondKubevet, NeedsSetting, NotNow
from kubevet.notes import Note
from kubevet.planning import defaults
from kubevet.planning.affordable import require_disks_to_go
from kubevet.planning.candidate import Candidate
from kubevet.planning.requirements import require_opt_in
from kubevet.settings import Settings

OUR_TAINT = {"key": names.OWN_POOL, "effect": "NoSchedule"}


@dataclass(frozen=True)
class Blueprint:
    provider: KarpenterProvider
    class_request: ClassRequest
    model: Obj | None
    """The NodePool is modelled on this one of the team's."""
    same_instances: bool
    """It launches only instance types that the model would."""
    requirements: list[Json]
    labels: dict[str, str]
    taints: list[Json]
    startup_taints: list[Json]
    left_out: list[Json]
    """It lacks these start-up taints of the model's, whose agents would not reach its nodes."""
    candidate: str = ""
    """These words name the candidate, if that has changed its class or its model."""
    candidate_note: Note | None = None

    def __str__(self) -> str:
        like = f"as {self.model} has" if self.same_instances else ""
        return f"{like or self.provider.describe(self.shape)} (up to {self.shape.cpus} vCPUs)"

    def narrowed(self, label: str, value: str) -> "Blueprint":
        others = [each for each in self.requirements if each["key"] != label]
        return replace(
            self,
            requirements=[*others, {"key": label, "operator": "In", "values": [value]}],
            labels={key: each for key, each in self.labels.items() if key != label},
        )

    @property
    def most_cpus(self) -> int:
        """Its largest instance has so many CPUs, as far as its requirements tell."""
        pool = kinds.NODE_POOL(
            {"spec": {"template": {"spec": {"requirements": self.requirements}}}}
        )
        return int(min(self.shape.cpus, self.provider.size_ceiling(pool).get("cpu", math.inf)))

    @property
    def shape(self) -> NodeShape:
        return self.class_request.shape

    @property
    def node_class(self) -> Obj:
        return self.class_request.base

    @property
    def system(self) -> str:
        return self.shape.image or self.provider.system(self.node_class)


def blueprint_for(
    live: ClusterFacts,
    settings: Settings,
    shape: NodeShape,
    like: str = "",
    candidate: Candidate | None = None,
) -> Blueprint:
    """Raise Absent for a NodePool that could harm the cluster, or whose launch must fail.

    `like` names the NodePool to take as the model, in place of the nearest.
    """
    facts = candidate.facts if candidate else live
    provider, accelerator = facts.provider, shape.accelerator
    provider.refuse(shape)
    if candidate and candidate.refusal:
        raise NotNow(candidate.refusal)
    if like:
        ordinary = [defaults.named_pool(facts, "The step's pool", like)]
        team_pool = ordinary[0] if accelerator else None
        node_class, has_drivers = _class_of_named(facts, ordinary[0]), True
    else:
        team_pool = _accelerator_pool(facts, settings, shape)
        node_class, has_drivers = _node_class(facts, settings, shape, team_pool)
        ordinary = _ordinary_pools(facts, shape.os, node_class)
    model = team_pool or next(iter(ordinary), None)
    words = f"the proposed {model}" if candidate and model and model.name in candidate.pools else ""
    following = candidate.classes.get(node_class.name) if candidate else None
    if following and _keeps_its_image(provider, following.node_class, shape):
        node_class, has_drivers, words = following.node_class, True, following.words
    else:
        following = None
    # A change to an ordinary NodePool's instance types is judged only by a launch of those.
    retyped = model and not accelerator and _changes_instances(live, model, provider)
    same_instances = bool(team_pool or retyped) and not (shape.families or shape.generation)
    if model and same_instances:
        _require_known_types(model, shape, provider)
        shape = _sized_like(model, shape, provider, settings)
    if shape.expensive:
        require_opt_in(settings, "expensive")
    if accelerator and accelerator.has_operator(facts.inventory, "driver"):
        _refuse_another_system(live, settings, shape, node_class)
        has_drivers = True
    example = team_pool if accelerator else model
    chosen = {
        names.OS: shape.os,
        names.ARCH: _architecture(provider, settings, shape, node_class, example),
        names.CAPACITY_TYPE: _capacity_type(settings, team_pool),
    }
    request = ClassRequest(node_class, shape, has_drivers, settings, facts.inventory)
    change = provider.class_for(request, "pool")  # This raises Absent if the class cannot serve.
    require_disks_to_go(provider, settings, node_class.kind(node_class.raw | {"spec": change.spec}))

    def inherited(key: str) -> bool:
        return key not in chosen and (same_instances or not provider.chooses_instances(key))

    spec = groups.template(model) if model else {}
    labels = groups.template_labels(model) if model else {}
    own_labels = accelerator.node_labels if accelerator else {}
    if shape.device or shape.families:
        types = provider.requirements(shape)
    else:
        types = provider.requirements_like(
            ordinary, replace(shape, architecture=chosen[names.ARCH])
        )
    startup = spec.get("startupTaints", [])
    left_out = [taint for taint in startup if _agent_is_kept_off(facts, taint, model)]
    return Blueprint(
        provider,
        request,
        model,
        same_instances,
        requirements=[
            *(
                {"key": key, "operator": "In", "values": [value]}
                for key, value in chosen.items()
                if key not in provider.unsupported_labels
            ),
            *types,
            *(
                {key: value for key, value in each.items() if key != "minValues"}
                for each in spec.get("requirements", [])
                if inherited(each["key"])
            ),
        ],
        labels={**own_labels, **{key: value for key, value in labels.items() if inherited(key)}},
        taints=spec.get("taints", []),
        startup_taints=[taint for taint in startup if taint not in left_out],
        left_out=left_out,
        candidate=words,
        candidate_note=following.note if following else None,
    )


def _changes_instances(live: ClusterFacts, model: Obj, provider: KarpenterProvider) -> bool:
    def choice(pool: Obj) -> list[Json]:
        return [r for r in groups.requirements(pool) if provider.chooses_instances(r["key"])]

    before = [choice(pool) for pool in live.pools if pool.name == model.name]
    return bool(choice(model)) and before != [choice(model)]


def _keeps_its_image(provider: KarpenterProvider, node_class: Obj, shape: NodeShape) -> bool:
    return not shape.needs_custom_image and shape.image in ("", provider.system(node_class))


def _class_of_named(facts: ClusterFacts, pool: Obj) -> Obj:
    if not (node_class := facts.class_of(pool)):
        raise BeyondKubevet(f"{pool} has no class for Linux that a NodePool of kubevet's can use")
    return node_class


def _accelerator_pool(facts: ClusterFacts, settings: Settings, shape: NodeShape) -> Obj | None:
    """Return the team's NodePool for that accelerator that comes nearest to the shape."""
    if not shape.accelerator:
        return None
    provider, pools = facts.provider, facts.pools_with(shape.accelerator.name)
    if named := shape.accelerator.options(settings).pool:
        pools = [defaults.named_pool(facts, "gpu.pool", named)]

    def distance(pool: Obj) -> tuple[bool, ...]:
        node_class = facts.class_of(pool)
        assert node_class
        return (
            shape.image not in ("", provider.system(node_class)),
            not provider.may_launch(pool, shape),
            provider.fewest_cpus(pool) > MOST_CPUS,
        )

    return min(filter(facts.class_of, pools), key=distance, default=None)


def _ordinary_pools(facts: ClusterFacts, os: str, node_class: Obj) -> list[Obj]:
    """List the class's ordinary NodePools, without the tainted ones if there are others."""
    pools = [pool for pool in facts.ordinary_pools if facts.class_of(pool, os) is node_class]
    return [pool for pool in pools if not groups.template(pool).get("taints")] or pools


def _node_class(
    facts: ClusterFacts, settings: Settings, shape: NodeShape, team_pool: Obj | None
) -> tuple[Obj, bool]:
    """Return the class, and whether its image is known to have the accelerator's drivers."""
    system, team_class = facts.provider.system, team_pool and facts.class_of(team_pool)
    if shape.accelerator and shape.accelerator.options(settings).node_class:
        node_class, has_drivers = defaults.node_class(facts, settings, section="gpu"), True
    elif team_class:
        node_class, has_drivers = team_class, True
    else:
        section = "gpu" if shape.accelerator and settings.gpu.node_class else "machines"
        node_class, has_drivers = defaults.node_class(facts, settings, shape.os, section), False
    if shape.image in ("", system(node_class)):
        return node_class, has_drivers
    for other in facts.classes_for(shape.os).values():
        if system(other) == shape.image:
            return other, other is team_class
    if shape.image not in settings.gpu.systems:
        raise Absent(
            f"no node class of the cluster's runs {shape.image}; "
            f"to judge it all the same, set gpu.systems={shape.image}"
        )
    return node_class, False


def _require_known_types(model: Obj, shape: NodeShape, provider: KarpenterProvider) -> None:
    """Karpenter counts a fraction of a device as none, unless a NodeOverlay says otherwise.

    An overlay may select the model by name, and so not apply to a NodePool of ours.
    """
    has = provider.accelerators_in(model) if isinstance(provider, AcceleratorPlatform) else ()
    if shape.device and shape.accelerator_name in has and not provider.may_launch(model, shape):
        raise BeyondKubevet(
            f"{model} names no instance type that has {shape.device.resource} without a "
            "NodeOverlay, so a NodePool of kubevet's cannot stand for it; it runs on that pool "
            "itself where the scenario allows"
        )


def _sized_like(
    model: Obj, shape: NodeShape, provider: KarpenterProvider, settings: Settings
) -> NodeShape:
    if provider.fewest_cpus(model) <= MOST_CPUS:
        return replace(shape, cpus=max(shape.cpus, MOST_CPUS))
    require_opt_in(settings, "expensive", f"{model} launches only large instances")
    return replace(shape, cpus=LARGE_CPUS)


def _refuse_another_system(
    facts: ClusterFacts, settings: Settings, shape: NodeShape, node_class: Obj
) -> None:
    """The operator picks one driver image for all nodes, by the OS image of any one of them."""
    system, name = facts.provider.system, shape.accelerator_name
    theirs = {system(each) for each in map(facts.class_of, facts.pools_with(name)) if each}
    if not theirs and (settings.gpu.node_class or not facts.groups_with(name)):
        section = "gpu" if settings.gpu.node_class else "machines"
        theirs = {system(defaults.node_class(facts, settings, shape.os, section))}
    if (ours := shape.image or system(node_class)) not in theirs:
        raise BeyondKubevet(
            f"an operator installs the drivers, and a node that runs {ours or 'another system'} "
            "could change them on the team's nodes; it runs once one of the team's GPU pools "
            "uses that system"
        )


def _architecture(
    provider: KarpenterProvider,
    settings: Settings,
    shape: NodeShape,
    node_class: Obj,
    model: Obj | None,
) -> str:
    has = [] if shape.needs_custom_image else provider.architectures(node_class)
    is_set = "architecture" in settings.machines.model_fields_set
    if fixed := shape.architecture or (settings.machines.architecture if is_set else None):
        if has and fixed not in has:
            raise Absent(
                f"it needs {fixed} nodes, and {node_class} has no image for those; "
                "add one, or name another class in the settings"
            )
        return fixed
    possible = [each for each in ("amd64", "arm64") if not has or each in has] or has
    if model is None:
        return possible[0]
    for each in possible:
        launches = not shape.device or provider.may_launch(model, replace(shape, architecture=each))
        if launches and groups.admits(model, names.ARCH, each):
            return each
    return possible[0]


def _capacity_type(settings: Settings, team_pool: Obj | None) -> str:
    """A team that has accelerators only as spot instances may have no quota for others."""
    if not team_pool or "capacity_type" in settings.machines.model_fields_set:
        return settings.machines.capacity_type
    for each in ("on-demand", "spot"):
        if groups.admits(team_pool, names.CAPACITY_TYPE, each):
            return each
    raise NeedsSetting(
        f"{team_pool} launches only reserved capacity; "
        "to launch other nodes like its own, set machines.capacity_type"
    )


def _agent_is_kept_off(facts: ClusterFacts, taint: Json, model: Obj | None) -> bool:
    """Say whether the DaemonSet that removes a start-up taint would miss our nodes.

    That DaemonSet is taken to tolerate the taint by name, or else to select the model by name.
    """
    specs = [pod_template(each).spec for each in facts.daemon_sets]
    specs = [spec for spec in specs if not untolerated(spec, [taint])]
    by_name = [
        s for s in specs if any(t.get("key") == taint["key"] for t in s.get("tolerations", []))
    ]

    def selects_the_model(spec: Json) -> bool:
        terms = (e for term in node_terms(spec) for e in term.get("matchExpressions") or [])
        pools = [
            v for e in terms if (e["key"], e["operator"]) == (names.POOL, "In") for v in e["values"]
        ]
        return model is not None and model.name in (*pools, dig(spec, "nodeSelector", names.POOL))

    if by_name:
        return all(untolerated(spec, [OUR_TAINT]) or selects_the_model(spec) for spec in by_name)
    return any(map(selects_the_model, specs))
