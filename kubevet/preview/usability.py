"""Proposed NodePools and classes with which Karpenter could launch nothing."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.names import ARCH, ZONE
from kubevet.cluster.objects import Obj
from kubevet.discovery import groups
from kubevet.nodes.node_classes import why_not_ready
from kubevet.preview.copies import VALID
from kubevet.preview.forecast import Forecast
from kubevet.preview.pools import PoolEdit
from kubevet.upgrades.blockers import Blocker


def unusable(forecast: Forecast) -> Iterator[Blocker]:
    edits = [each.edit for each in forecast.touched if each.edit.after]
    classes = {str(found): found for each in edits if (found := each.next_class)}
    for change, answer in forecast.answers.items():
        if answer.judged and change.subject.kind is not kinds.NODE_POOL:
            classes[str(change.subject)] = answer.judged
    for title, each in classes.items():
        if not each.ready:
            yield Blocker(title, f"would not be Ready: {why_not_ready(each)}", "Mend its selectors")
    for edit in edits:
        assert edit.after
        if trouble := next(_troubles(forecast, edit, edit.after), ""):
            yield Blocker(str(edit.after), trouble, "Mend the NodePool or its class")


def _troubles(forecast: Forecast, edit: PoolEdit, pool: Obj) -> Iterator[str]:
    if (judged := edit.pool.answer.judged) and not (valid := judged.condition(VALID)).true:
        yield f"would be invalid: {valid.message or valid.reason}"
    if edit.lacks_class:
        yield f"names the class {groups.class_name(pool)}, which would not exist"
    if groups.contradicts_itself(pool):
        yield "has requirements that no node can meet"
    if (provider := forecast.before.provider_of(pool)) and (node_class := edit.next_class):
        for key, offered, what in (
            (ARCH, provider.architectures(node_class), "images only for"),
            (ZONE, provider.zones(node_class), "subnets only in"),
        ):
            if offered and not any(groups.admits(pool, key, each) for each in offered):
                yield f"admits no node of {node_class}, which has {what} {', '.join(offered)}"
