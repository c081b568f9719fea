"""What a chain is made of, and how it is walked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from kubevet.diagnosis.snapshot import Snapshot


@dataclass(frozen=True)
class Finding:
    ok: bool
    text: str
    evidence: tuple[str, ...] = ()
    at: datetime | None = None
    final: bool = False
    """Waiting cannot mend it. Set only on positive evidence, never on something's absence."""
    cloud: bool = False
    advice: str = ""
    link: str = ""


Findings = Iterator[Finding]
Link = Callable[[Snapshot], Findings]
Chain = Sequence[Link]


def ok(text: str, at: datetime | None = None) -> Finding:
    return Finding(True, text, at=at)


def broken(text: str, *evidence: object, final: bool = False) -> Finding:
    return Finding(False, text, tuple(str(each) for each in evidence if each), final=final)


def link(name: str, advice: str) -> Callable[[Link], Link]:
    """Name a link, and say what to check when it is broken. One that yields nothing is moot."""

    def decorate(inspect: Link) -> Link:
        def named(snapshot: Snapshot) -> Findings:
            for finding in inspect(snapshot):
                yield replace(finding, link=name, advice=finding.advice or advice)

        return named

    return decorate


def walk(chain: Chain, snapshot: Snapshot) -> list[Finding]:
    """The links that hold, then the first broken one, if any is.

    A link that is broken for good outranks an earlier one that may merely be under way.
    """
    verdicts = [
        min(findings, key=lambda each: (each.ok, not each.final))
        for inspect in chain
        if (findings := list(inspect(snapshot)))
    ]
    failed = [each for each in verdicts if not each.ok]
    if not failed:
        return verdicts
    culprit = next((each for each in failed if each.final), failed[0])
    return [*(each for each in verdicts[: verdicts.index(culprit)] if each.ok), culprit]
