"""The setting `scope`: the promises that a sign-off must cover."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from kubevet.errors import KubevetError, nearest
from kubevet.report.outcomes import OUTCOMES
from kubevet.report.record import Scenario
from kubevet.run.behave_adapter.suite import Suite
from kubevet.run.behave_adapter.tags import matcher_of, terms_of
from kubevet.typos import meant_by


def check_scope(scope: str | None, selected: Sequence[Scenario], suite: Suite) -> None:
    """A mistyped tag in the scope would let a promise go unchecked."""
    if not scope:
        return
    scenarios = [*selected, *(entry.result for _, entry in suite.unselected())]
    matches = matcher_of(scope, "Setting scope")
    tags = {tag for each in scenarios for tag in each.tags}
    for term, left_out in terms_of(scope):
        if not any(fnmatchcase(tag, term) for tag in tags) and (
            not left_out or meant_by(term, tags)
        ):
            hint = nearest(f"@{term}", (f"@{tag}" for tag in tags))
            raise KubevetError(f"Setting scope: no scenario has @{term}. {hint}")
    if not any(matches(each.tags) for each in scenarios):
        raise KubevetError(f"Setting scope: no scenario matches {scope!r}.")


def apply_scope(scope: str | None, scenarios: Sequence[Scenario]) -> None:
    """Set `in_scope` to False outside the scope, and to True where a skip must count as missing.

    A skip counts so if the scope names a tag, and no scenario with that tag can run here.
    """
    if not scope:
        return
    matches = matcher_of(scope, "Setting scope")
    for each in scenarios:
        each.in_scope = None if matches(each.tags) else False
    inside = [each for each in scenarios if each.in_scope is None and each.judges == "cluster"]
    named = [
        [each for each in inside if any(fnmatchcase(tag, term) for tag in each.tags)]
        for term, left_out in terms_of(scope)
        if not left_out
    ]
    missing = [
        group for group in named if all(OUTCOMES[e.outcome].effect == "outside" for e in group)
    ]
    for each in (each for group in missing for each in group):
        each.in_scope = True
