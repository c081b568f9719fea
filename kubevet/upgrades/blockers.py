"""Something that would stall a real rollout, and how a list of such things is judged."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kubevet.cluster.objects import Node, Obj
from kubevet.diagnosis.links import Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.notes import NoteKind
from kubevet.scenario.matchers import matcher
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.waits import Unmet, blaming

NAMED = 12
MEND = "Apply each cure."


@dataclass(frozen=True)
class Blocker:
    subject: Obj | str
    """The object, or just a name where none was read, as for a workload or an API."""
    trouble: str
    """The rest of a sentence that begins with the subject's name."""
    cure: str
    names: tuple[str, ...] = ()
    """What an acceptance must name, if that is not just the subject."""

    def __str__(self) -> str:
        return f"{self.subject} {self.trouble}. {self.cure}."


def some(names: Sequence[str]) -> str:
    more = len(names) - NAMED
    return ", ".join(names[:NAMED]) + (f" and {more} more" if more > 0 else "")


def note_some(
    box: Sandbox, what: str, names: Sequence[str], kind: NoteKind = NoteKind.INFO
) -> None:
    if names:
        box.note(f"{what}: {some(names)}.", kind)


def require_none(
    box: Sandbox,
    blockers: Sequence[Blocker],
    what: str,
    link_name: str,
    advice: str = "Apply each cure before the upgrade, or plan to move those by hand.",
) -> None:
    subjects = [each.subject for each in blockers]

    @link(link_name, advice)
    def inspect(_: Snapshot) -> Findings:
        names = [each if isinstance(each, str) else each.qualified for each in subjects]
        text = f"{what}: {some(names)}"
        # A platform's default is named only if it is behind every one of them.
        for each in subjects:
            yield broken(text, node=each if isinstance(each, Node) else None)

    box.observed += [each for each in subjects if isinstance(each, Obj)]
    with blaming(lambda: (name for each in blockers for name in each.names or [each.subject])):
        box.now(blockers, _none(what), chain=(inspect,))


def persisting(
    box: Sandbox, find: Callable[[], Iterable[Blocker]], deadline: str = "reaction"
) -> list[Blocker]:
    """Return the blockers that last until that deadline, so that a restart does not count."""
    found = {str(each.subject): each for each in find()}

    def still_there() -> list[Blocker]:
        nonlocal found
        now = {str(each.subject): each for each in find()}
        found = {subject: now[subject] for subject in found if subject in now}
        return [*found.values()]

    if found:
        with suppress(Unmet):
            box.eventually(still_there, _none("trouble"), within=deadline, chain=(), every=10)
    return [*found.values()]


@matcher("no {what}")
def _none(blockers: Sequence[Blocker], what: str) -> str | None:
    return "\n  ".join([f"found {len(blockers)}:", *map(str, blockers)]) if blockers else None
