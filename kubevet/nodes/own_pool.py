"""A NodePool of the scenario's own: like the team's, but tainted, limited and expiring."""

import math
from contextlib import suppress
from typing import Any

from kubevet.cluster import kinds, names
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Node, Obj, Pod, events_about
from kubevet.cluster.selectors import untolerated
from kubevet.cluster.taints import written
from kubevet.diagnosis.launches import NO_TYPES, nominated, pool_admits
from kubevet.discovery.shapes import GENERAL, NodeShape
from kubevet.errors import Absent, Inconclusive, KubevetError, NotAllowed
from kubevet.nodes.pool_owner import PoolOwner
from kubevet.notes import NoteKind
from kubevet.planning.blueprints import blueprint_for
from kubevet.scenario import checks
from kubevet.scenario.crowding import foreign_pods
from kubevet.scenario.matchers import Every, Final
from kubevet.scenario.node_set import NodeSet, tolerations_for
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import CANNOT_HELP, Unmet

PATIENT = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10m"}
WHEN_EMPTY = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1s"}
WHEN_UNDERUSED = {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1s"}
GRACE = 600
# The links that someone else's pod on our machines can break; the empty name is for none.
_SPOILED_BY_OTHERS = ("", "launch-needed", "claim-made", "scheduled", "node-empty", "node-chosen")


class OwnPool(NodeSet):
    box: Sandbox
    exclusive = True

    def __init__(
        self,
        box: Sandbox,
        hardware: NodeShape,
        *,
        suffix: str = "",
        disruption: Json = PATIENT,
        limits: Json | None = None,
        usual_taint: bool = False,
        expire_after: float = math.inf,
        grace: float = GRACE,
    ) -> None:
        """With `usual_taint`, our taint only advises, and the team's own reserves the nodes.

        A machine is taken away `expire_after` so many seconds, and its drain may last for `grace`.
        """
        super().__init__(box)
        self.blueprint = blueprint = blueprint_for(box.facts, hardware)
        self.hardware = blueprint.wish
        self.owner = owner = _owner(box, hardware, plain=(expire_after, grace) == (math.inf, GRACE))
        self.inherited = isinstance(owner, PoolOwner) and owner.inherited
        self.name = box.name + suffix if owner is box else owner.name
        if usual_taint:
            # Of equal pools Karpenter prefers the name that sorts last, which must be the team's.
            self.name = f"0-{self.name}"
        self.selector = f"{names.POOL}={self.name}"
        if hardware.custom_image:
            self.deadline = "driver_install"
        self.own_taints = own_taints(blueprint.taints, hardware, self.name, soft=usual_taint)
        self.own_tolerations = [{"key": t["key"], "value": self.name} for t in self.own_taints]
        self.taints = [*blueprint.taints, *self.own_taints]
        self.tolerations = [*tolerations_for(blueprint.taints), *self.own_tolerations]
        self.node_class = self._node_class()
        for taint in blueprint.left_out:
            box.note(
                f"its machines lack the start-up taint {written(taint)}, "
                "since the agent that removes it would not reach a pool of ours.",
                NoteKind.WEAKER,
            )

        self._nodes = box.informer(kinds.NODE, labels=self.selector)
        self._node_claims = box.informer(kinds.NODE_CLAIM, labels=self.selector)
        self.watch_refusals()
        self._largest = {"cpu": self.hardware.cpus}
        if hardware.gpu_settings and not (
            self.hardware.expensive or hardware.resource in (limits or {})
        ):
            self._largest[hardware.resource] = 1  # a small instance has one GPU
        self._given_limits = limits or {}
        self._limits = self._limits_now()
        self.pools = owner.apply(
            "node-pool",
            name=self.name,
            node_class=self.node_class,
            labels=blueprint.labels | {names.RUN: box.session.id, names.SANDBOX: owner.name},
            taints=self.taints,
            startup_taints=blueprint.startup_taints,
            requirements=blueprint.requirements,
            limits=self._limits,
            disruption=disruption,
            seconds=math.ceil(min(owner.seconds_left, expire_after)),
            grace=math.ceil(grace),
        )
        owner.node_set = self
        self._due_disruption = disruption if self.inherited and disruption != PATIENT else None
        if self.inherited:
            earlier = dict.fromkeys(self.pools[0].spec["limits"])
            box.change(self.pools[0], {"spec": {"limits": earlier | self._limits}})
        box.upkeep += [
            self._end_if_nothing_is_admitted,
            self.follow_the_node_limit,
            self._set_due_disruption,
        ]
        box.final_notes.append(self._withdraw_failed_launch)
        box.named(self.node_class.kind, self.node_class.name)
        # A green result speaks for the team's pool too, so that must be in working order.
        vouched = [blueprint.model] if blueprint.model and blueprint.same_instances else []
        pools = [box.named(kinds.NODE_POOL, each.name) for each in (*self.pools, *vouched)]
        box.eventually(
            lambda: [pool for source in pools for pool in source()],
            Every(checks.ready()),
            within="reaction",
        )

    def nodes(self) -> list[Node]:
        return self._nodes()

    def node_claims(self, *, ever: bool = False) -> list[Node]:
        return self._node_claims.ever() if ever else self._node_claims()

    def set_disruption(self, disruption: Json) -> None:
        self._due_disruption = None
        self.box.change(self.pools[0], {"spec": {"disruption": disruption}})

    def keep_its_machines(self) -> None:
        """As it was made by default, whatever the scenario has set since."""
        self.set_disruption(PATIENT | {"budgets": [{"nodes": "100%"}]})

    def _set_due_disruption(self) -> None:
        """A pool that gives back empty machines would lose an inherited one before it is used."""
        if self._due_disruption and any(pod.node for pod in self.box.all_pods(ever=True)):
            self.set_disruption(self._due_disruption)

    def _why_stranded(self, pod: Pod) -> Absent | None:
        """Karpenter would have chosen a machine to suit the pod, so the second try gets one."""
        return Inconclusive(
            f"on the machine that an earlier scenario had used, {pod.name} is {pod.summary}"
        )

    def limit_drift(self, nodes: str) -> None:
        """Empty machines may still go, or they would outstay a run that is killed."""
        self.set_disruption(
            {"budgets": [{"nodes": nodes, "reasons": ["Drifted"]}, {"nodes": "100%"}]}
        )

    def change_template(self, change: Json) -> None:
        """Its machines then drift. Rendering the pool again would change `expireAfter` too."""
        self.box.change(self.pools[0], {"spec": {"template": change}})

    def shed_empty_machines(self) -> list[Node]:
        """For a step that sets the stage, once its pods run. Returns their NodeClaims.

        When Karpenter replaces a machine anywhere, it also launches for every pod that is pending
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
        for claim in shed:
            self.box.remove(claim)
        self.box.eventually(empty, checks.none_left("empty machine"), within="scale_down")
        return shed

    def excuse(self, broken_link: str) -> Absent | None:
        if broken_link == "pool-admits":
            return self._why_nothing_is_admitted()
        return self._used_by_others() if broken_link in _SPOILED_BY_OTHERS else None

    def _why_nothing_is_admitted(self) -> Absent | None:
        """None if the fault lies with the team's pool."""
        plan = self.blueprint
        if not (plan.model and plan.same_instances):
            return Absent(
                f"Karpenter has no instance type that is {plan} ({NO_TYPES}); "
                "it runs where the region has one"
            )
        as_empty = events_about(self.events_of_pools(), plan.model, NO_TYPES)
        if as_empty or not plan.provider.may_launch(plan.model, plan.wish):
            return None
        return NotAllowed(
            f"{plan.model} has no suitable instance of at most {plan.wish.cpus} vCPUs "
            f"({NO_TYPES}); to use that pool itself, set gpu.machines=pool and allow=expensive"
        )

    def _used_by_others(self) -> Absent | None:
        """Whoever tolerates the team's taints may use a pool whose own taint only advises."""
        client, is_ours = self.box.client, self.box.session.owns
        for pod in foreign_pods(client, self.nodes(), self.box.namespaces):
            if not is_ours(pod.namespace):
                return Inconclusive(f"{pod} uses our node {pod.node}; run it again")
        node_claims = {each.name for each in self.node_claims(ever=True)}
        for event in client.each(kinds.EVENT, fields="reason=Nominated") if node_claims else []:
            if not is_ours(event.namespace) and node_claims.intersection(nominated([event])):
                theirs = f"Pod {event.namespace}/{event.subject.get('name')}"
                return Inconclusive(f"Karpenter used our pool for {theirs}; run it again")
        return None

    def _node_class(self) -> Obj:
        """The cluster's own, or a copy where the image or the subnets must differ."""
        box, plan = self.box, self.blueprint
        change = plan.provider.class_for(
            plan.node_class, plan.wish, self.name, plan.has_drivers, box.settings, box.client
        )
        if change.note:
            box.note(change.note)
        if change.spec == plan.node_class.spec:
            return plan.node_class
        return self.owner.apply("node-class", name=self.name, spec=change.spec)[0]

    def _end_if_nothing_is_admitted(self) -> None:
        """In any wait, since such a pool would pass one for something not to be launched."""
        said = events_about(self.events_of_pools(), self.pools[0], NO_TYPES)
        if said and self.box.diagnose((pool_admits,), self.box.snapshot()):
            how, wanted = f"stopped, {CANNOT_HELP}", "a pool that can launch something"
            raise Unmet(how, wanted, Final(said[-1]), (pool_admits,), hopeless=True)

    def _limits_now(self) -> Json:
        """Leave room for one largest machine for each that the scenario may still launch.

        Karpenter knows `limits.nodes` only from 1.11, and even then not within one batch of pods.
        There it counts each machine as the largest (1.14.1, scheduling/scheduler.go, subtractMax).
        A node counts as what it offers, so one with a shared GPU as several GPUs.
        """
        nodes = {node.name: node for node in self.nodes()}
        sizes = [
            nodes.get(each.status.get("nodeName", ""), each).capacity
            for each in self.node_claims()
            if not each.terminating
        ]
        to_come = max(0, self.box.node_limit - len(sizes))
        limits = {
            name: math.ceil(sum(size.get(name) or most for size in sizes)) + most * to_come
            for name, most in self._largest.items()
        }
        return limits | {"nodes": self.box.node_limit} | self._given_limits

    def follow_the_node_limit(self) -> None:
        if (limits := self._limits_now()) != self._limits:
            self._limits = limits
            try:
                self.box.change(self.pools[0], {"spec": {"limits": limits}})
            except ApiError as error:
                if error.status != 404:  # a scenario may delete its pool
                    raise

    def _withdraw_failed_launch(self) -> None:
        """Even from a sandbox that is kept: an unlaunched NodeClaim stalls Karpenter for all."""
        with suppress(KubevetError):  # teardown tries again, and reports
            if any(not each.status.get("providerID") for each in self.node_claims()):
                self.box.client.delete(self.pools[0])


def _owner(box: Sandbox, hardware: NodeShape, *, plain: bool) -> Sandbox:
    """Only a scenario's first pool is for reuse."""
    if not box.plan.reuse or isinstance(box.pool_owner.node_set, OwnPool):
        return box
    if hardware != box.plan.pool or not plain:
        raise KubevetError("No other scenario could use this pool; take the @reuse tag off.")
    return box.pool_owner


def own_taints(teams: list[Json], hardware: NodeShape, value: str, *, soft: bool) -> list[Json]:
    """What a pool of ours has beyond the team's taints."""
    hard = [key for key in hardware.taints if all(taint["key"] != key for taint in teams)]
    if not soft:
        hard.append(names.OWN_POOL)
    elif not untolerated({}, teams):
        hard.append(hardware.resource)
    effects = {names.OWN_POOL: "PreferNoSchedule"} | dict.fromkeys(hard, "NoSchedule")
    return [{"key": key, "value": value, "effect": effect} for key, effect in effects.items()]


def own_pool(box: Sandbox, hardware: NodeShape = GENERAL, **options: Any) -> OwnPool:
    """Make a pool, which the scenario's pods are then confined to."""
    box.node_set = pool = box.remember(OwnPool(box, hardware, **options))
    return pool
