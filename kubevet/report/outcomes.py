"""What can become of a promise, and what each outcome does to a verdict."""

from dataclasses import dataclass
from typing import Literal

Effect = Literal["fails", "blocks", "reserves", "holds", "outside"]
"""`blocks` makes a verdict Incomplete, and `reserves` is a reservation. `outside` is out of scope.
"""


@dataclass(frozen=True)
class Outcome:
    effect: Effect
    tone: str
    """Its CSS class."""
    meaning: str = ""
    cure: str = ""
    """What to do about it, or what would check it."""


OUTCOMES = {
    "failed": Outcome("fails", "failed"),
    "in error": Outcome("fails", "error"),
    "failed earlier and now skipped": Outcome(
        "blocks",
        "unchecked",
        "Its last judged result on this cluster is a failure, and this run could not judge it.",
        "Remove the cause of the skip, and run it again.",
    ),
    "failed earlier and not selected": Outcome(
        "reserves",
        "partial",
        "Its last judged result on this cluster is a failure, and this run left it out.",
        "The cluster cannot be signed off until it passes again, or is accepted.",
    ),
    "failed and accepted": Outcome(
        "reserves",
        "partial",
        "It does not hold, and the team has accepted that for a time.",
        "Mend the cause before the acceptance ends, and remove the [[accept]] entry.",
    ),
    "interrupted": Outcome(
        "blocks", "interrupted", "The run ended before the scenario did.", "Run it again."
    ),
    "passed": Outcome("holds", "passed"),
    "passed on a weaker check": Outcome(
        "reserves",
        "partial",
        "A part of the promise could not be judged here.",
        "Read what was left out, and check that part by other means if it matters to you.",
    ),
    "passed on an earlier version": Outcome(
        "reserves",
        "partial",
        "It last passed while the cluster ran another minor version of Kubernetes.",
        "Run it again.",
    ),
    "inconclusive": Outcome(
        "blocks",
        "unchecked",
        "Something outside the promise spoiled the evidence.",
        "Run it again once the cause has passed.",
    ),
    "not allowed": Outcome(
        "blocks",
        "unchecked",
        "A missing right or a rule of the cluster was in the way.",
        "Do what the reason says, or leave it out with the setting scope.",
    ),
    "in scope and missing": Outcome(
        "blocks",
        "unchecked",
        "The setting scope names its tag, and no scenario with that tag can run here.",
        "Do what the reason says, or take the tag out of scope.",
    ),
    "no longer checked": Outcome(
        "reserves",
        "partial",
        "It passed before, and now it cannot run.",
        "Restore what it needs. If that is gone on purpose, leave it out with the setting scope.",
    ),
    "unchecked and accepted": Outcome(
        "reserves",
        "partial",
        "It could not be judged, and the team has accepted that for a time.",
        "Remove the cause before the acceptance ends.",
    ),
    "not rehearsed": Outcome(
        "reserves",
        "partial",
        "The candidate may be rolled out to these nodes, and it was not judged on them.",
        "Do what the reason says, or try the candidate there by other means.",
    ),
    "skipped": Outcome(
        "reserves",
        "partial",
        "A hook of the suite's own, or --stop, skipped it.",
        "Run it without that, or leave it out with the setting scope.",
    ),
    "not selected": Outcome(
        "reserves",
        "partial",
        "It is in scope, and the tags, names or paths that were given left it out.",
        "Run the suite without those, or leave it out with the setting scope.",
    ),
    "unprotected": Outcome(
        "outside",
        "warned",
        "A default of the platform breaks this promise, so the cluster lacks that protection.",
        "Read the reason, and protect your workloads by other means if it matters to you.",
    ),
    "waiting for a setting": Outcome(
        "outside",
        "skipped",
        "It needs an opt-in or a setting that was not given.",
        "Give what the reason names, and it comes into scope.",
    ),
    "beyond kubevet": Outcome(
        "outside",
        "skipped",
        "The cluster may keep this promise, but kubevet cannot check it there.",
        "Do what the reason says, or else check it by other means.",
    ),
    "with nothing to check now": Outcome(
        "outside",
        "skipped",
        "What it judges was not there at the time of the run.",
        "Run it while that is there.",
    ),
    "out of scope": Outcome(
        "outside",
        "skipped",
        "The setting scope leaves it out, or it judges one of kubevet's own tools.",
        "To have a promise count, add its tag to scope.",
    ),
    "not offered": Outcome(
        "outside",
        "skipped",
        "This cluster lacks what it needs.",
        "It comes into scope once the cluster has that. If the cluster should, set expect.",
    ),
}
"""By the word that reports use, in the order in which they list them."""

BROKEN = frozenset(word for word in OUTCOMES if word.startswith(("failed", "in error")))
PASSED = frozenset(word for word in OUTCOMES if word.startswith("passed"))
BY_SKIP_CAUSE = {
    "setting": "waiting for a setting",
    "kubevet": "beyond kubevet",
    "moment": "with nothing to check now",
    "default": "unprotected",
}
