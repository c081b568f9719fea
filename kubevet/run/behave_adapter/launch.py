"""Starting behave, and staying in charge of how it ends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

from behave import parser
from behave import runner as runner_module
from behave.configuration import Configuration
from behave.reporter.summary import SummaryReporter
from behave.runner import Runner, the_step_registry

from kubevet.errors import BadUsage, KubevetError
from kubevet.run.behave_adapter.errors import plain_errors
from kubevet.run.behave_adapter.feature_files import parse_file
from kubevet.run.behave_adapter.scrubbed_model import scrub_output
from kubevet.run.behave_adapter.steps import add_step
from kubevet.run.behave_adapter.suite import Suite, suite_of
from kubevet.scenario.bundle import ROOT

_load_steps = Runner.load_step_definitions
_parse_features, _make_formatters = runner_module.parse_features, runner_module.make_formatters


BreakOff = Callable[[Suite, BaseException], None]


@contextmanager
def _guarded(runner: Any, break_off: BreakOff) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not runner.config.dry_run:
            break_off(suite_of(runner), error)
        raise


def guard_behave(break_off: BreakOff) -> None:
    """Have the `behave` command call `break_off` for whatever would end it without our reporter.

    It has no hook for that. This is called as it loads environment.py, just before the steps.
    """

    def load_steps(runner: Any, *arguments: Any) -> None:
        if isinstance(runner, _Runner):
            _load_steps(runner, *arguments)
            return
        guarded, run_model = _guarded(runner, break_off), runner.run_model

        def run_scrubbed() -> Any:
            scrub_output(runner)
            return run_model()

        runner.feature_locations = guarded(runner.feature_locations)
        runner.run_model = guarded(run_scrubbed)
        runner_module.parse_features = guarded(_parse_features)
        runner_module.make_formatters = guarded(_make_formatters)
        guarded(_load_steps)(runner, *arguments)

    Runner.load_step_definitions = load_steps
    the_step_registry.add_step_definition = add_step
    parser.parse_file = parse_file


def _configure(arguments: Sequence[str]) -> Any:
    """Configure behave for the suite in this folder if there is one, or else for kubevet's."""
    try:
        with redirect_stderr(complaint := StringIO()), plain_errors():
            config: Any = Configuration(list(arguments))
    except KubevetError as error:
        raise BadUsage(str(error)) from None
    except SystemExit as leaving:
        if not leaving.code:
            raise
        cause = complaint.getvalue().partition("error: ")[2].strip() or str(leaving.code)
        raise BadUsage(cause) from None
    own_suite = Path("features").is_dir() and Path("environment.py").is_file()
    if not own_suite:
        located = [
            path if Path(path.partition(":")[0]).exists() else str(ROOT / path)
            for path in config.paths
        ]
        config.paths = located or [str(ROOT / "features")]
    return config


class _Runner(Runner):
    """This runner loads a suite as behave does, and leaves running it to `drive`."""

    def __init__(self, config: Any, drive: Callable[[Suite], bool]) -> None:
        super().__init__(config)
        self._drive = drive

    def run_model(self, features: Any = None) -> bool:
        scrub_output(self)
        return self._drive(suite_of(self))


def run_suite(
    arguments: Sequence[str],
    drive: Callable[[Suite, bool], bool],
    dry_run: Callable[[Suite], bool],
    break_off: BreakOff,
) -> int:
    """`drive` is told whether the terminal is ours, as no formatter of behave's was asked for."""
    from behave.__main__ import run_behave

    with plain_errors():
        config = _configure(arguments)
        if _only_informs(config):
            return int(run_behave(config))
        if ours := not config.format:
            config.format = ["plain" if config.dry_run else "null"]
            # In a dry run, behave's summary would count outlines as passed, and rules as failed.
            config.reporters = [r for r in config.reporters if not isinstance(r, SummaryReporter)]
        how = dry_run if config.dry_run else lambda suite: drive(suite, ours)
        runner = _Runner(config, how)
        with _guarded(runner, break_off):
            return int(bool(runner.run()))


def defines_for_many(arguments: Sequence[str]) -> Mapping[str, str] | None:
    """Return the `-D` pairs of a run on several clusters, or None if no run is asked for."""
    with plain_errors():
        config = _configure(arguments)
    if config.dry_run or _only_informs(config):
        return None
    if config.outfiles or config.junit:
        raise KubevetError(
            "Several clusters would overwrite each other's --outfile or --junit. "
            "Each gets a junit.xml and a cucumber.json in its reports folder."
        )
    return dict(config.userdata)


def _only_informs(config: Any) -> bool:
    asked = (config.version, config.tags_help, config.lang_list, config.lang_help)
    return any(asked) or "help" in (config.format or [])


def load_suite(arguments: Sequence[str]) -> Suite:
    """Load the features and register their steps. Nothing is run."""
    with plain_errors():
        runner = _Runner(_configure([*arguments, "--format=null"]), lambda _: False)
        runner.run()
    return suite_of(runner)
