"""What a workload could not do as it is written, though its copy has the room for it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from kubevet.cluster.objects import Json, Obj, Pod
from kubevet.diagnosis.links import Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.manifests.manifest import titled
from kubevet.notes import NoteKind
from kubevet.scenario.matchers import Final
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import Unmet


class Undeployable(Unmet):
    def __init__(self, path: str, text: str, *evidence: str) -> None:
        @link("deployable", "Change the manifest, or restore what it needs of the cluster.")
        def deployable(_: Snapshot) -> Findings:
            yield broken(text, *evidence, final=True)

        super().__init__(
            "", f"{path} to be deployable as it is written", Final(text), (deployable,)
        )


@dataclass
class Original:
    path: str
    workload: Json
    pods: list[tuple[Pod, int]]
    hosts: float = math.inf
    """So many nodes at most suit its pods."""
    why_full: str = ""
    """This keeps it from having one more pod."""


class Originals(dict[str, Original]):
    """The keys are the workloads' kinds and names."""


def follow(box: Sandbox, originals: Iterable[Original]) -> None:
    known = box.remembered(Originals)
    if known is None:
        known = box.remember(Originals())
        box.final_notes.append(partial(_note_moves, box, known))
    known.update((titled(each.workload), each) for each in originals)


def require_restartable(box: Sandbox, copy: Obj) -> None:
    original = (box.remembered(Originals) or Originals()).get(f"{copy.kind.name} {copy.name}")
    if original and original.why_full and _must_surge(copy):
        text = f"a rollout of the {titled(original.workload)} must add a pod first, and cannot"
        raise Undeployable(original.path, text, original.why_full)


def _must_surge(workload: Obj) -> bool:
    """maxUnavailable is rounded down, and counts as 1 if maxSurge comes to 0 as well."""
    if not (rule := workload.get("spec", "strategy", "rollingUpdate")):
        return False
    unavailable, surge = (int(str(rule[k]).rstrip("%")) for k in ("maxUnavailable", "maxSurge"))
    if isinstance(rule["maxUnavailable"], str):
        unavailable = unavailable * workload.spec["replicas"] // 100
    return bool(surge and not unavailable)


def _note_moves(box: Sandbox, originals: Originals) -> None:
    """A copy that only started on more nodes than suit the original has shown no move."""
    for title, original in originals.items():
        pods = box.pods(original.workload["metadata"]["name"], ever=True)()
        placed = [pod for pod in pods if pod.node]
        has_moved = len(placed) > sum(count for _, count in original.pods)
        if has_moved and (used := len({pod.node for pod in placed})) > original.hosts:
            box.note(
                f"the pods of the {title} moved, and used {used} nodes. As it is written, "
                f"it can use only {original.hosts}.",
                NoteKind.WEAKER,
            )
