"""What each step declares, and what a scenario's steps and tags demand together.

Nothing here reads a cluster, so a dry run finds the same errors as a run.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any, TypeVar

from kubevet.errors import KubevetError
from kubevet.planning.props import USUAL_STEPS, Prop

F = TypeVar("F", bound=Callable[..., Any])
_DECLARATION = "kubevet_needs"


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


@dataclass(frozen=True)
class Need:
    """What one step needs of the cluster, and of the steps before it."""

    capabilities: tuple[str, ...] = ()
    source: bool = False
    """It chooses the nodes for the pods of later steps."""
    pods: bool = False
    """It starts pods, which go to any Linux node unless a source was chosen."""
    nodes: int = 0
    """How many nodes may be launched because of it, beyond the scenario's first."""
    spare: bool = False
    """One more node may be launched, but not before the scenario's first `When`."""
    use: Use = Use.SHARED
    gives: tuple[Prop, ...] = ()
    after: tuple[Prop, ...] = ()
    opaque: bool = False
    """It may set up anything, so no later step is refused for lack of an earlier one."""


UNDECLARED = Need(use=Use.PRIVATE, opaque=True)
"""A team's step with no declaration may do anything with one node."""


@dataclass
class Demand:
    """The sum of a scenario's needs."""

    capabilities: set[str] = field(default_factory=set)
    sources: int = 0
    pods: bool = False
    nodes: int = 0
    spare: bool = False
    use: Use = Use.SHARED
    given: set[Prop] = field(default_factory=set)
    opaque: bool = False
    errors: list[str] = field(default_factory=list)
    """Steps that cannot work in this order, each with what to write."""

    @property
    def further_nodes(self) -> int:
        """Whether a first one is launched depends on the cluster, so the plan adds that."""
        return self.nodes + self.spare


Arguments = Mapping[str, Any]
Rule = Callable[[Demand, Arguments], Need]
"""What a step needs besides, from the demand of the steps before it and its own arguments."""


@dataclass(frozen=True)
class Declaration:
    always: Need
    besides: Rule | None = None


def needs(*capabilities: str, besides: Rule | None = None, **fields: Any) -> Callable[[F], F]:
    """Declare what a step needs. The keywords are the fields of `Need`."""
    need = Need(capabilities, **fields)
    if not all(isinstance(name, str) for name in capabilities):
        raise KubevetError('Write @needs(...) with parentheses, and each capability as "a-name".')
    if not (isinstance(need.nodes, int) and need.nodes >= 0):
        raise KubevetError(f"@needs takes a whole number from 0 as nodes, not {need.nodes!r}.")
    if not isinstance(need.use, Use):
        raise KubevetError(f"@needs takes a value such as Use.EXCLUSIVE as use, not {need.use!r}.")
    declaration = Declaration(need, besides)

    def declare(step: F) -> F:
        setattr(step, _DECLARATION, declaration)
        return step

    return declare


def provides_nodes(
    *capabilities: str, gives: tuple[Prop, ...] = (), **fields: Any
) -> Callable[[F], F]:
    """Declare a step that chooses the scenario's nodes. By default it has one to itself."""
    fields.setdefault("use", Use.EXCLUSIVE)
    return needs(*capabilities, source=True, gives=(Prop.NODES, *gives), **fields)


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
    demand = Demand({tag.removeprefix("requires.") for tag in tags if tag.startswith("requires.")})
    for step in steps:
        rule = step.declaration.besides
        further = [rule(demand, step.arguments)] if rule else []
        for need in (step.declaration.always, *further):
            demand.errors += _order_errors(step.text, need, demand, giving)
            _add(need, demand)
    if demand.pods and not demand.sources:
        demand.capabilities.add("linux")
    return demand


def _add(need: Need, demand: Demand) -> None:
    demand.capabilities.update(need.capabilities)
    demand.given.update(need.gives)
    demand.nodes += need.nodes + (need.source and demand.sources > 0)
    demand.sources += need.source
    if need.pods or Prop.WORKLOAD in need.gives:
        demand.given.add(Prop.PODS)
    demand.pods |= need.pods
    demand.spare |= need.spare
    demand.opaque |= need.opaque
    demand.use |= need.use


def _order_errors(
    text: str, need: Need, earlier: Demand, giving: Callable[[Prop], list[str]]
) -> list[str]:
    if earlier.opaque:
        return []
    if need.source and not earlier.sources and Prop.WORKLOAD in earlier.given:
        return [f'"{text}" chooses nodes for later pods only. Put it before the workload starts.']
    missing = [thing for thing in need.after if thing not in earlier.given]
    return [
        f'"{text}" needs an earlier step that sets up {thing.value}, such as:\n'
        + "\n".join(f"  {phrase}" for phrase in USUAL_STEPS.get(thing) or giving(thing))
        for thing in missing[:1]
    ]
