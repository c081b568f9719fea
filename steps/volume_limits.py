"""Whether a node attaches as many volumes as it declares, and is given no more."""

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Node, dig
from kubevet.diagnosis.chains import VOLUMES
from kubevet.errors import Absent, NeedsSetting
from kubevet.nodes import choices
from kubevet.planning import defaults
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, checks, fillers, sandbox
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import beside, node_of, running

FIRST, HOLDER, FURTHER = "first", "holder", "further"
SECONDS_EACH = 5
"""The deadline grows by this for each volume, since a cloud may attach them one by one."""


def volumes(box: Sandbox, count: int) -> Json:
    """Return the template values for so many volumes, which go with their pod."""
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": defaults.storage_class(box.facts, box.settings).name,
        "resources": {"requests": {"storage": box.settings.cleanup.volume_size}},
    }
    names = [f"volume-{number}" for number in range(count)]
    return {
        "more_volumes": [
            {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}} for name in names
        ],
        "more_mounts": [{"name": name, "mountPath": f"/{name}"} for name in names],
    }


def free_attachments(box: Sandbox, node: Node) -> int:
    """Count the further volumes that the node declares room for, of the first pod's driver."""
    ours = {
        each.spec.get("volumeName") for each in box.client.each(kinds.VOLUME_CLAIM, box.namespace)
    }
    there = [a for a in box.client.each(kinds.ATTACHMENT) if a.spec["nodeName"] == node.name]
    own = (a for a in there if a.get("spec", "source", "persistentVolumeName") in ours)
    driver = next((each.spec["attacher"] for each in own), None)
    declared = box.client.find(kinds.CSI_NODE, node.name)
    drivers = declared.get("spec", "drivers", default=[]) if declared else []
    for each in drivers:
        if each["name"] == driver and (limit := dig(each, "allocatable", "count")):
            box.note(f"Its {node.instance_type or 'node'} declares room for {limit} volumes.")
            return int(limit) - sum(a.spec["attacher"] == driver for a in there)
    raise Absent("its storage driver attaches no volumes, or declares no limit on them")


@given("a new machine that may be filled with volumes, where a pod has one")
@provides_nodes(
    choices.LAUNCHED_TO_FILL,
    "movable-volumes",
    "volume-limits",
    use=Use.PRIVATE,
    gives=(Prop.VOLUME_NODE,),
)
def node_for_volumes(context: Context) -> None:
    box = sandbox(context)
    storage_class = defaults.storage_class(box.facts, box.settings)
    if storage_class.raw["volumeBindingMode"] == "Immediate":
        raise NeedsSetting(
            f"{storage_class} makes each volume in any zone, so one pod could not have many; "
            "name another in cleanup.storage_class"
        )
    box.apply("pod", name=FIRST, **volumes(box, 1))
    running(box, FIRST, VOLUMES)


@when("another pod there takes as many volumes as the machine still admits")
@needs(after=(Prop.VOLUME_NODE,), gives=(Prop.FULL_OF_VOLUMES,))
def fill_with_volumes(context: Context) -> None:
    """The node's CSINode gives the number. Each volume has `cleanup.volume_size`."""
    box = sandbox(context)
    node = node_of(box, FIRST)
    fillers.require_ours_to_fill(box, node)
    beside(box, FIRST, HOLDER, **volumes(box, free_attachments(box, node)))


@then("that pod runs with all its volumes")
@needs(after=(Prop.FULL_OF_VOLUMES,))
def holder_runs(context: Context) -> None:
    box = sandbox(context)
    more = SECONDS_EACH * len(box.made["Pod", HOLDER].spec["volumes"])
    box.eventually(
        box.pods(HOLDER), Every(checks.healthy()), within="volume", plus=more, chain=VOLUMES
    )


@then("a further pod with a volume runs on another machine")
@needs(nodes=1, after=(Prop.FULL_OF_VOLUMES,))
def further_pod_runs_elsewhere(context: Context) -> None:
    box = sandbox(context)
    box.apply("pod", name=FURTHER, **volumes(box, 1))
    elsewhere = Every(checks.away_from(node_of(box, FIRST).name))
    box.now(running(box, FURTHER, VOLUMES), elsewhere, chain=VOLUMES)
