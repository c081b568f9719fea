"""Eviction for writing more than a limit allows."""

from typing import Any

from behave import given, then, when
from behave.runner import Context

from kubevet.cluster.objects import dig
from kubevet.diagnosis.chains import EVICTION
from kubevet.errors import KubevetError
from kubevet.notes import NoteKind
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, checks, sandbox
from kubevet.scenario.admission import Refused, under_rules
from kubevet.scenario.workloads import NEIGHBOUR, beside, start

MOST_MI = 1024
_KUBELET_SAYS = {"storage": "ephemeral", "scratch folder": "EmptyDir"}


def may_write_to_root(box: Sandbox) -> bool:
    """Prefer the root filesystem, which the runtime measures; the kubelet measures an emptyDir."""
    box.extra_namespace("")  # first, so that its refusal is not taken for the pod's
    try:
        with under_rules():
            (pod,) = box.dry_run_template("pod", name="writer", writable_root=True)
    except Refused:
        writable = False
    else:
        main = next(each for each in pod.spec["containers"] if each["name"] == "main")
        writable = not dig(main, "securityContext", "readOnlyRootFilesystem")
    if not writable:
        box.note("the cluster allows no writable root, so it wrote into a folder.", NoteKind.WEAKER)
    return writable


def writing(box: Sandbox, size: int, what: str, limit: int) -> dict[str, Any]:
    if what == "storage":
        limits = {"ephemeral-storage": f"{limit}Mi"}
        values = {"command": box.script("write-file", "/tmp/file", size), "limits": limits}
        return values | {"writable_root": may_write_to_root(box)}
    volume = {"emptyDir": {"sizeLimit": f"{limit}Mi"}}
    return {"command": box.script("write-file", "/data/file", size), "volume": volume}


def refuse_to_fill_a_disk(size_mi: int) -> None:
    if size_mi > MOST_MI:
        raise KubevetError(
            f"Writing {size_mi} MiB could fill a shared node's disk, and evict other teams' pods; "
            f"write at most {MOST_MI} MiB."
        )


@given("a neighbour is running within a {what:Disk} limit of {limit:d} MiB")
@needs(pods=True, gives=(Prop.NEIGHBOUR,))
def neighbour_within_limit(context: Context, what: str, limit: int) -> None:
    """The neighbour writes half of its limit."""
    box = sandbox(context)
    refuse_to_fill_a_disk(limit // 2)
    start(box, "pod", NEIGHBOUR, fate="stays", **writing(box, limit // 2, what, limit))


@when("a pod on the same machine writes {size:d} MiB under a {what:Disk} limit of {limit:d} MiB")
@needs(use=Use.EXCLUSIVE, after=(Prop.NEIGHBOUR,), gives=(Prop.WRITER,))
def write_too_much(context: Context, size: int, what: str, limit: int) -> None:
    box = sandbox(context)
    refuse_to_fill_a_disk(size)
    beside(box, NEIGHBOUR, "writer", fate="goes", **writing(box, size, what, limit))


@then("that pod is evicted for exceeding its {what:Disk} limit")
@needs(after=(Prop.WRITER,))
def evicted_for_storage(context: Context, what: str) -> None:
    box = sandbox(context)
    evicted = Every(checks.evicted(rf"{_KUBELET_SAYS[what]}.* (limit|exceed)", f"its {what} limit"))
    box.eventually(box.pods("writer"), evicted, within="eviction", chain=EVICTION)
