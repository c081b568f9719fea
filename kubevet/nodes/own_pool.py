"""Nodes from a NodePool of the scenario's own: like the team's, but tainted, limited, expiring."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kubevet.cluster import kinds, names
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Node, Obj, Pod, events_about
from kubevet.cluster.taints import written
from kubevet.diagnosis.launches import NO_TYPES, at_its_limits, nominated, pool_admits
from kubevet.diagnosis.links import Stage
from kubevet.discovery.groups import OVERLAID, contradicts_itself, template
from kubevet.discovery.placement import requirements_of
from kubevet.discovery.pool_labels import unmet
from kubevet.errors import Absent, Inconclusive, KubevetError, NeedsSetting
from kubevet.nodes.blueprint import Blueprint, blueprint_for
from kubevet.nodes.node_classes import class_for
from kubevet.notes import Note, NoteKind
from kubevet.planning import defaults
from kubevet.planning.affordable import may_lack_memory
from kubevet.planning.needs import Needs, NodeNeed, NodePlan, PoolOptions, despite_the_capability
from kubevet.scenario import checks, read_back, repelling
from kubevet.scenario.crowding import foreign_pods
from kubevet.scenario.even_spread import Closed, require_no_spread_upset
from kubevet.scenario.matchers import Every, Final
from kubevet.scenario.node_set import LOOK_SECONDS, NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import CANNOT_HELP, Unmet

PATIENT = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10m"}
WHEN_EMPTY = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1s"}
WHEN_UNDERUSED = {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1s"}
GRACE_SECONDS = 600
# Another team's pod on our nodes can break these links. The empty name stands for no link.
_SPOILED_BY_OTHERS = ("", "launch-needed", "claim-made", "scheduled", "node-empty", "node-chosen")


@dataclass(frozen=True, kw_only=True, eq=False)
class OwnPoolPlan(NodePlan):
    is_own_pool = True

    blueprint: Blueprint
    options: PoolOptions
    onto: Blueprint | None = None
    """A rollout changes the NodePool into this, if that differs from `blueprint`."""

    def __str__(self) -> str:
        model = f", modelled on {self.blueprint.model}" if self.blueprint.model else ""
        candidate = f", for {self.candidate}" if self.candidate else ""
        return f"a NodePool of its own{model}{candidate}"

    def provide(self, box: Sandbox) -> "OwnPool":
        pool = OwnPool(box, self)
        pool.start()
        return pool


def plan(wanted: NodeNeed, needs: Needs) -> OwnPoolPlan:
    facts, settings, options = needs.facts, needs.settings, wanted.pool
    defaults.node_class(facts, settings, wanted.shape.os)
    with despite_the_capability():
        blueprint = blueprint_for(facts, settings, wanted.shape, options.like, needs.candidate)
    if only := options.only:
        blueprint = blueprint.narrowed(*only)
    is_usual = not (options.expires_soon or options.drains_briefly or only or options.like)
    notes = [*map(_note_on_missing, blueprint.left_out), blueprint.candidate_note]
    return OwnPoolPlan(
        blueprint=blueprint,
        options=options,
        launches=str(blueprint),
        reusable_shape=wanted.shape if is_usual else None,
        notes=tuple(filter(None, notes)),
        candidate=blueprint.candidate,
    )


def _note_on_missing(taint: Json) -> Note:
    return Note(
        f"its nodes lack the start-up taint {written(taint)}, "
        "since the agent that removes it would not reach a NodePool of kubevet's.",
        NoteKind.WEAKER,
    )


def own_taints(blueprint: Blueprint, value: str) -> list[Json]:
    """Return the taints that our NodePool has beyond its model's."""
    device, theirs = blueprint.shape.device, {taint["key"] for taint in blueprint.taints}
    usual = [key for key in device.accelerator.node_taints if key not in theirs] if device else []
    return [
        {"key": key, "value": value, "effect": "NoSchedule"} for key in (names.OWN_POOL, *usual)
    ]


class OwnPool(NodeSet):
    box: Sandbox
    exclusive = True
    node_class: Obj

    def __init__(self, box: Sandbox, planned: OwnPoolPlan) -> None:
        super().__init__(box)
        self.blueprint = blueprint = planned.blueprint
        self.onto = planned.onto or blueprint
        self._options = planned.options
        # Only a scenario's first NodePool is shared with other scenarios.
        self.owner = box if isinstance(box.pool_owner.node_set, OwnPool) else box.pool_owner
        self.inherited = box.inherits_pool and self.owner is not box
        # Of equal NodePools, Karpenter prefers the name that sorts last. That must be theirs,
        # or it would launch in ours for any pod that tolerates every taint.
        self.name = f"0-{self.owner.name}{planned.options.suffix if self.owner is box else ''}"
        self.selector = f"{names.POOL}={self.name}"
        if blueprint.shape.needs_custom_image:
            self.deadline = "driver_install"
        if blueprint.shape.accelerator:
            self.allow_for_drivers(blueprint.shape.accelerator)
        self.own_taints = own_taints(blueprint, self.name)
        self.own_tolerations = [{"key": t["key"], "value": self.name} for t in self.own_taints]
        self.taints = [*blueprint.taints, *self.own_taints]
        theirs = tolerations_for([*blueprint.taints, *self.onto.taints])
        self.tolerations = [*theirs, *self.own_tolerations]
        self.repelled = repelling.teams_workloads()
        self._nodes = box.informer(kinds.NODE, labels=self.selector)
        self._node_claims = box.informer(kinds.NODE_CLAIM, labels=self.selector)
        self._limit_is_scaled = False
        self._limits = self._limits_now()
        self._due_disruption: Json | None = None

    def start(self) -> None:
        """Create the NodePool or take it over from an earlier scenario, and wait until Ready."""
        box, blueprint = self.box, self.blueprint
        if note := blueprint.provider.class_for(blueprint.class_request, self.name).note:
            box.note(note)
        self.watch_refusals()
        if self.inherited:
            self._take_over()
        else:
            self._create()
            unmet_by = partial(unmet, box.facts, self.pools[0])
            closed = Closed(lambda p: not all(map(unmet_by, requirements_of(p))), are_tainted=True)
            require_no_spread_upset(box.session, closed)
        self.owner.node_set = self
        box.upkeep += [
            self._end_if_nothing_is_admitted,
            self._end_if_repelled,
            self._follow_the_node_limit,
            self._set_due_disruption,
        ]
        box.final_notes.append(self._withdraw_failed_launch)
        box.named(self.node_class.kind, self.node_class.name)
        # A green result speaks for the team's NodePool too, so that must be in working order.
        is_like_theirs = blueprint.same_instances and not self.onto.candidate
        vouched = [blueprint.model] if blueprint.model and is_like_theirs else []
        pools = [box.named(kinds.NODE_POOL, each.name) for each in (*self.pools, *vouched)]
        box.eventually(
            lambda: [pool for source in pools for pool in source()],
            Every(checks.ready()),
            within="reaction",
        )

    def _create(self) -> None:
        blueprint, owner, options = self.blueprint, self.owner, self._options
        hold, run = self.box.settings.hold, self.box.session.id
        self.node_class = class_for(owner, self.box, blueprint, self.name, self.name)
        expire_after = hold.expiry if options.expires_soon else math.inf
        self.pools = owner.apply(
            "node-pool",
            name=self.name,
            node_class=self.node_class,
            labels=blueprint.labels | {names.RUN: run, names.SANDBOX: owner.name},
            taints=self.taints,
            startup_taints=blueprint.startup_taints,
            requirements=blueprint.requirements,
            limits=self._limits,
            weight=1 if self.has_weight else None,
            disruption=WHEN_EMPTY if options.consolidates else PATIENT,
            seconds=math.ceil(min(owner.seconds_left, expire_after)),
            grace=math.ceil(hold.grace if options.drains_briefly else GRACE_SECONDS),
        )
        read_back.require_bounded_pool(self.pools[0], owner.seconds_left, self.own_taints[0])

    def _take_over(self) -> None:
        client, kind = self.box.client, self.blueprint.node_class.kind
        pool = client.find(kinds.NODE_POOL, self.name)
        node_class = pool and client.find(kind, template(pool)["nodeClassRef"]["name"])
        if not (pool and node_class) or pool.terminating or node_class.terminating:
            raise Inconclusive(f"NodePool {self.name}, which an earlier scenario made, is gone")
        self.pools, self.node_class = [pool], node_class
        self._due_disruption = WHEN_EMPTY if self._options.consolidates else None
        earlier = dict.fromkeys(pool.spec["limits"])
        client.patch(pool, {"spec": {"limits": earlier | self._limits}})

    @property
    def has_weight(self) -> bool:
        """A weight would also draw any pending pod of the team's that tolerates every taint."""
        return self._options.is_preferred and "disruptive" in self.box.settings.allow

    def nodes(self) -> list[Node]:
        return self._nodes()

    def why_unfit(self, pod: Pod) -> str:
        shape, accelerators = self.blueprint.shape, self.box.facts.accelerators
        devices = [n for n in pod.requests if any(a.has_resource(n) for a in accelerators)]
        if devices and not shape.device:
            return f"The scenario's nodes have no {devices[0]}. Choose nodes that have it."
        if pod.requests.get("cpu", 0) >= shape.cpus:
            return (
                f"The scenario's nodes have at most {shape.cpus} vCPUs, too few for the manifest's "
                "pod. Use the team's own pool, or omit the step that chooses the nodes."
            )
        return ""

    def gave(self, node: Node) -> bool:
        return node.labels.get(names.POOL) == self.name

    def node_claims(self, *, ever: bool = False) -> list[Node]:
        return self._node_claims.ever() if ever else self._node_claims()

    def set_disruption(self, disruption: Json) -> None:
        self._due_disruption = None
        self.box.patch(self.pools[0], {"spec": {"disruption": disruption}})

    def keep_its_nodes(self) -> None:
        """Stop consolidation and lift any budget, whatever the scenario has set."""
        self._due_disruption = None
        patient = PATIENT | {"budgets": [{"nodes": "100%"}]}
        self.box.client.patch(self.pools[0], {"spec": {"disruption": patient}})

    def _set_due_disruption(self) -> None:
        """Consolidation must wait for the first pod, or it would remove the inherited node."""
        if self._due_disruption and any(pod.node for pod in self.box.all_pods(ever=True)):
            self.set_disruption(self._due_disruption)

    def _why_stranded(self, pod: Pod) -> Absent | None:
        """Karpenter would have chosen a node to suit the pod, so the second try gets a new one."""
        return Inconclusive(
            f"on the node that an earlier scenario had used, {pod.name} is {pod.summary}"
        )

    def limit_drift(self, nodes: str, **window: str) -> None:
        """Empty nodes may still go, or they would outstay a run that is killed."""
        for_drift = {"nodes": nodes, "reasons": ["Drifted"], **window}
        self.set_disruption({"budgets": [for_drift, {"nodes": "100%"}]})

    def drift(self, node_class: Obj, mark: dict[str, str], startup_taints: list[Json]) -> None:
        """Change the NodePool into `onto`, with those annotations and further start-up taints.

        Rendering the NodePool again would change `expireAfter` too.
        """
        old, new = self.blueprint, self.onto
        self.blueprint = new
        self._follow_the_node_limit()
        theirs = {taint["key"] for taint in new.taints}
        spec = {
            "nodeClassRef": {"name": node_class.name},
            "requirements": new.requirements,
            "taints": [*new.taints, *(t for t in self.own_taints if t["key"] not in theirs)],
            "startupTaints": [*new.startup_taints, *startup_taints],
        }
        metadata = {"labels": dict.fromkeys(old.labels) | new.labels, "annotations": mark}
        self.box.patch(self.pools[0], {"spec": {"template": {"metadata": metadata, "spec": spec}}})

    def shed_empty_nodes(self) -> list[Node]:
        """Delete and return the NodeClaims that have no pod of ours, once the pods run.

        When Karpenter replaces a node anywhere, it also launches for every pod that is pending
        then, though its provisioner may just have done so.
        """
        self.box.refresh()
        used = {pod.node for pod in self.box.all_pods() if not pod.daemon}

        def empty() -> list[Node]:
            claims = (
                each for each in self.node_claims() if each.status.get("nodeName") not in used
            )
            return [*claims, *(node for node in self.nodes() if node.name not in used)]

        shed = [each for each in empty() if each.kind is kinds.NODE_CLAIM]
        for node_claim in shed:
            self.box.remove(node_claim)
        self.box.eventually(empty, checks.none_left("empty node"), within="scale_down")
        return shed

    def excuse(self, broken_link: str) -> Absent | None:
        if broken_link == "pool-admits":
            return self._why_nothing_is_admitted()
        if broken_link == "claim-made" and (too_large := self._why_too_large()):
            return too_large
        return self._used_by_others() if broken_link in _SPOILED_BY_OTHERS else None

    def _why_too_large(self) -> Absent | None:
        """Only kubevet's own limit on an instance's size may be what stops that launch."""
        shape = self.blueprint.shape
        if shape.expensive or self.node_claims(ever=True):
            return None
        for pod in (each for each in self.box.all_pods() if each.unschedulable):
            count = pod.requests.get(shape.device.resource, 0) if shape.device else 0
            asked = f"{count} {shape.device.resource}" if shape.device and count > 1 else ""
            if asked or may_lack_memory(pod, shape.cpus):
                return NeedsSetting(
                    f"its pod asks for {asked or 'much memory'}, and kubevet's NodePool launches "
                    f"at most {shape.cpus} vCPUs; use the team's own pool, and set allow=expensive"
                )
        return None

    def _why_nothing_is_admitted(self) -> Absent | None:
        """Return None if the fault lies with the team's NodePool."""
        blueprint = self.blueprint
        hidden = blueprint.provider.hides_types
        none = f"Karpenter has no instance type that is {blueprint} ({NO_TYPES})"
        is_used = blueprint.same_instances or not blueprint.shape.device
        if hidden and is_used and blueprint.model and not contradicts_itself(blueprint.model):
            return Inconclusive(f"{none}. {hidden}")
        if not (blueprint.model and blueprint.same_instances):
            return Absent(f"{none}; it runs where the region has one" + (hidden and f". {hidden}"))
        as_empty = events_about(self.events_of_pools(), blueprint.model, NO_TYPES)
        if as_empty or not blueprint.provider.may_launch(blueprint.model, blueprint.shape):
            return None
        return NeedsSetting(
            f"{blueprint.model} has no suitable instance of at most {blueprint.shape.cpus} vCPUs "
            f"({NO_TYPES}); to use that pool itself, set gpu.machines=pool and allow=expensive"
        )

    def _used_by_others(self) -> Absent | None:
        """A pod that tolerates every taint may come to our nodes before a pod of ours repels it."""
        client, is_ours = self.box.client, self.box.session.owns
        for pod in foreign_pods(client, self.nodes(), self.box.namespaces):
            if not is_ours(pod.namespace):
                return Inconclusive(f"{pod} uses our node {pod.node}; run it again")
        node_claims = {each.name for each in self.node_claims(ever=True)}
        if not node_claims:
            return None
        for event in client.each(kinds.EVENT, fields="reason=Nominated"):
            if not is_ours(event.namespace) and node_claims.intersection(nominated([event])):
                theirs = f"Pod {event.namespace}/{event.subject.get('name')}"
                return Inconclusive(f"Karpenter used our pool for {theirs}; run it again")
        return None

    def _end_if_repelled(self) -> None:
        repelled = any("anti-affinity" in p.summary for p in self.box.all_pods() if p.unschedulable)
        if repelled and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            if excuse := self._used_by_others():
                raise excuse

    def _end_if_nothing_is_admitted(self) -> None:
        """End any wait, since such a NodePool would pass a check that nothing is launched."""
        said = events_about(self.events_of_pools(), self.pools[0], NO_TYPES)
        if said and self.box.diagnose((pool_admits,), self.box.snapshot()):
            how, wanted = f"stopped, {CANNOT_HELP}", "a pool that can launch something"
            raise Unmet(how, wanted, Final(said[-1]), (Stage.POOL, pool_admits), hopeless=True)

    def _limits_now(self) -> Json:
        """Leave room for one largest node for each that the scenario may still launch.

        Karpenter knows `limits.nodes` only from 1.11, and even then not within one batch of pods.
        There it counts each node as the largest (1.14.1, scheduling/scheduler.go, subtractMax).
        """
        most = self.blueprint.most_cpus
        nodes = {node.name: node for node in self.nodes()}
        sizes = [
            nodes.get(each.status.get("nodeName", ""), each).capacity
            for each in self.node_claims()
            if not each.terminating
        ]
        limit = 1 if self._options.is_preferred else self.box.node_limit
        to_come = max(0, limit - len(sizes))
        cpus = math.ceil(sum(size.get("cpu") or most for size in sizes)) + most * to_come
        return {"cpu": cpus, "nodes": limit} | self._device_limit()

    def _device_limit(self) -> Json:
        """Return the scenario's limit on devices, in the units in which Karpenter counts them.

        A NodeOverlay can make it count each share of a GPU, and then no instance is within a limit
        of one. That limit is lifted for the first launch, whose NodeClaim shows the factor.
        """
        device, limit = self.blueprint.shape.device, self._options.device_limit
        if not device or limit is None:
            return {}
        node_claims = self.node_claims(ever=True)
        if limit and self.pools and not (node_claims or self._limit_is_scaled):
            self._limit_is_scaled = any(at_its_limits(self.pools[0], e) for e in self._events())
        if not self._limit_is_scaled:
            return {device.resource: limit}
        factor = max((int(c.capacity.get(device.resource, 0)) for c in node_claims), default=0)
        if not factor:
            return {}
        if not any(OVERLAID in each.annotations for each in node_claims):
            return {device.resource: limit}
        self.box.note(f"A NodeOverlay counts each device {factor} times, and so does the limit.")
        return {device.resource: limit * factor}

    def _follow_the_node_limit(self) -> None:
        if (limits := self._limits_now()) != self._limits:
            change, self._limits = dict.fromkeys(self._limits) | limits, limits
            try:
                self.box.client.patch(self.pools[0], {"spec": {"limits": change}})
            except ApiError as error:
                if error.status != 404:  # a scenario may delete its pool
                    raise

    def _withdraw_failed_launch(self) -> None:
        """An unlaunched NodeClaim stalls Karpenter for everyone, so even a kept NodePool goes."""
        with suppress(KubevetError, Absent):  # teardown tries again, and reports
            if any(not each.status.get("providerID") for each in self.node_claims()):
                self.box.door.enter_through(self.pools[0])
                self.box.client.delete(self.pools[0])
