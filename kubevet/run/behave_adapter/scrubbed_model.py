"""Keeping credentials out of what behave's formatters and reporters write.

Formatters keep behave's steps and scenarios, and read them whenever they like, so they cannot be
given copies. Instead, those objects answer with scrubbed values while a formatter or a reporter
is running, and with the real ones to steps, hooks and behave's runner.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from behave import model, runner_util
from behave.capture import Captured, ManyCaptured
from behave.matchers import Match
from behave.model_core import BasicStatement
from behave.step_registry import StepRegistry

from kubevet.scenario.scrubbing import scrubbed, scrubbed_table

_CALLBACKS = (
    *("uri", "feature", "rule", "rule_finished", "background", "scenario"),
    *("step", "match", "result", "eof", "close", "end"),
)
_ALLURES_CALLBACKS = ("start_scenario", "stop_scenario")
"""Allure calls these on its listener from `Scenario.run`, and not through its formatter."""
_reporting = ContextVar("reporting", default=False)


def scrub_output(runner: Any) -> None:
    """Call this once the runner has its formatters."""
    _prepare_model()
    for writer in (*runner.formatters, *runner.config.reporters):
        _mark(writer, _CALLBACKS)
        _mark(getattr(writer, "listener", None), _ALLURES_CALLBACKS)


def _mark(writer: object, callbacks: tuple[str, ...]) -> None:
    for name in callbacks:
        if callable(callback := getattr(writer, name, None)):
            setattr(writer, name, _called_as(callback, reporting=True))


def _called_as(function: Callable[..., Any], *, reporting: bool) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        before = _reporting.set(reporting)
        try:
            return function(*arguments, **named)
        finally:
            _reporting.reset(before)

    return call


def _scrub_attribute(owner: type, name: str, scrub: Callable[[Any], Any]) -> None:
    """The real value stays in the object's `__dict__`, so behave's copies of it have that too."""

    def read(self: object) -> Any:
        value = vars(self).get(name)
        return scrub(value) if _reporting.get() and value is not None else value

    def write(self: object, value: Any) -> None:
        vars(self)[name] = value

    setattr(owner, name, property(read, write))


@cache
def _prepare_model() -> None:
    _scrub_attribute(model.Step, "name", scrubbed)
    _scrub_attribute(model.Step, "text", _text)
    _scrub_attribute(model.Step, "table", _table)
    _scrub_attribute(model.Scenario, "_row", _row)
    _scrub_attribute(BasicStatement, "error_message", scrubbed)
    _scrub_attribute(BasicStatement, "exception", _exception)
    _scrub_attribute(BasicStatement, "_captured", _captured)
    _scrub_attribute(Match, "arguments", _arguments)
    StepRegistry.find_match = _noting_credentials(StepRegistry.find_match)
    runner_util.make_undefined_step_snippet = _called_as(
        runner_util.make_undefined_step_snippet, reporting=True
    )
    # A formatter may be the first to ask an outline for its scenarios, which then run.
    builder: Any = model.ScenarioOutlineBuilder
    builder.build_scenarios = _called_as(builder.build_scenarios, reporting=False)


def _text(text: Any) -> Any:
    if isinstance(text, model.Text):
        return model.Text(scrubbed(str(text)), text.content_type, text.line)
    return scrubbed(text)


def _table(table: Any) -> Any:
    headings, *rows = scrubbed_table([table.headings, *(row.cells for row in table.rows)])
    return model.Table(headings, rows, table.line)


def _row(row: Any) -> Any:
    headings, cells = scrubbed_table([row.headings, row.cells])
    return model.Row(headings, cells, row.line)


def _exception(error: BaseException) -> BaseException:
    """Reports show the name of its class, and tell a failure from an error by AssertionError."""
    if (message := scrubbed(str(error))) == str(error):
        return error
    base = AssertionError if isinstance(error, AssertionError) else Exception
    namesake = type(type(error).__name__, (base,), {"__module__": type(error).__module__})
    copy: BaseException = namesake(message)
    return copy


def _captured(captured: Any) -> Any:
    def part(each: Any) -> Any:
        stdout, stderr, log = map(scrubbed, (each.stdout, each.stderr, each.log))
        return Captured(stdout, stderr, log, each.name, each.failed)

    return ManyCaptured(list(map(part, captured.captures)))


class _BesideCredential(list[Any]):
    """These arguments come from a step whose text has a credential, which any of them may hold."""


def _arguments(arguments: list[Any]) -> list[Any]:
    return [] if isinstance(arguments, _BesideCredential) else arguments


def _noting_credentials(find_match: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def find(registry: Any, step: Any) -> Any:
        match = find_match(registry, step)
        if match and match.arguments and scrubbed(step.name) != step.name:
            match.arguments = _BesideCredential(match.arguments)
        return match

    return _called_as(find, reporting=False)
