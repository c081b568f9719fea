"""behave's registry of steps."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from behave import model
from behave.runner import the_step_registry

from kubevet.planning.demand import UNDECLARED, Declaration, Need, declaration_of
from kubevet.planning.props import Prop
from kubevet.run.phrases import nearest_step, readable
from kubevet.scenario.bundle import ROOT

STEP_TYPES = ("given", "when", "then")


def is_step(text: str) -> bool:
    """Say whether a step definition matches the text, with any keyword."""
    steps = (model.Step("", 0, kind, kind, text) for kind in STEP_TYPES)
    return any(map(the_step_registry.find_match, steps))


def no_match(step: Any) -> str:
    phrases = {
        f"{(step.step_type if kind == 'step' else kind).title()} {each.pattern}"
        for kind, definitions in the_step_registry.steps.items()
        for each in definitions
    }
    meant = nearest_step(f"{step.step_type.title()} {step.name}", phrases)
    return f"No step matches: {step.keyword} {step.name}\nThe nearest is: {meant}"


def declared(function: Any) -> Declaration:
    """One of kubevet's steps with no declaration needs nothing."""
    return declaration_of(function) or Declaration(Need() if _is_shipped(function) else UNDECLARED)


def phrases_giving(prop: Prop) -> list[str]:
    return [
        f"{'Given' if kind == 'step' else kind.title()} {readable(each.pattern)}"
        for kind, definitions in the_step_registry.steps.items()
        for each in definitions
        if prop in declared(each.func).always.gives
    ]


def wrap_steps(wrap: Callable[[Any], Any]) -> None:
    for definition in (each for kind in the_step_registry.steps.values() for each in kind):
        definition.func = wrap(definition.func)


def add_step(keyword: str, text: str, function: Any) -> None:
    """A team's step replaces one of ours that has its words, which a later release may bring."""
    if not _is_shipped(function):
        for kind in (keyword.lower(), *(STEP_TYPES if keyword.lower() == "step" else ())):
            known = the_step_registry.steps[kind]
            known[:] = [
                each for each in known if not (_is_shipped(each.func) and each.matches(text))
            ]
    elif any(
        _is_same(each.func, function)
        for each in the_step_registry.steps[keyword.lower()]
        if each.pattern == text
    ):
        return  # After a change of folder, behave would take this repeat for an ambiguous step.
    type(the_step_registry).add_step_definition(the_step_registry, keyword, text, function)


def _is_same(one: Any, other: Any) -> bool:
    return bool(inspect.unwrap(one).__code__ == inspect.unwrap(other).__code__)


def _is_shipped(function: Any) -> bool:
    file = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", "")
    return _is_in_our_steps(file)


@cache
def _is_in_our_steps(file: str) -> bool:
    return Path(file).resolve().parent == ROOT / "steps"
