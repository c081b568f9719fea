"""Eviction for writing more than a limit allows."""

from typing import Any

from behave import given, then, when
from behave.runner import Context

from kubevet.diagnosis.chains import EVICTION
from kubevet.scenario import Every, Sandbox, checks, sandbox
from kubevet.scenario.workloads import NEIGHBOUR, beside, start

_KUBELET_SAYS = {"storage": "ephemeral", "scratch folder": "EmptyDir"}


def writing(box: Sandbox, size: int, what: str, limit: int) -> dict[str, Any]:
    if what == "storage":
        limits = {"ephemeral-storage": f"{limit}Mi"}
        return {"command": box.script("write-file", "/tmp/file", size), "limits": limits}
    volume = {"emptyDir": {"sizeLimit": f"{limit}Mi"}}
    return {"command": box.script("write-file", "/data/file", size), "volume": volume}


@given("a neighbour is running within a {what:Disk} limit of {limit:d} MiB")
def neighbour_within_limit(context: Context, what: str, limit: int) -> None:
    """It writes half of that."""
    box = sandbox(context)
    start(box, "pod", NEIGHBOUR, fate="stays", **writing(box, limit // 2, what, limit))


@when("a pod on the same machine writes {size:d} MiB under a {what:Disk} limit of {limit:d} MiB")
def write_too_much(context: Context, size: int, what: str, limit: int) -> None:
    box = sandbox(context)
    beside(box, NEIGHBOUR, "writer", fate="goes", **writing(box, size, what, limit))


@then("that pod is evicted for exceeding its {what:Disk} limit")
def evicted_for_storage(context: Context, what: str) -> None:
    box = sandbox(context)
    evicted = Every(checks.evicted(rf"{_KUBELET_SAYS[what]}.* (limit|exceed)", f"its {what} limit"))
    box.eventually(box.pods("writer"), evicted, within="eviction", chain=EVICTION)
