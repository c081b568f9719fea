"""Mistakes that behave accepts in silence, and which drop a step, a scenario or a guard.

A certain mistake stops the run. One that could be a team's own tag or text is a warning.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kubevet.errors import KubevetError, nearest
from kubevet.planning.demand import REUSE_TAGS
from kubevet.planning.plan import unknown_capability
from kubevet.registry import ACCELERATOR_TAGS, ROWS, capabilities
from kubevet.run.behave_adapter.parts import Part
from kubevet.run.behave_adapter.steps import is_step
from kubevet.run.behave_adapter.suite import Suite
from kubevet.typos import is_typo, meant_by

OPT_INS = ("disruptive", "expensive")
OTHER_GUARDS = ("alone", "read-only", *REUSE_TAGS)


@dataclass(frozen=True)
class Mistake:
    text: str
    certain: bool = False


def check_suite(suite: Suite) -> list[str]:
    """Refuse the certain mistakes in what is selected, and return warnings for the others."""
    parts = list(suite.parts())
    mistakes = [
        Mistake(f"{part.place}: {mistake.text}", mistake.certain)
        for part in parts
        if part.chosen
        for find in (_lost_steps, _lost_scenarios, _missing_rows, _lost_guards)
        for mistake in find(part)
    ]
    if certain := [mistake.text for mistake in mistakes if mistake.certain]:
        raise KubevetError("\n".join(certain))
    tags = {tag for part in parts for tag in part.tags}
    return [*(mistake.text for mistake in mistakes), *_unknown_terms(suite.tag_terms, tags)]


def _lost_steps(part: Part) -> Iterator[Mistake]:
    """Before the first step, behave takes any line for a description."""
    if part.type in ("feature", "rule"):
        return
    for line in part.description:
        word, _, rest = line.partition(" ")
        lost = f"{line!r} is read as a description, and never runs."
        keyword = meant_by(word.rstrip(":,"), filter(str.isalpha, part.step_keywords))
        if keyword and is_step(rest.strip()):
            yield Mistake(f"{lost} Did you mean {keyword!r}?", certain=True)
        elif is_step(rest.strip()) or is_step(line):
            yield Mistake(f"{lost} If it is a step, begin it with a keyword.")


def _lost_scenarios(part: Part) -> Iterator[Mistake]:
    """Under a mistyped heading, a first scenario is all taken for the description."""
    if part.type not in ("feature", "rule"):
        return
    heading = ""
    for line in part.description:
        word, _, rest = line.partition(" ")
        if meant := meant_by(line.partition(":")[0] if ":" in line else word, part.headings):
            heading = f"{line!r} and its steps are read as a description, and never run."
            heading += f" Did you mean '{meant}:'?"
        elif word in part.step_keywords and is_step(rest.strip()):
            stray = f"{line!r} is in no scenario, and never runs."
            yield Mistake(heading or stray, certain=bool(heading))
            return


def _missing_rows(part: Part) -> Iterator[Mistake]:
    if part.type != "scenario_outline":
        return
    filled = [bool(rows or ROWS.keys() & tags) for tags, rows in part.examples]
    if not any(filled):
        yield Mistake(f"The outline {part.name!r} has no rows of examples, so it never runs.", True)
    elif not all(filled):
        yield Mistake(f"The outline {part.name!r} has a table of examples with no rows.")


def _lost_guards(part: Part) -> Iterator[Mistake]:
    for tag in part.tags:
        count = "".join(filter(str.isdecimal, tag)) or "N"
        guards = [*_guards(), f"machines.{count}"]
        # The planner reports an unknown capability, and `<column>` is filled in later.
        if tag in guards or tag.startswith("requires.") or "<" in tag:
            continue
        if meant := meant_by(tag.replace("-", "."), guards) or meant_by(tag, guards):
            certain = meant in OPT_INS or "." in meant
            text = f"The tag @{tag} means nothing to kubevet. Did you mean '@{meant}'?"
            yield Mistake(text, certain and is_typo(tag, meant))


def _guards() -> list[str]:
    requirements = (f"requires.{name}" for name in capabilities())
    return [*OPT_INS, *OTHER_GUARDS, *ACCELERATOR_TAGS, *ROWS, *requirements]


def _unknown_terms(terms: list[tuple[str, bool]], tags: Collection[str]) -> Iterator[str]:
    """Leaving out a tag that nothing has yet, such as @wip, is usual."""
    if any("<" in tag for tag in tags):  # an outline's rows make tags that are not listed here
        tags = {*tags, *(term for term, _ in terms for tag in tags if _may_become(tag, term))}
    for term, left_out in dict.fromkeys(terms):
        if any(fnmatchcase(tag, term) for tag in tags) or (left_out and term in _guards()):
            continue
        if not left_out or meant_by(term, tags):
            hint = nearest(f"@{term}", (f"@{tag}" for tag in tags))
            yield f"--tags names @{term}, which no scenario here has. {hint}"


def _may_become(tag: str, term: str) -> bool:
    return "<" in tag and term.startswith(tag.partition("<")[0])


def unknown_capabilities(names: Collection[str]) -> list[str]:
    known = capabilities()
    return [unknown_capability(name, known) for name in names if name not in known]
