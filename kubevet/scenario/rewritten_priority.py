"""Admission may replace the PriorityClass that kubevet gives each of its pods."""

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Obj
from kubevet.errors import NotAllowed
from kubevet.scenario.owner import Owner
from kubevet.scenario.preemption import replaced


def behind_refusal(box: Owner) -> NotAllowed | None:
    """Return the reason to skip, if the cluster refuses our pods since it replaces their class.

    The refusal names neither class, so two dry runs decide. They differ only in that the second
    pod has no PriorityClass of its own.
    """
    (pod,) = box.render("pod", name="priority-check")
    try:
        box.dry_run([pod])
    except ApiError:
        pod["spec"].pop("priorityClassName", None)
        if imposed := _imposed_on(box, pod):
            return replaced(box.client, box.namespace, imposed, "so its pods are refused")
    return None


def _imposed_on(box: Owner, pod: Json) -> str:
    try:
        name: str = box.client.create(pod, dry_run=True).spec.get("priorityClassName", "")
    except ApiError:
        return ""
    classes = box.facts.inventory.team_objects(kinds.PRIORITY_CLASS)
    return "" if any(c.name == name and c.raw.get("globalDefault") for c in classes) else name


def require_kept(box: Owner, manifest: Json, stored: Obj) -> None:
    """A step that chose a pod's priority can judge nothing by a pod that has another."""
    if stored.kind is not kinds.POD:
        return
    chosen, kept = manifest["spec"]["priorityClassName"], stored.spec.get("priorityClassName")
    if chosen not in (box.priority_class, kept):
        effect = "so the priorities that it compares are lost"
        raise replaced(box.client, stored.namespace or box.namespace, kept or "none", effect)
