"""Slips that behave accepts in silence, and which drop a step, a scenario or a guard.

One that is certain stops the run. One that could be a team's own tag or text is a warning.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase

from kubevet.errors import KubevetError, nearest
from kubevet.planning.plan import (
    CAPABILITIES,
    ONE_LATER,
    REUSE,
    ROWS,
    TAG_CAPABILITIES,
    required,
    unknown_tag,
)
from kubevet.run.behave_adapter.parts import Part
from kubevet.run.behave_adapter.steps import is_step
from kubevet.run.behave_adapter.suite import Suite

OPT_INS = ("disruptive", "expensive")
OTHER_GUARDS = ("alone", "read-only", ONE_LATER, *REUSE)
# These begin ordinary sentences, and are a letter away from a keyword.
_PROSE = {"the", "they", "them", "than", "ten", "give", "gives", "an", "any", "end", "add", "put"}


@dataclass(frozen=True)
class Slip:
    text: str
    certain: bool = False


def check_suite(suite: Suite) -> list[str]:
    """Refuse the certain slips in what is selected, and return warnings for the others."""
    parts = list(suite.parts())
    slips = [
        Slip(f"{part.place}: {slip.text}", slip.certain)
        for part in parts
        if part.chosen
        for find in (_lost_steps, _lost_scenarios, _missing_rows, _lost_guards)
        for slip in find(part)
    ]
    if certain := [slip.text for slip in slips if slip.certain]:
        raise KubevetError("\n".join(certain))
    tags = {tag for part in parts for tag in part.tags}
    return [*(slip.text for slip in slips), *_unknown_terms(suite.tag_terms, tags)]


def _close(word: str, known: Iterable[str], cutoff: float) -> str:
    by_lower = {each.lower(): each for each in known}
    found = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else ""


def _mistypings(word: str) -> set[str]:
    """With a letter dropped, doubled or swapped. Changing one may make another real word."""
    cuts = [(word[:index], word[index:]) for index in range(len(word))]
    return {head + slip for head, s in cuts for slip in (s, s[1:], s[0] + s, s[1::-1] + s[2:])}


def _lost_steps(part: Part) -> Iterator[Slip]:
    """Before the first step, behave takes any line for a description."""
    for line in part.description if part.type not in ("feature", "rule") else []:
        word, _, rest = line.partition(" ")
        typed, step = word.lower().rstrip(":,"), is_step(rest.strip())
        mistyped = (each for each in part.step_keywords if typed in _mistypings(each.lower()))
        keyword = next(mistyped, "") or _close(typed, part.step_keywords, 0.6 if step else 0.75)
        lost = f"{line!r} is read as a description, and never runs."
        if keyword.isalpha() and (step or typed not in _PROSE):
            yield Slip(f"{lost} Did you mean {keyword!r}?", certain=step and typed not in _PROSE)
        elif step or is_step(line):
            yield Slip(f"{lost} If it is a step, begin it with a keyword.")


def _lost_scenarios(part: Part) -> Iterator[Slip]:
    """Under a mistyped heading, a first scenario is all taken for the description."""
    heading = ""
    for line in part.description if part.type in ("feature", "rule") else []:
        word, _, rest = line.partition(" ")
        if meant := _close(line.partition(":")[0] if ":" in line else word, part.headings, 0.8):
            heading = f"{line!r} and its steps are read as a description, and never run."
            heading += f" Did you mean '{meant}:'?"
        elif word in part.step_keywords and is_step(rest.strip()):
            stray = f"{line!r} is in no scenario, and never runs."
            yield Slip(heading or stray, certain=bool(heading))
            return


def _missing_rows(part: Part) -> Iterator[Slip]:
    if part.type != "scenario_outline":
        return
    filled = [bool(rows or ROWS.keys() & tags) for tags, rows in part.examples]
    if not any(filled):
        yield Slip(f"The outline {part.name!r} has no rows of examples, so it never runs.", True)
    elif not all(filled):
        yield Slip(f"The outline {part.name!r} has a table of examples with no rows.")


def _lost_guards(part: Part) -> Iterator[Slip]:
    for tag in part.tags:
        count = "".join(filter(str.isdecimal, tag)) or "N"
        guards = [*_guards(), f"machines.{count}"]
        # An unknown capability is the plan's to name, and `<column>` is filled in later.
        if tag in guards or tag.startswith("requires.") or "<" in tag:
            continue
        meant = _close(tag, guards, 0.8)
        if not meant or (meant in tag and len(tag) > len(meant) + 1):  # such as @non-disruptive
            continue
        (prefix, dot, name), (our_prefix, _, our_name) = tag.partition("."), meant.partition(".")
        if our_name and dot and not _close(name, [our_name], 0.75):
            continue
        certain = (
            tag.lower() in _mistypings(meant)
            if meant in OPT_INS
            else bool(dot and name == our_name and _close(prefix, [our_prefix], 0.75))
        )
        yield Slip(f"The tag @{tag} means nothing to kubevet. Did you mean '@{meant}'?", certain)


def _guards() -> list[str]:
    requirements = (f"requires.{name}" for name in CAPABILITIES)
    return [*OPT_INS, *OTHER_GUARDS, *TAG_CAPABILITIES, *ROWS, *requirements]


def _unknown_terms(terms: list[tuple[str, bool]], tags: Collection[str]) -> Iterator[str]:
    """Leaving out a tag that nothing has yet, such as @wip, is usual."""
    if any("<" in tag for tag in tags):  # an outline's rows make tags that are not listed here
        tags = {*tags, *(term for term, _ in terms for tag in tags if _may_become(tag, term))}
    for term, left_out in dict.fromkeys(terms):
        if any(fnmatchcase(tag, term) for tag in tags) or (left_out and term in _guards()):
            continue
        if not left_out or _close(term, tags, 0.8):
            hint = nearest(f"@{term}", (f"@{tag}" for tag in tags))
            yield f"--tags names @{term}, which no scenario here has. {hint}"


def _may_become(tag: str, term: str) -> bool:
    return "<" in tag and term.startswith(tag.partition("<")[0])


def unknown_capabilities(tags: Collection[str]) -> list[str]:
    return [unknown_tag(name) for name in required(tags) if name not in CAPABILITIES]
