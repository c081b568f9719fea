"""Running scenarios in other processes, while behave's hooks and formatters are here."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from behave.matchers import NoMatch
from behave.model_type import Status
from behave.runner import the_step_registry

from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.suite import Suite


@contextmanager
def between_hooks(suite: Suite) -> Iterator[None]:
    """Call `before_all` and `after_all` around scenarios that run in other processes."""
    suite.runner.step_registry = the_step_registry
    suite.runner.run_hook("before_all")
    yield
    suite.runner.run_hook("after_all")
    suite.runner.context._do_remaining_cleanups()


def run_alone(suite: Suite, entry: Entry) -> bool:
    """Run one scenario silently, within its feature's hooks. Return whether anything failed."""
    # Merely skipping the others would cost each worker time in proportion to their number.
    item, feature = entry.scenario, entry.scenario.feature
    while item is not feature:
        held = "_scenarios" if item.parent.type == "scenario_outline" else "run_items"
        setattr(item.parent, held, [item])
        item = item.parent
    suite.runner.formatters = []
    with suppress(KeyboardInterrupt):
        feature.run(suite.runner)
    return bool(feature.status.has_failed())


class _Clock:
    """The time at which what is being replayed happened.

    Allure ignores behave's durations, and reads the time whenever it is told something.
    """

    def __init__(self) -> None:
        self.seconds = time.time()

    def lend_to_allure(self) -> None:
        if listener := sys.modules.get("allure_behave.listener"):
            vars(listener)["now"] = lambda: round(self.seconds * 1000)


def replay(suite: Suite, chosen: Sequence[Entry], ended: Sequence[Entry]) -> None:
    """Tell behave's formatters and reporters about scenarios that ran in other processes."""
    clock = _Clock()
    clock.lend_to_allure()

    def tell(method: str, *arguments: object) -> None:
        for formatter in suite.runner.formatters:
            getattr(formatter, method)(*arguments)

    def retell(entry: Entry, _: object) -> None:
        tell("scenario", entry.scenario)
        entry.give_result()
        steps = list(entry.scenario.all_steps)
        for step in steps:
            tell("step", step)
        for step in (each for each in steps if each.status != Status.skipped):
            tell("match", the_step_registry.find_match(step) or NoMatch())
            clock.seconds += step.duration
            tell("result", step)
        clock.seconds = entry.ended_at

    wanted = {id(entry.scenario) for entry in chosen}
    for feature in suite.runner.features:
        for scenario in feature.walk_scenarios():
            if id(scenario) not in wanted:
                scenario.skip()
        if entries := [entry for entry in ended if entry.scenario.feature is feature]:
            for entry in entries:  # Allure learns of a scenario by wrapping its `run`
                entry.scenario.run = partial(retell, entry)
            tell("uri", feature.filename)
            tell("feature", feature)
            for entry in entries:
                clock.seconds = entry.ended_at - entry.result.seconds
                entry.scenario.run(suite.runner)
            tell("eof")
        for reporter in suite.config.reporters:
            reporter.feature(feature)
    tell("close")
    for reporter in suite.config.reporters:
        reporter.end()
