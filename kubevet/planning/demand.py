"""What each step declares, and what a scenario's steps and tags demand together.

Nothing here reads a cluster, so a dry run finds the same errors as a run.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from fractions import Fraction
from typing import Any, TypeVar

from kubevet.errors import KubevetError
from kubevet.planning.needs import Guard, NodeNeed
from kubevet.planning.props import USUAL_STEPS, Prop

F = TypeVar("F", bound=Callable[..., Any])
_DECLARATION = "kubevet_needs"
_ON_A_DEVICE = frozenset({Prop.DEVICES, Prop.GPU_JOB})
"""Each of these is the scenario's one main workload, and may hold all of a node's devices."""


class Use(Flag):
    """What a step does with its node. That decides which scenarios may share the node."""

    SHARED = 0
    """It only starts a few small pods, so other scenarios may use the node at the same time."""
    EXCLUSIVE = auto()
    """It holds a device, or fills, drains or taints the node."""
    FRESH = auto()
    """It judges a launch, so the node must be new."""
    CONSUMED = auto()
    """The node is gone or unfit afterwards."""
    PRIVATE = FRESH | CONSUMED


REUSE_TAGS = {
    "reuse.first": Use.FRESH,
    "reuse.side-by-side": Use.SHARED,
    "reuse.in-turn": Use.EXCLUSIVE,
    "reuse.last": Use.CONSUMED,
}


@dataclass(frozen=True)
class Need:
    """What one step needs of the cluster, and of the steps before it."""

    capabilities: tuple[str, ...] = ()
    pods: bool = False
    """It starts pods, which go to any Linux node unless an earlier step chose their nodes."""
    nodes: int = 0
    """So many nodes may be launched because of it, beyond the scenario's first."""
    lone_pods: int | Fraction = 0
    """So many of its pods may each need a node. A pod that can share one counts as a fraction."""
    spare: bool = False
    """A node may be launched in place of another. All such steps of a scenario share that one."""
    use: Use = Use.SHARED
    own_pool: bool = False
    """It changes or judges the NodePool itself, which must therefore be the scenario's own."""
    gives: tuple[Prop, ...] = ()
    after: tuple[Prop, ...] = ()
    not_after: tuple[Prop, ...] = ()
    moves: bool = False
    """The step only sets off a move of the workload's pods, which a later step waits for."""
    settles: bool = False
    """The step waits until such a move is over, or shows that it is held back."""
    looks_back: bool = False
    """The step judges what has happened so far, which is too early during such a move."""
    counts_nodes: bool = False
    """The step counts a node group's nodes or launches, so no other scenario may use the group.

    `use=Use.FRESH` implies that, but `use=Use.PRIVATE` and the tag `@reuse.first` do not.
    """
    consolidates: bool = False
    """This is `spare` for Karpenter alone, which may replace nodes with a smaller one."""
    awaits_removal: bool = False
    """The step waits until an autoscaler has removed a node."""
    opaque: bool = False
    """It may set up anything, so no later step is refused for lack of an earlier one."""


UNDECLARED = Need(use=Use.PRIVATE, opaque=True)
"""A team's step with no declaration may do anything with one node."""


@dataclass
class Demand:
    """The sum of a scenario's needs. Its tags may override some of them."""

    tags: Collection[str] = ()
    capabilities: set[str] = field(default_factory=set)
    node_needs: list[NodeNeed] = field(default_factory=list)
    own_pools: dict[NodeNeed, str] = field(default_factory=dict)
    """Each of these needs must get a NodePool of the scenario's own, for the step given here."""
    guards: list[Guard] = field(default_factory=list)
    """These belong to no capability. Each of its manifests has one."""
    manifests: list[str] = field(default_factory=list)
    manifest_nodes: int = 0
    """No tag lowers this count, since nothing else limits a NodePool of the team's."""
    pods: bool = False
    nodes: int = 0
    lone_pods: int | Fraction = 0
    """These are on the nodes that were chosen last."""
    spare: bool = False
    use: Use = Use.SHARED
    given: set[Prop] = field(default_factory=set)
    is_moving: bool = False
    counts_nodes: bool = False
    consolidates: bool = False
    awaits_removal: bool = False
    opaque: bool = False
    errors: list[str] = field(default_factory=list)
    """Each names steps or tags that cannot work together, and says what to write."""

    @property
    def node_count(self) -> int:
        """It has at most so many nodes. Whether any is launched depends on the cluster."""
        return max(self._tagged_count or self.declared_count, self.manifest_nodes)

    @property
    def declared_count(self) -> int:
        """Its steps may launch so many nodes, whatever its tags say."""
        return max(1, math.ceil(self.lone_pods)) + self.nodes + (self.spare or self.consolidates)

    @property
    def may_launch(self) -> bool:
        """It may cause a launch even where its sources of nodes foresee none."""
        unknown = self.opaque and not self.node_needs and "read-only" not in self.tags
        return bool(self._tagged_count or self.node_count > 1 or unknown)

    @property
    def sharing(self) -> Use:
        """The strictest use among its steps, as one of the five named values."""
        if tagged := [use for tag, use in REUSE_TAGS.items() if tag in self.tags]:
            return tagged[0]
        strict = (use for use in (Use.PRIVATE, Use.FRESH, Use.CONSUMED) if use in self.use)
        return next(strict, Use.EXCLUSIVE if self.use or self.node_count > 1 else Use.SHARED)

    @property
    def _tagged_count(self) -> int:
        counts = (tag.removeprefix("machines.") for tag in self.tags if tag.startswith("machines."))
        return max(map(int, filter(str.isdecimal, counts)), default=0)


Arguments = Mapping[str, Any]
FurtherNeed = Callable[[Demand, Arguments], Need]
"""Such a function reads the demand of the earlier steps and the step's own arguments."""


@dataclass(frozen=True)
class Declaration:
    always: Need
    besides: FurtherNeed | None = None
    node_need: Callable[[Arguments], NodeNeed] | None = None
    """A step that has this chooses the nodes for the pods of later steps."""

    def attach(self, step: F) -> F:
        setattr(step, _DECLARATION, self)
        return step


def needs(
    *capabilities: str, besides: FurtherNeed | None = None, **fields: Any
) -> Callable[[F], F]:
    """Declare what a step needs. The keywords are the fields of `Need`."""
    need = Need(capabilities, **fields)
    if not all(isinstance(name, str) for name in capabilities):
        raise KubevetError('Write @needs(...) with parentheses, and each capability as "a-name".')
    if not (isinstance(need.nodes, int) and need.nodes >= 0):
        raise KubevetError(f"@needs takes a whole number from 0 as nodes, not {need.nodes!r}.")
    if not isinstance(need.use, Use):
        raise KubevetError(f"@needs takes a value such as Use.EXCLUSIVE as use, not {need.use!r}.")
    return Declaration(need, besides).attach


def declaration_of(step: object) -> Declaration | None:
    found: Declaration | None = getattr(step, _DECLARATION, None)
    return found


@dataclass(frozen=True)
class DeclaredStep:
    text: str
    declaration: Declaration
    arguments: Arguments = field(default_factory=dict)


def demand_of(
    steps: Iterable[DeclaredStep], tags: Collection[str], giving: Callable[[Prop], list[str]]
) -> Demand:
    """`giving` lists the phrases of the steps that set up a thing."""
    required = {tag.removeprefix("requires.") for tag in tags if tag.startswith("requires.")}
    demand = Demand(tags, required)
    for step in steps:
        declaration = step.declaration
        further = [declaration.besides(demand, step.arguments)] if declaration.besides else []
        if declaration.node_need:
            _add_node_need(step.text, declaration.node_need(step.arguments), demand)
        for need in (declaration.always, *further):
            demand.errors += _order_errors(step.text, need, demand, giving)
            _add(need, demand)
            if need.own_pool and demand.node_needs:
                _require_own_pool(step.text, demand)
    if demand.pods and not demand.node_needs:
        demand.capabilities.add("linux")
    demand.errors += _tag_errors(demand)
    return demand


def _add_node_need(text: str, wanted: NodeNeed, demand: Demand) -> None:
    if demand.node_needs or demand.lone_pods:
        demand.nodes += max(1, math.ceil(demand.lone_pods))
        demand.lone_pods = 0
    if not demand.node_needs and Prop.WORKLOAD in demand.given and not demand.opaque:
        demand.errors.append(
            f'"{text}" chooses nodes for later pods only. Put it before the workload starts.'
        )
    if Prop.PODS not in demand.given:  # A rollout would find the earlier nodes empty.
        demand.given.discard(Prop.UPGRADABLE)
    demand.node_needs.append(wanted)
    demand.capabilities.update(filter(None, (wanted.capability, *wanted.requires)))
    demand.given.add(Prop.NODES)
    if wanted.may_have_devices:
        demand.given.add(Prop.DEVICE_NODES)


def _require_own_pool(text: str, demand: Demand) -> None:
    demand.own_pools[demand.node_needs[-1]] = text
    if not (demand.node_needs[-1].may_be_own_pool or demand.opaque):
        demand.errors.append(
            f'"{text}" works only in a NodePool of the scenario\'s own. Choose its nodes with:\n'
            "  Given an empty pool that keeps empty machines"
        )


def _add(need: Need, demand: Demand) -> None:
    demand.capabilities.update(need.capabilities)
    if _ON_A_DEVICE.intersection(need.gives) and not _ON_A_DEVICE & demand.given:
        demand.lone_pods += 1
    demand.lone_pods += need.lone_pods
    demand.given.update(need.gives)
    demand.nodes += need.nodes
    if need.pods or Prop.WORKLOAD in need.gives:
        demand.given.add(Prop.PODS)
    demand.pods |= need.pods
    demand.spare |= need.spare
    demand.consolidates |= need.consolidates
    demand.opaque |= need.opaque
    demand.counts_nodes |= need.counts_nodes or need.use is Use.FRESH or need.opaque
    demand.awaits_removal |= need.awaits_removal
    demand.is_moving = need.moves or (demand.is_moving and not (need.settles or need.opaque))
    demand.use |= need.use


def _order_errors(
    text: str, need: Need, earlier: Demand, giving: Callable[[Prop], list[str]]
) -> list[str]:
    if spoiled := [thing for thing in need.not_after if thing in earlier.given]:
        return [f'"{text}" cannot follow {spoiled[0].value}. Give it a scenario of its own.']
    if need.looks_back and earlier.is_moving:
        return [
            f'"{text}" would be judged before the pods have moved. First wait for that, such as '
            "with:\n  Then the workload runs on another machine"
        ]
    implied = [Prop.DEVICE_NODES] if _ON_A_DEVICE.intersection(need.gives) else []
    missing = [thing for thing in (*need.after, *implied) if thing not in earlier.given]
    if earlier.opaque or not missing:
        return []
    phrases = USUAL_STEPS.get(missing[0]) or giving(missing[0])
    head = f'"{text}" needs an earlier step that sets up {missing[0].value}, such as:'
    if missing[0] is Prop.UPGRADABLE and len(earlier.node_needs) > 1:
        head = f"Pods go to the nodes that were chosen last. {head}"
    return ["\n  ".join([head, *phrases])]


def _tag_errors(demand: Demand) -> list[str]:
    tags = [tag for tag in REUSE_TAGS if tag in demand.tags]
    if len(tags) > 1:
        return [f"The tags @{tags[0]} and @{tags[1]} exclude each other."]
    if tags and demand.sharing is Use.SHARED and demand.node_count > 1:
        return ["@reuse.side-by-side is for one node; use @reuse.in-turn."]
    return []
