"""What a scenario's own NodePool is made of: the team's nearest pool, narrowed to a wish."""

from dataclasses import dataclass, replace

from kubevet.cluster import names
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.cluster.selectors import node_terms, untolerated
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import KarpenterPlatform
from kubevet.discovery.shapes import LARGE_CPUS, MOST_CPUS, NodeShape
from kubevet.errors import Absent, NotAllowed

OUR_TAINT = {"key": names.OWN_POOL, "effect": "NoSchedule"}


@dataclass(frozen=True)
class Blueprint:
    wish: NodeShape
    provider: KarpenterPlatform
    node_class: Obj
    has_drivers: bool
    """The team runs this accelerator on that class, or says so, or installs the drivers later."""
    model: Obj | None
    same_instances: bool
    """Whether it launches only what the model would."""
    requirements: list[Json]
    labels: dict[str, str]
    taints: list[Json]
    startup_taints: list[Json]
    left_out: list[Json]
    """Start-up taints whose agent would not reach a node of ours."""

    def __str__(self) -> str:
        like = f"as {self.model} has" if self.same_instances else ""
        instances = like or self.provider.describe(self.wish)
        return f"{instances} (up to {self.wish.cpus} vCPUs)"

    @property
    def system(self) -> str:
        return self.wish.image or self.provider.system(self.node_class)


def blueprint_for(facts: ClusterFacts, wish: NodeShape) -> Blueprint:
    """Raises Absent for a pool that could harm the cluster, or whose launch would have to fail."""
    provider, settings = facts.provider, facts.settings
    provider.refuse(wish)
    teams = _accelerator_pool(facts, wish)
    node_class, has_drivers = _node_class(facts, wish, teams)
    model = teams or _ordinary_pool(facts, wish.os, node_class)
    same_instances = bool(teams) and not (wish.families or wish.generation)
    if teams and same_instances:
        wish = _sized(facts, wish, teams)
    if wish.expensive:
        facts.require("expensive")
    if wish.accelerator and installs_drivers(facts, wish.accelerator):
        _refuse_another_system(facts, wish, node_class)
        has_drivers = True
    chosen = {
        names.OS: wish.os,
        names.ARCH: _architecture(facts, wish, node_class, teams if wish.accelerator else model),
        names.CAPACITY_TYPE: _capacity_type(facts, teams),
    }

    def inherited(key: str) -> bool:
        return key not in chosen and (same_instances or not provider.chooses_instances(key))

    spec = groups.template(model) if model else {}
    labels = groups.template_labels(model) if model else {}
    startup = spec.get("startupTaints", [])
    left_out = [taint for taint in startup if _agent_is_kept_off(facts, taint, model)]
    # Only to raise Absent now, if the class cannot be made to serve.
    provider.class_for(node_class, wish, "pool", has_drivers, settings, facts.client)
    return Blueprint(
        wish,
        provider,
        node_class,
        has_drivers,
        model,
        same_instances,
        requirements=[
            *(
                {"key": key, "operator": "In", "values": [value]}
                for key, value in chosen.items()
                if key not in provider.unsupported_labels
            ),
            *provider.requirements(wish),
            *(
                {key: value for key, value in each.items() if key != "minValues"}
                for each in spec.get("requirements", [])
                if inherited(each["key"])
            ),
        ],
        labels=wish.labels | {key: value for key, value in labels.items() if inherited(key)},
        taints=spec.get("taints", []),
        startup_taints=[taint for taint in startup if taint not in left_out],
        left_out=left_out,
    )


def installs_drivers(facts: ClusterFacts, accelerator: str) -> bool:
    return any(each.installs_drivers(facts.teams, accelerator) for each in facts.extensions)


def _accelerator_pool(facts: ClusterFacts, wish: NodeShape) -> Obj | None:
    """The team's pool for that accelerator that comes nearest to the wish."""
    if not wish.accelerator:
        return None
    provider, pools = facts.provider, facts.pools_with(wish.accelerator)
    if wish.gpu_settings and (named := facts.settings.gpu.pool):
        pools = [facts.team_pool("gpu.pool", named)]

    def distance(pool: Obj) -> tuple[bool, ...]:
        node_class = facts.class_of(pool)
        assert node_class
        return (
            wish.image not in ("", provider.system(node_class)),
            not provider.may_launch(pool, wish),
            provider.fewest_cpus(pool) > MOST_CPUS,
        )

    return min(filter(facts.class_of, pools), key=distance, default=None)


def _ordinary_pool(facts: ClusterFacts, os: str, node_class: Obj) -> Obj | None:
    pools = [p for p in facts.pools_with("") if facts.class_of(p, os) is node_class]
    return min(pools, key=lambda pool: bool(groups.template(pool).get("taints")), default=None)


def _node_class(facts: ClusterFacts, wish: NodeShape, teams: Obj | None) -> tuple[Obj, bool]:
    """And whether its image is known to have the accelerator's drivers."""
    gpu, system = facts.settings.gpu, facts.provider.system
    named = bool(wish.accelerator and gpu.node_class)
    if named and wish.gpu_settings:
        node_class, has_drivers = facts.node_class(section="gpu"), True
    elif teams and (theirs := facts.class_of(teams)):
        node_class, has_drivers = theirs, True
    else:
        node_class, has_drivers = facts.node_class(wish.os, "gpu" if named else "machines"), False
    if wish.image in ("", system(node_class)):
        return node_class, has_drivers
    for other in facts.classes_for(wish.os).values():
        if system(other) == wish.image:
            return other, teams is not None and facts.class_of(teams) is other
    if wish.image not in gpu.systems:
        raise Absent(
            f"no node class of the cluster's runs {wish.image}; "
            f"to judge it all the same, set gpu.systems={wish.image}"
        )
    return node_class, False


def _sized(facts: ClusterFacts, wish: NodeShape, model: Obj) -> NodeShape:
    fewest = facts.provider.fewest_cpus(model)
    if fewest > MOST_CPUS:
        facts.require("expensive", f"{model} launches only large instances")
    return replace(wish, cpus=LARGE_CPUS if fewest > MOST_CPUS else max(wish.cpus, MOST_CPUS))


def _refuse_another_system(facts: ClusterFacts, wish: NodeShape, node_class: Obj) -> None:
    """The operator picks one driver image for all nodes, by the system of any one of them."""
    system = facts.provider.system
    theirs = {system(c) for p in facts.pools_with(wish.accelerator) if (c := facts.class_of(p))}
    ours = wish.image or system(node_class)
    vouched = facts.settings.gpu.node_class or not facts.groups_with(wish.accelerator)
    if ours not in (theirs or ({system(node_class)} if vouched else set())):
        raise Absent(
            f"an operator installs the drivers, and a node that runs {ours or 'another system'} "
            "could change them on the team's nodes; it runs once one of the team's GPU pools "
            "uses that system"
        )


def _architecture(facts: ClusterFacts, wish: NodeShape, node_class: Obj, model: Obj | None) -> str:
    machines = facts.settings.machines
    has = [] if wish.custom_image else facts.provider.architectures(node_class)
    asked = machines.architecture if "architecture" in machines.model_fields_set else None
    if fixed := wish.architecture or asked:
        if has and fixed not in has:
            raise Absent(
                f"it needs {fixed} machines, and {node_class} has no image for those; "
                "add one, or name another class in the settings"
            )
        return fixed
    possible = [each for each in ("amd64", "arm64") if not has or each in has] or has
    if model is None:
        return possible[0]
    for each in possible:
        launches = not wish.accelerator or facts.provider.may_launch(
            model, replace(wish, architecture=each)
        )
        if launches and groups.admits(model, names.ARCH, each):
            return each
    return possible[0]


def _capacity_type(facts: ClusterFacts, teams: Obj | None) -> str:
    """A team that has accelerators only as spot machines may have no quota for others."""
    machines = facts.settings.machines
    if teams and "capacity_type" not in machines.model_fields_set:
        admitted = [
            t for t in ("on-demand", "spot") if groups.admits(teams, names.CAPACITY_TYPE, t)
        ]
        if not admitted:
            raise NotAllowed(
                f"{teams} launches only reserved capacity; "
                "to launch other machines like its own, set machines.capacity_type"
            )
        return admitted[0]
    return machines.capacity_type


def _agent_is_kept_off(facts: ClusterFacts, taint: Json, model: Obj | None) -> bool:
    """Its agent is taken to tolerate it by name, or else to select the team's pool by name."""
    specs = [pod_template(each).spec for each in facts.daemon_sets]
    specs = [spec for spec in specs if not untolerated(spec, [taint])]
    by_name = [
        s for s in specs if any(t.get("key") == taint["key"] for t in s.get("tolerations", []))
    ]

    def only_the_teams(spec: Json) -> bool:
        terms = (e for term in node_terms(spec) for e in term.get("matchExpressions") or [])
        pools = [
            v for e in terms if (e["key"], e["operator"]) == (names.POOL, "In") for v in e["values"]
        ]
        return model is not None and model.name in (*pools, dig(spec, "nodeSelector", names.POOL))

    if by_name:
        return all(untolerated(spec, [OUR_TAINT]) or only_the_teams(spec) for spec in by_name)
    return any(map(only_the_teams, specs))
