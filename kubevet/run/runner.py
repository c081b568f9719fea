"""behave's runner for `kubevet run`: from any folder, a line for each scenario, and `--jobs`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from behave import exception, parser
from behave.configuration import Configuration
from behave.reporter.summary import SummaryReporter
from behave.runner import Runner, the_step_registry
from behave.step_registry import AmbiguousStep
from behave.tag_expression.parser import TagExpressionError

from kubevet.errors import KubevetError
from kubevet.run.cases import Case
from kubevet.run.conductor import conductor_of, say
from kubevet.run.parallel import Crew
from kubevet.run.replay import replay
from kubevet.scenario.bundle import ROOT
from kubevet.settings import format_duration

_BAD_USAGE = (
    exception.ConfigError,
    exception.InvalidFileLocationError,
    exception.InvalidFilenameError,
    exception.FileNotFoundError,
    parser.ParserError,
    AmbiguousStep,
    TagExpressionError,
    OSError,
)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except _BAD_USAGE as error:
        raise KubevetError(str(error)) from None


def configure(arguments: Sequence[str]) -> Any:
    """behave's configuration: for the suite in this folder if there is one, else for ours."""
    config: Any = Configuration(list(arguments))
    own_suite = Path("features").is_dir() and Path("environment.py").is_file()
    if not own_suite:
        located = [
            path if Path(path.partition(":")[0]).exists() else str(ROOT / path)
            for path in config.paths
        ]
        config.paths = located or [str(ROOT / "features")]
    return config


def announce(case: Case) -> None:
    result = case.result
    took = "" if result.status == "skipped" else format_duration(result.seconds)
    status = result.status if result.status in ("passed", "skipped") else result.status.upper()
    say(f"{status:8}{took:>7}  {result.name}")


class SuiteRunner(Runner):
    config: Any
    features: list[Any]
    formatters: list[Any]

    def __init__(self, config: Any, jobs: int) -> None:
        super().__init__(config)
        self.jobs = jobs
        if not config.format:
            config.format = ["plain" if config.dry_run else "null"]
            # Ours replaces it. In a dry run it would count outlines as passed, and rules as failed.
            config.reporters = [r for r in config.reporters if not isinstance(r, SummaryReporter)]
            conductor_of(self).announce = announce

    def run_model(self, features: Any = None) -> bool:
        conductor = conductor_of(self)
        if self.config.dry_run:
            return bool(super().run_model(features))
        failed = super().run_model(features) if self.jobs == 1 else self._run_side_by_side()
        if conductor not in self.config.reporters:
            raise KubevetError("The suite's environment.py must call kubevet.hooks.before_all.")
        return bool(failed)

    def _run_side_by_side(self) -> bool:
        conductor = conductor_of(self)
        self.step_registry = the_step_registry
        self.run_hook("before_all")
        if conductor.session and not self.aborted:
            Crew(conductor, conductor.session, self.jobs).run()
        self.run_hook("after_all")
        self.context._do_remaining_cleanups()
        replay(self.features, conductor.cases, self.formatters, self.config.reporters)
        return bool(self.hook_failures)


def load_suite(arguments: Sequence[str]) -> tuple[list[Any], Any]:
    """The features, with their steps registered, and behave's configuration. Nothing is run."""

    class Loader(Runner):
        def run_model(self, features: Any = None) -> bool:
            return False

    with plain_errors():
        config = configure([*arguments, "--format=null"])
        loader = Loader(config)
        loader.run()
    return loader.features, config
