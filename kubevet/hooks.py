"""behave's hooks. A suite's environment.py takes them all: `from kubevet.hooks import *`.

The scenario's end and the run's are tied to a cleanup and a reporter, so that a suite's own
`after_scenario` or `after_all` cannot displace them.
"""

from typing import Any

from behave.runner import Context

from kubevet import vocabulary, windows
from kubevet.run.behave_adapter.launch import guard_behave
from kubevet.run.behave_adapter.suite import Suite
from kubevet.run.run import break_off, run_of

__all__ = ["before_all", "before_scenario"]

# Not in a hook, after which behave would go on to print a summary.
windows.refuse("Running a suite")
guard_behave(break_off)
vocabulary.register_types()


def before_all(context: Context) -> None:
    run_of(Suite.of(context)).start()


def before_scenario(context: Context, scenario: Any) -> None:
    run_of(Suite.of(context)).begin(context, scenario)
