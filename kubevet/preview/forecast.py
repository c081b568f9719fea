"""Which nodes a change would replace. The scenarios of one process share one forecast."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL
from kubevet.cluster.objects import Node, Obj
from kubevet.discovery.changed import facts_after
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import TEAMS_NODES, ApiInventory
from kubevet.errors import Inconclusive, NotNow
from kubevet.platforms.clouds import cloud_of
from kubevet.preview.copies import VALID, Copies
from kubevet.preview.drift import Cause, Drift
from kubevet.preview.load import Load
from kubevet.preview.pace import ever_drifts
from kubevet.preview.pools import PoolEdit, pool_edits
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.session import Session
from kubevet.upgrades.proposal import proposal_for

REMOVAL = "its NodePool is removed"
UNBLOCKED = "spec.disruption.budgets (it has drifted already)"


def node_name(node_claim: Node) -> str:
    return str(node_claim.status.get("nodeName") or node_claim.name)


@dataclass
class PoolForecast:
    edit: PoolEdit
    node_claims: list[Node]
    replaced: dict[Node, list[str]] = field(default_factory=dict)
    """The causes of each NodeClaim that the change would replace."""
    doubtful: dict[Node, list[str]] = field(default_factory=dict)
    """The fields that may or may not replace each further NodeClaim."""
    drifted: int = 0
    """So many further NodeClaims have drifted already, and would stay so."""

    @property
    def shed(self) -> int:
        """A static NodePool gives up so many nodes, which Karpenter chooses only then."""
        before, after = self.edit.before, self.edit.after
        if not (before and after and "replicas" in after.spec):
            return 0
        had = min(len(self.node_claims), before.spec.get("replicas", 0))
        return int(max(0, had - after.spec["replicas"]))

    @property
    def going(self) -> int:
        return min(len(self.node_claims), len(self.replaced) + self.shed)


class Forecast:
    def __init__(self, box: Sandbox) -> None:
        self._session, client = box.session, box.client
        self.before = ClusterFacts(ApiInventory(client), box.extensions)
        proposal = proposal_for(client, self.before, box.settings)
        if proposal.refusals:
            raise NotNow("the cluster refuses the proposed change")
        self.changes, self.now = proposal.changes, client.now()
        validates = any(VALID in pool.conditions for pool in self.before.pools)
        self.answers = Copies(box, validates).ask([e for e in self.changes if e.is_real])
        members = defaultdict[str, list[Node]](list)
        for each in client.each(kinds.NODE_CLAIM, labels=TEAMS_NODES):
            each.metadata.pop("managedFields", None)
            if not each.terminating:
                members[each.labels.get(POOL, "")].append(each)
        edits = pool_edits(self.before, self.changes, self.answers)
        self.pools = [self._of_pool(each, members[each.name]) for each in edits]
        self.load = self._load()

    @property
    def touched(self) -> list[PoolForecast]:
        return [each for each in self.pools if each.edit.is_touched]

    @cached_property
    def replaced_nodes(self) -> set[str]:
        return {node_name(each) for pool in self.pools for each in pool.replaced}

    def _load(self) -> Load:
        launching = {pool.name for pool in self.after.pools if "replicas" not in pool.spec}
        nodes = self.before.inventory.team_nodes()
        fixed = {node.name for node in nodes if node.labels.get(POOL) not in launching}
        return Load(self._session.client, fixed)

    @cached_property
    def after(self) -> ClusterFacts:
        """The facts once the change is applied, and before any node is replaced."""
        edits = [each.edit for each in self.touched]
        classes = {str(found): found for each in edits if (found := each.next_class)}
        pools = [_as_it_would_be(each.after, each) for each in edits if each.after]
        gone = [each.subject for each in self.changes if not each.after]
        return facts_after(self.before, gone, [*pools, *classes.values()])

    def _of_pool(self, edit: PoolEdit, node_claims: list[Node]) -> PoolForecast:
        found = PoolForecast(edit, node_claims)
        if not edit.after:
            found.replaced = {each: [REMOVAL] for each in node_claims}
        elif edit.before:
            drift, now = Drift(edit, self.before.provider_of(edit.after)), self.now
            is_unblocked = ever_drifts(edit.after, now) and not ever_drifts(edit.before, now)
            causes = {each: list(drift.causes(each)) for each in node_claims}
            unsure = [each for each in node_claims if _are_all_uncertain(causes[each])]
            for each, subnet in self._subnets(unsure):
                causes[each] = list(drift.causes(each, subnet))
            for each in node_claims:
                has_drifted = each.condition("Drifted").true and not drift.is_undone(each)
                if certain := [cause.field for cause in causes[each] if cause.is_certain]:
                    found.replaced[each] = [*dict.fromkeys(certain)]
                elif has_drifted and is_unblocked:
                    found.replaced[each] = [UNBLOCKED]
                elif has_drifted:
                    found.drifted += 1
                elif causes[each]:
                    found.doubtful[each] = [cause.field for cause in causes[each]]
        return found

    def _subnets(self, node_claims: list[Node]) -> list[tuple[Node, str]]:
        """Only the cloud knows an instance's subnet."""
        if not (node_claims and self._session.settings.cloud.provider):
            return []
        cloud = cloud_of(self._session)
        by_id = {cloud.id_of(each): each for each in node_claims}
        return [(by_id[each.id], each.subnet) for each in cloud.find(by_id.keys() - {""})]


def _are_all_uncertain(causes: list[Cause]) -> bool:
    return bool(causes) and not any(each.is_certain for each in causes)


def _as_it_would_be(pool: Obj, edit: PoolEdit) -> Obj:
    judged, node_class = edit.pool.answer.judged, edit.next_class
    is_valid = not judged or judged.condition(VALID).true
    has_class = node_class.ready if node_class else not edit.lacks_class
    reason = "NodeClassNotReady" if is_valid else "NodePoolValidationFailed"
    ready = {"status": "True"} if is_valid and has_class else {"status": "False", "reason": reason}
    return pool.kind(pool.raw | {"status": {"conditions": [ready | {"type": "Ready"}]}})


_made = WeakKeyDictionary[Session, Forecast | Inconclusive]()


def forecast_for(box: Sandbox) -> Forecast:
    """A copy of a class makes an identity in the cloud, so Karpenter is asked only once."""
    if box.session not in _made:
        try:
            _made[box.session] = Forecast(box)
        except Inconclusive as inconclusive:
            _made[box.session] = inconclusive
    if isinstance(found := _made[box.session], Inconclusive):
        raise found
    return found
