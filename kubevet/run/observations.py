"""What a scenario met on its way, for the reports: nodes, images and how long things took."""

from collections.abc import Iterator
from contextlib import suppress

from kubevet.accelerators.known import accelerator_of
from kubevet.accelerators.probes import devices_asked, driver_seen
from kubevet.cluster import kinds
from kubevet.cluster.objects import Node
from kubevet.errors import KubevetError
from kubevet.notes import Note, NoteKind
from kubevet.preview.forecast import Forecast
from kubevet.report import record
from kubevet.run import forecasts
from kubevet.scenario.outliving import caused_by, started
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.scrubbing import scrubbed

MOST_NODES_READ = 10


def observe(box: Sandbox, result: record.Scenario) -> None:
    for note in box.final_notes:
        try:
            note()
        except KubevetError as error:
            box.note(f"Its notes may be incomplete: {error}")
    for text in (*box.notes_on_outside(), *box.pool_owner.notes_on_outside()):
        box.note(text)
    try:
        result.launched += sorted(caused_by(box))
        result.usage += _usage(box)
    except KubevetError as error:
        box.note(f"Nodes that were launched for it may remain, unnamed: {error}", caveat=True)
    _record_notes(box.notes, result)
    if forecast := box.remembered(Forecast):
        result.pools = forecasts.recorded(forecast)
    pods, node_claims = box.ever(kinds.POD), box.ever(kinds.NODE_CLAIM)
    used = {pod.node for pod in pods}
    node_claim_of = {each.status.get("nodeName"): each for each in node_claims}
    nodes = [node for node in box.ever(kinds.NODE) if node.name in used]
    nodes += _nodes_named(box, used - {"", *(node.name for node in nodes)})
    nodes += [each for each in box.observed if isinstance(each, Node)]
    drivers = {pod.node: scrubbed(seen) for pod in pods if (seen := driver_seen(pod))}
    records = (
        _node_record(box, n, node_claim_of.get(n.name), drivers.get(n.name, "")) for n in nodes
    )
    result.machines = list(
        {each.model_dump_json(): each for each in records if each.kubelet}.values()
    )
    result.old_and_new = [
        record.Trait(name=name, old=scrubbed(old), new=scrubbed(new))
        for name, (old, new) in box.old_and_new.items()
    ]
    result.images = sorted({scrubbed(image) for pod in pods for image in pod.images})


def _record_notes(notes: list[Note], result: record.Scenario) -> None:
    result.notes = list(dict.fromkeys(scrubbed(str(note)) for note in notes))
    result.caveats = [scrubbed(str(note)) for note in notes if note.caveat]
    result.weaknesses = [scrubbed(str(note)) for note in notes if note.weakens]
    result.offers = [scrubbed(str(note)) for note in notes if note.kind is NoteKind.OFFER]
    plugins = (note.text.rstrip(".") for note in notes if note.kind is NoteKind.PLUGIN)
    result.device_plugins = list(map(scrubbed, plugins))


def _nodes_named(box: Sandbox, names: set[str]) -> Iterator[Node]:
    """Read the nodes by name, since a scenario does not watch the cluster's existing nodes."""
    with suppress(KubevetError):
        for name in sorted(names)[:MOST_NODES_READ]:
            if node := box.client.find(kinds.NODE, name):
                yield node


def _usage(box: Sandbox) -> Iterator[record.Usage]:
    ours = (each for each in box.ever(kinds.NODE_CLAIM) if box.owns(each))
    served = {pod.node for pod in box.ever(kinds.POD) if devices_asked(pod)}
    for each in (*ours, *caused_by(box, ever=True).values()):
        if each.kind is kinds.NODE or box.node_set.got_instance(each):
            has_devices = any(
                accelerator_of(name) for name, count in each.capacity.items() if count
            )
            yield record.Usage(
                name=each.name,
                instance_type=each.instance_type,
                accelerated=has_devices or each.status.get("nodeName", each.name) in served,
                began=started(each),
                until=each.deleted or box.client.now(),
            )


def _node_record(box: Sandbox, node: Node, node_claim: Node | None, driver: str) -> record.Machine:
    info = node.status.get("nodeInfo", {})
    return record.Machine(
        instance_type=node.instance_type,
        os_image=info.get("osImage", ""),
        image_id=box.facts.image_of(node, node_claim),
        kernel=info.get("kernelVersion", ""),
        kubelet=info.get("kubeletVersion", ""),
        runtime=info.get("containerRuntimeVersion", ""),
        driver=driver,
    )
