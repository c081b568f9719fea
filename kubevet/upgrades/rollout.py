"""Replacing a scenario's nodes as an upgrade would: by drift, or on a node group by a drain."""

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import CANDIDATE
from kubevet.cluster.objects import Json, Node, Obj
from kubevet.diagnosis import chains
from kubevet.diagnosis.links import Chain, Link
from kubevet.discovery.inventory import TEAMS_NODES
from kubevet.errors import Inconclusive, KubevetError
from kubevet.nodes.node_classes import class_for
from kubevet.nodes.own_pool import OwnPool
from kubevet.notes import NoteKind
from kubevet.scenario import checks
from kubevet.scenario.matchers import Check, Every
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import Unmet
from kubevet.scenario.workloads import drain, require_movable_volumes
from kubevet.upgrades import links
from kubevet.upgrades.node_summaries import side_by_side, summarize


class Rollout:
    """The replacement of the nodes that the sandbox has when `begin` is called."""

    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self.pool = box.node_set if isinstance(box.node_set, OwnPool) else None
        self.node_class = self._next_class(self.pool) if self.pool else None
        self.onto = (self.pool and self.pool.onto.candidate) or "the same image"
        self.must_change_image = False
        """A step has promised another image, whatever the candidate is."""
        self._old: list[Node] = []
        self._shed: list[Node] = []
        self._before: dict[str, str] = {}

    def _next_class(self, pool: OwnPool) -> Obj:
        """Make the new nodes' class before any launch, so that a bad candidate costs nothing."""
        if not self.box.session.candidate:
            self.box.note(
                "No candidate is named, so it was rehearsed onto the same image. "
                "Name one in upgrade.image or upgrade.candidates.",
                NoteKind.OFFER,
            )
        if pool.onto is pool.blueprint:
            return pool.node_class
        return class_for(self.box, self.box, pool.onto, pool.name, f"{pool.name}-candidate")

    def begin(self, *startup_taints: Json) -> None:
        """The new nodes of a NodePool get these further start-up taints."""
        box = self.box
        if self._old:
            raise KubevetError("A scenario rolls out one upgrade. Write another for the second.")
        require_movable_volumes(box)
        if self.pool:
            self._shed = self.pool.shed_empty_nodes()
            box.eventually(self.pool.node_claims, Every(checks.ready()), within="device_plugin")
        box.refresh()
        if not (nodes := box.node_set.nodes()):
            raise KubevetError("This step needs an earlier one that starts a workload.")
        self._old = [*nodes, *box.node_set.node_claims()]
        self._before = summarize(box, nodes[0], box.node_set.node_claim_of(nodes[0]))
        box.final_notes.append(self._compare)
        if self.pool and self.node_class:
            self.pool.drift(self.node_class, {CANDIDATE: self.onto}, [*startup_taints])
            return
        box.note(
            "Its node was drained, and replaced from the same group. "
            "The order and pace of the group's own upgrade were not judged.",
        )
        for node in nodes:
            drain(box, node)

    @property
    def old(self) -> list[Node]:
        """The Nodes and NodeClaims as they were before."""
        if not self._old:
            raise KubevetError("This step needs an earlier one that rolls the upgrade out.")
        return self._old

    def remaining(self) -> list[Node]:
        uids, node_set = {each.uid for each in self.old}, self.box.node_set
        return [each for each in (*node_set.nodes(), *node_set.node_claims()) if each.uid in uids]

    def new(self) -> list[Node]:
        """List the new NodeClaims, or on a node group the new Nodes."""
        uids, node_set = {each.uid for each in self.old}, self.box.node_set
        now = node_set.node_claims() if self.pool else node_set.nodes()
        return [each for each in now if each.uid not in uids]

    def history(self) -> list[tuple[Node, bool]]:
        """Return the history of the NodePool's NodeClaims, up to this moment."""
        watch = self._watch()
        self.box.history(watch)
        self.box.note_gaps(watch)
        return self.history_so_far()

    def history_so_far(self) -> list[tuple[Node, bool]]:
        """Return what the watch has seen, with no request. A hold lists again at its own end."""
        shed = {each.uid for each in self._shed}
        return [(each, gone) for each, gone in self._watch().history() if each.uid not in shed]

    def _watch(self) -> Informer[Node]:
        return self.box.informer(kinds.NODE_CLAIM, labels=self.box.node_set.selector)

    def over_its_nodes(self, *chain: Link) -> Chain:
        """Wrap the links so that they ignore the nodes that were removed before the rollout."""
        return tuple(links.apart_from(lambda: self._shed, each) for each in chain)

    @property
    def chain(self) -> Chain:
        if not self.pool:
            return chains.DISRUPTION
        return self.over_its_nodes(*links.drift(self.box.diagnose, self.old))

    def await_ready(self, count: int = 1, first: Chain = ()) -> None:
        """`first` are further links, ahead of the rollout's own."""
        box, asked = self.box, len(self.new())
        onto = self.onto if self.pool else "the group's image"
        try:
            ready, chain = _ready(count, onto), (*first, *self.chain)
            box.eventually(self.new, ready, within=box.node_set.deadline, chain=chain)
        except Unmet:
            if self.pool and max(asked, len(self.new())) < count:
                self._excuse_by_other_rollouts()
            raise

    def _excuse_by_other_rollouts(self) -> None:
        """Karpenter takes drifted nodes one at a time across the cluster, the oldest first."""
        for each in self.box.client.each(kinds.NODE_CLAIM, labels=TEAMS_NODES):
            if each.condition("Drifted").true and each.condition("DisruptionReason").true:
                raise Inconclusive(f"Karpenter is busy replacing {each}; run it after that rollout")

    def _compare(self) -> None:
        box = self.box
        if not (new := sorted(self.new(), key=lambda each: (not each.ready, each.created))):
            return
        node_claim = new[0] if self.pool else None
        named = (n for n in box.node_set.nodes() if n.name == new[0].status.get("nodeName"))
        after = summarize(box, next(named, None) if node_claim else new[0], node_claim)
        box.old_and_new = side_by_side(self._before, after)
        candidate = box.session.candidate
        is_on_it = self.pool and self.pool.onto.candidate
        if self.must_change_image or (candidate and candidate.promises_another_image and is_on_it):
            self._note_unless_changed(self._before, after)

    def _note_unless_changed(self, before: dict[str, str], after: dict[str, str]) -> None:
        """Where no object has an image's id, the system and the kernel tell two images apart."""
        traits = [t for t in ("Image", "System", "Kernel") if before.get(t) and after.get(t)]
        if traits and all(before[trait] == after[trait] for trait in traits):
            what = f"the new node runs the image that the old one ran ({before[traits[0]]})."
            self.box.note(f"no image changed: {what}", NoteKind.WEAKER)


def _ready(count: int, onto: str) -> Check[list[Node]]:
    def objection(new: list[Node]) -> str | None:
        if sum(each.ready for each in new) >= count:
            return None
        states = (f"{each} is {'ready' if each.ready else 'not ready'}" for each in new)
        return "; ".join(states) or "none was launched"

    return Check(f"{count} new node(s) on {onto} to be ready", objection)
