"""Previewing a change to the team's NodePools and node classes. Nothing is launched."""

from collections import Counter

from behave import then, when
from behave.runner import Context

from kubevet.errors import Inconclusive
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.preview import blind_spots, obstacles, places, usability
from kubevet.preview.forecast import Forecast, forecast_for
from kubevet.preview.pace import share_of
from kubevet.scenario import sandbox
from kubevet.upgrades.blockers import Blocker, note_some, require_none
from kubevet.upgrades.budgets import Census
from kubevet.upgrades.proposal import Proposal, proposal_for, read_files

BEFORE_MERGING = "Apply each cure before the change is merged."


@when("the proposed change is tried without being stored")
@needs("proposed-change", gives=(Prop.PROPOSAL,))
def dry_run(context: Context) -> None:
    """Each NodePool and node class in `preview.files` goes through a server-side dry run."""
    box = sandbox(context)
    box.remember(proposal_for(box.client, box.facts, box.settings))
    others = read_files(box.settings.preview.files).others
    kinds = [f"{count} {kind}" for kind, count in Counter(e["kind"] for e in others).items()]
    note_some(box, "The files' other objects were not previewed", kinds)
    what = "a change to Karpenter itself, which can replace every node, and may be in"
    note_some(box, what, [*blind_spots.of_karpenter(box.facts, others)], NoteKind.NOT_JUDGED)


@then("the cluster accepts each pool and class")
@needs(after=(Prop.PROPOSAL,))
def accepted(context: Context) -> None:
    box = sandbox(context)
    refused = box.recall(Proposal).refusals
    require_none(box, refused, "objects that are refused", "change-accepted", BEFORE_MERGING)


@when("the autoscaler is asked about the proposed change")
@needs("proposed-change", "class-list", gives=(Prop.FORECAST,))
def ask(context: Context) -> None:
    """Karpenter hashes and resolves copies of the changed objects, which can launch nothing."""
    box = sandbox(context)
    box.remember(forecast_for(box))


@then("each changed pool and class could launch a machine")
@needs(after=(Prop.FORECAST,))
def usable(context: Context) -> None:
    """A class must resolve to images, subnets and groups, and a NodePool be valid and suit it."""
    box = sandbox(context)
    forecast = box.recall(Forecast)
    if not box.settings.preview.rehearse:
        for doubt in blind_spots.of_new_nodes(forecast):
            box.note(f"{doubt}. --rehearse tries it.", NoteKind.NOT_JUDGED)
    found = list(usability.unusable(forecast))
    require_none(box, found, "objects that could launch nothing", "change-usable", BEFORE_MERGING)


@then("every running workload would still have a place")
@needs(after=(Prop.FORECAST,))
def all_have_a_place(context: Context) -> None:
    """A NodePool's next nodes must also get its device plugin and its node-critical DaemonSets."""
    box = sandbox(context)
    forecast = box.recall(Forecast)
    stranded, unknown = places.homeless(box.client, forecast)
    doubts = [f"{workload} ({why})" for workload, why in unknown.items()]
    note_some(box, "workloads for which the answer is unknown", doubts, NoteKind.NOT_JUDGED)
    for lost, is_vital in obstacles.lost_daemons(forecast):
        if is_vital:
            stranded.append(lost)
        else:
            box.note(f"{lost.subject} {lost.trouble}.", NoteKind.WEAKER)
    require_none(box, stranded, "workloads with nowhere to go", "comes-back", BEFORE_MERGING)


@then("nothing would block the replacement of its machines")
@needs(after=(Prop.FORECAST,))
def nothing_blocks(context: Context) -> None:
    """Only the nodes that would be replaced count, with their pods and their NodePools."""
    box = sandbox(context)
    forecast = box.recall(Forecast)
    found = list(obstacles.in_pools(forecast, box.client.now()))
    if forecast.replaced_nodes:
        census = Census(box.client, box.settings.upgrade.drifted_for, forecast.replaced_nodes)
        found += obstacles.in_pods(census)
        note_some(box, "No controller would bring these pods back after a drain", census.unowned)
        note_some(box, "These budgets allow no eviction at the moment", census.spent())
        what = "budgets whose operators are meant to make way once a drain begins"
        note_some(box, what, census.left_to_operators(), NoteKind.NOT_JUDGED)
    require_none(box, found, "obstacles to the rollout", "rollout-possible", BEFORE_MERGING)


@then("it replaces no more machines than the team allows")
@needs(after=(Prop.FORECAST,))
def few_are_replaced(context: Context) -> None:
    """`preview.max_replaced` is a number of nodes in all, or a percentage of each NodePool."""
    box = sandbox(context)
    pools, most = box.recall(Forecast).pools, box.settings.preview.max_replaced
    for each in (pool for pool in pools if pool.doubtful):
        fields = ", ".join(dict.fromkeys(f for its in each.doubtful.values() for f in its))
        cure = " With cloud.provider, kubevet asks the cloud." if "subnet" in fields else ""
        what = (
            f"whether {fields} replaces {len(each.doubtful)} node(s) of NodePool {each.edit.name}"
        )
        box.note(f"{what}.{cure}", NoteKind.NOT_JUDGED)
    if most is None:
        box.note("Set preview.max_replaced to fail a change that replaces more.", NoteKind.OFFER)
        return
    by_pool = {f"NodePool {each.edit.name}": [each] for each in pools}
    found, is_unsure = [], False
    for subject, part in (by_pool if most.endswith("%") else {"The change": pools}).items():
        nodes, going = sum(len(each.node_claims) for each in part), sum(e.going for e in part)
        if going > share_of(most, nodes):
            trouble = f"would lose {going} of {nodes} node(s), and preview.max_replaced is {most}"
            found.append(Blocker(subject, trouble, "Split the change, or raise that setting"))
        is_unsure |= going + sum(len(each.doubtful) for each in part) > share_of(most, nodes)
    require_none(box, found, "excess of replacements", "replacements-few", BEFORE_MERGING)
    if is_unsure:
        raise Inconclusive(f"it cannot be told whether more than {most} of the nodes would go")
