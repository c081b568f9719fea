"""Asking the team's own Karpenter about a change, by way of copies that can launch nothing.

Karpenter hashes and validates every NodePool, but leaves one that is not Ready out of its
scheduling (1.14.0, pkg/controllers/provisioning/provisioner.go). So no copy ever becomes Ready:
one for the hash has a requirement that is invalid, which the hash leaves out, and one for the
validation names a class that does not exist. A limit of 0 CPUs is a second guard.
"""

from dataclasses import dataclass

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj
from kubevet.discovery import groups
from kubevet.errors import Inconclusive, NotAllowed
from kubevet.nodes.node_classes import why_not_ready
from kubevet.scenario.admission import under_rules
from kubevet.scenario.matchers import Check
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import Unmet
from kubevet.upgrades.proposal import Change

VALID = "ValidationSucceeded"
INVALID = {"key": "kubevet.dev/preview", "operator": "In", "values": ["never launches"]}
"""The API server lets a space in a label's value through, and Karpenter does not."""


def hash_key(obj: Obj) -> str:
    """Name the annotation in which Karpenter keeps its hash of a NodePool or a class, if any."""
    key = f"{obj.kind.group}/{obj.kind.name.lower()}-hash"
    return key if key in obj.annotations else ""


def hash_of(obj: Obj) -> str:
    return obj.annotations.get(hash_key(obj), "")


def hashed_part(pool: Obj) -> Json:
    template: Json = pool.spec["template"]
    return template | {"spec": template["spec"] | {"requirements": []}}


@dataclass
class Answer:
    """What Karpenter has made of one changed object."""

    judged: Obj | None = None
    """This copy has the conditions, and for a class all that it resolves to."""
    hashed: Obj | None = None
    control: Obj | None = None
    """This copy of the live object shows that a copy is treated as its original is."""

    @property
    def hash(self) -> str:
        return hash_of(self.hashed) if self.hashed else ""


class Copies:
    def __init__(self, box: Sandbox, validates: bool) -> None:
        """`validates` says that this Karpenter reports whether a NodePool is valid."""
        self._box, self._validates = box, validates
        self._made = 0

    def ask(self, changes: list[Change]) -> dict[Change, Answer]:
        box = self._box
        with under_rules():
            made = {change: self._copy(change) for change in changes if change.after}
        watches = [box.watch(kind) for kind in {change.subject.kind for change in made}]

        def latest() -> dict[str, Obj]:
            return {each.uid: each for watch in watches for each in watch()}

        def objection(now: dict[str, Obj], may_be_stuck: bool = False) -> str | None:
            lacking = (
                _why_unanswered(c, _refreshed(now, answer), may_be_stuck)
                for c, answer in made.items()
            )
            return next(filter(None, lacking), None)

        try:
            answered = Check("Karpenter to look at each copy", objection)
            now = box.eventually(latest, answered, within="reaction", patient=True)
        except Unmet as unmet:
            now = latest()
            if silent := objection(now, may_be_stuck=True):
                why = f"Karpenter has not answered: {silent} ({unmet.how})"
                raise Inconclusive(f"{why}; check that it runs") from None
        answers = {change: _refreshed(now, answer) for change, answer in made.items()}
        for change, answer in answers.items():
            _require_faithful(change, answer)
        return answers

    def _copy(self, change: Change) -> Answer:
        before, after = change.before, change.subject
        if after.kind is not kinds.NODE_POOL:
            copy = self._of_class(after)
            return Answer(copy, copy, self._of_class(before) if before else None)
        answer = Answer()
        if self._validates and not (before and before.spec["template"] == after.spec["template"]):
            missing = groups.template(after)["nodeClassRef"] | {"name": f"{self._box.name}-none"}
            answer.judged = self._of_pool(after, {"nodeClassRef": missing})
        if before and hashed_part(before) != hashed_part(after):
            invalid = {"requirements": [*groups.template(before).get("requirements", []), INVALID]}
            answer.hashed, answer.control = (self._of_pool(e, invalid) for e in (after, before))
        return answer

    def _name(self) -> str:
        """Of equal NodePools, Karpenter prefers the name that sorts last."""
        self._made += 1
        return f"0-{self._box.name}-copy-{self._made}"

    def _of_class(self, node_class: Obj) -> Obj:
        kind, spec = node_class.kind, node_class.spec
        return self._box.apply("node-class", kind=kind, name=self._name(), spec=spec)[0]

    def _of_pool(self, pool: Obj, guard: Json) -> Obj:
        template = pool.spec["template"] | {"spec": groups.template(pool) | guard}
        values = {"name": self._name(), "template": template}
        (admitted,) = self._box.dry_run_template("node-pool-copy", **values)
        stored = groups.template(admitted)
        lacks_class = stored["nodeClassRef"] == guard.get("nodeClassRef")
        if not (INVALID in stored["requirements"] or lacks_class):
            raise NotAllowed(
                f"admission would let kubevet's copy of {pool} launch nodes, so none was made; "
                "exempt it by the label kubevet.dev/run"
            )
        return self._box.apply("node-pool-copy", **values)[0]


def _refreshed(now: dict[str, Obj], answer: Answer) -> Answer:
    copies = (answer.judged, answer.hashed, answer.control)
    return Answer(*(each and now.get(each.uid, each) for each in copies))


def _why_unanswered(change: Change, answer: Answer, may_be_stuck: bool) -> str:
    """Karpenter leaves a class Unknown on many errors, as for bad user data or an unknown alias.

    With `may_be_stuck` that is an answer too, if it has settled other conditions of the class.
    """
    is_pool = change.subject.kind is kinds.NODE_POOL
    needs_hash = is_pool or (change.before and hash_key(change.before))
    if needs_hash and any(not hash_key(copy) for copy in (answer.hashed, answer.control) if copy):
        return f"a copy of {change.subject} has no hash"
    for copy in filter(None, [answer.judged] if is_pool else [answer.judged, answer.control]):
        is_begun = copy is answer.judged and any(e.true for e in copy.conditions.values())
        condition = copy.condition(VALID if is_pool else "Ready")
        if condition.status == "Unknown" and not (may_be_stuck and is_begun and not is_pool):
            return f"a copy of {change.subject} has {condition}"
    return ""


def _require_faithful(change: Change, answer: Answer) -> None:
    live, control = change.before, answer.control
    if not (live and control):
        return
    if hash_of(live) and hash_of(control) != hash_of(live):
        raise Inconclusive(
            f"an unchanged copy of {live} got another hash than the original, so no copy's hash "
            "shows anything; check what admission changes in new objects"
        )
    if live.kind is not kinds.NODE_POOL and live.ready and not control.ready:
        raise Inconclusive(f"an unchanged copy of {live} is not Ready ({why_not_ready(control)})")
