"""What the planner hands to guards and to sources of nodes, and what it gets back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar

from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.permissions import Right
from kubevet.discovery.shapes import GENERAL, NodeShape
from kubevet.errors import Absent
from kubevet.notes import Note
from kubevet.planning.candidate import Candidate
from kubevet.settings import Settings

WHOLE_CLUSTER = "cluster"
"""A scenario with this lock runs alone."""
NODE_GROUPS = "node-group"
"""A scenario with this lock has the node groups for ordinary pods to itself."""


@dataclass(frozen=True)
class GroupShare:
    """A node group in which several scenarios run at once, each on nodes of its own."""

    selector: str
    room: int
    """The run has at most so many nodes in the group, unless one scenario alone needs more."""


@dataclass(frozen=True)
class PoolOptions:
    """How a NodePool of the scenario's own differs from the usual one."""

    suffix: str = ""
    """It ends the NodePool's name, for a scenario that has two."""
    consolidates: bool = False
    """Karpenter removes an empty node at once."""
    device_limit: int | None = None
    expires_soon: bool = False
    """Its `expireAfter` is `hold.expiry`."""
    drains_briefly: bool = False
    """Its `terminationGracePeriod` is `hold.grace`."""
    only: tuple[str, str] | None = None
    """Its nodes have this label and value, in place of what the model requires of that label."""
    is_preferred: bool = False
    """It has room for one node, and with `allow=disruptive` it has a weight."""
    like: str = ""
    """It is modelled on this NodePool of the team's, and not on the nearest."""


@dataclass(frozen=True)
class NodeNeed:
    """The nodes that a step asks for."""

    choose: Callable[[NodeNeed, Needs], NodePlan]
    """This pure function picks a source of nodes and returns its plan, or raises Absent."""
    capability: str = ""
    """The cluster has this capability if `choose` finds a source."""
    requires: tuple[str, ...] = ()
    """These further capabilities have guards of their own."""
    shape: NodeShape = GENERAL
    name: str = ""
    """The step names this NodePool or node group of the team's."""
    pool: PoolOptions = PoolOptions()
    may_be_own_pool: bool = True
    """On some clusters, `choose` picks a NodePool of the scenario's own."""
    may_have_devices: bool = True
    """Later pods may ask these nodes for an accelerator."""
    disruptive: bool = False
    """`choose` asks for `allow=disruptive` only where needed, so `@disruptive` does not."""


@dataclass(frozen=True, kw_only=True, eq=False)
class NodePlan(ABC):
    """A source's answer to a NodeNeed. Each module in `kubevet.nodes` has a subclass."""

    is_own_pool: ClassVar[bool] = False

    launches: str = ""
    """`doctor` describes the nodes that may be launched in these words. None are if it is empty."""
    locks: frozenset[str] = frozenset()
    """No two scenarios with the same lock run at once."""
    share: GroupShare | None = None
    """A scenario that counts no nodes may have this in place of the locks."""
    reusable_shape: NodeShape | None = None
    """Scenarios whose plans have the same shape here may share one NodePool."""
    notes: tuple[Note, ...] = ()
    candidate: str = ""
    """These words name the candidate, if the nodes are launched from it or move onto it."""

    @abstractmethod
    def provide(self, box: Any) -> Any:
        """Carry the plan out in that Sandbox, and return the NodeSet for the scenario's pods."""

    @abstractmethod
    def __str__(self) -> str:
        """Say where the nodes come from."""


def _no_client() -> Any:
    raise Absent("its guard asks the cluster, and no cluster is connected")


@dataclass
class Needs:
    """One scenario while it is planned. Guards read the first fields, and add to the last four."""

    facts: ClusterFacts
    settings: Settings
    tags: Collection[str] = ()
    selected_tags: Collection[str] = ()
    """The run's tag expression mentions these."""
    node_needs: Sequence[NodeNeed] = ()
    node_count: int = 1
    """The scenario has at most so many nodes."""
    api_client: Callable[[], Any] = _no_client
    """Only a team's own guard calls this, to get the `kubernetes` package's ApiClient."""
    candidate: Candidate | None = None

    locks: set[str] = field(default_factory=set)
    launches: list[str] = field(default_factory=list)
    """Its pods may cause these launches where no step chooses their nodes."""
    missing_rights: list[Right] = field(default_factory=list)
    manifest_nodes: Fraction = Fraction(0)
    """Its manifests' pods may take so many nodes of the sizes that this cluster launches."""

    @property
    def nodes_at_once(self) -> int:
        """The nodes that a node group or the existing workers must provide.

        A third node is only ever Karpenter's replacement for two that it consolidates.
        """
        return min(max(self.node_count, 1), 2)

    @property
    def proposed_facts(self) -> ClusterFacts:
        """These have the candidate's NodePools and classes, if its files change any."""
        return self.candidate.facts if self.candidate else self.facts


Guard = Callable[[Needs], None]
"""A guard raises Absent if the cluster lacks its capability."""
Capability = Guard | NodeNeed
Rows = Callable[[Needs], list[list[str]]]
"""Such a function gives the rows of an outline's examples. With none, the written ones stay."""


class WithCapabilities:
    """The optional interface of a platform or an accelerator that has capabilities of its own."""

    capabilities: ClassVar[Mapping[str, Capability]]


@contextmanager
def despite_the_capability() -> Iterator[None]:
    """A skip from this block does not mean that the cluster lacks the NodeNeed's capability.

    The cluster has a source for such nodes, but not one that suits this scenario. So the skip
    stays a skip where the setting `expect` names the capability.
    """
    try:
        yield
    except Absent as absent:
        absent.has_capability = True
        raise
