"""All that touches behave's internals, as of behave 1.3.3. The rest of `run` goes through this."""

import glob
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from behave import exception, model, parser
from behave import runner as runner_module
from behave.configuration import Configuration
from behave.matchers import NoMatch
from behave.model_type import Status
from behave.reporter.summary import SummaryReporter
from behave.runner import Runner, the_step_registry
from behave.step_registry import AmbiguousStep
from behave.tag_expression.parser import TagExpressionError

from kubevet import interrupts
from kubevet.errors import KubevetError, SkipKind
from kubevet.report import record
from kubevet.run.phrases import nearest_step
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.scrubbing import scrubbed, scrubbed_table

_BAD_USAGE = (
    exception.ConfigError,
    exception.InvalidFileLocationError,
    exception.InvalidFilenameError,
    exception.FileNotFoundError,
    parser.ParserError,
    AmbiguousStep,
    TagExpressionError,
    KubevetError,
)
_load_steps = Runner.load_step_definitions
_parse_features, _make_formatters = runner_module.parse_features, runner_module.make_formatters
_STEP_TYPES = ("given", "when", "then")


@dataclass
class Part:
    """A feature, rule, background, scenario or outline, as it was written."""

    place: str
    type: str
    name: str
    tags: list[str]
    """Its own, and those of its examples."""
    description: list[str]
    """With an outline's first row filled in."""
    examples: list[tuple[list[str], int]]
    """For each table of an outline: the tags that bear on it, and how many rows it has."""
    chosen: bool
    step_keywords: list[str]
    headings: list[str]
    """The words that begin a scenario or a background, in its language."""


def is_step(text: str) -> bool:
    """Whether a step has those words, after any keyword."""
    steps = (model.Step("", 0, kind, kind, text) for kind in _STEP_TYPES)
    return any(map(the_step_registry.find_match, steps))


def _no_match(step: Any) -> str:
    phrases = {
        f"{(step.step_type if kind == 'step' else kind).title()} {each.pattern}"
        for kind, definitions in the_step_registry.steps.items()
        for each in definitions
    }
    meant = nearest_step(f"{step.step_type.title()} {step.name}", phrases)
    return f"No step matches: {step.keyword} {step.name}\nThe nearest is: {meant}"


def is_about_sub_step(error: Exception) -> bool:
    """Whether it is how `execute_steps` tells its caller of a failure."""
    return isinstance(error, AssertionError) and bool(re.match(r"\w+ SUB-STEP: ", str(error)))


class Entry:
    """One of behave's scenarios, with our record of it."""

    def __init__(self, scenario: Any, file: str) -> None:
        self.scenario = scenario
        self.result = _blank_record(scenario, file)

    @property
    def has_failed(self) -> bool:
        return bool(self.scenario.status.has_failed())

    @property
    def steps_so_far(self) -> list[record.Step]:
        """The last is under way."""
        untested = (n for n, s in enumerate(self.scenario.all_steps, 1) if s.status.is_untested())
        return self.result.steps[: next(untested, None)]

    @cached_property
    def _matches(self) -> list[tuple[Any, Any]]:
        return [(step, the_step_registry.find_match(step)) for step in self.scenario.all_steps]

    def values(self, *types: str) -> list[object]:
        """What the parameter types make of the words in its steps of those types, or of any."""
        matches = (m for step, m in self._matches if m and (step.step_type in types or not types))
        return [each.value for match in matches for each in match.arguments or []]

    def undefined(self) -> list[str]:
        return [_no_match(step) for step, match in self._matches if not match]

    @property
    def is_skipped(self) -> bool:
        return bool(self.scenario.should_skip)

    def skip(self, reason: str, kind: SkipKind | None = None) -> None:
        self.scenario.skip()
        self.scenario.skip_reason = reason  # given to skip(), it would also be logged as a warning
        self.result.skip_kind = kind

    def repeat_while(self, again: Callable[[], bool]) -> None:
        """Run it anew, hooks included, for as long as `again` says so after a run."""
        scenario, run_once = self.scenario, self.scenario.run

        def run(runner: Any) -> bool:
            failed = run_once(runner)
            while again():
                row = scenario._row
                scenario.reset()
                scenario._row = row
                failed = run_once(runner)
            return bool(failed)

        scenario.run = run

    def take_result(self) -> None:
        """Copy what behave knows into the record."""
        scenario, result = self.scenario, self.result
        messages = [scenario.error_message]
        for step, recorded in zip(scenario.all_steps, result.steps, strict=True):
            recorded.status, recorded.seconds = _status(step.status, "skipped"), step.duration
            undefined = step.status.name == "undefined"
            messages.append(_no_match(step) if undefined else step.error_message)
        result.status = _status(scenario.status, "interrupted" if interrupts.received else "error")
        if result.status == "passed" and not result.steps:
            result.status, messages = "error", ["The scenario has no steps."]
        if result.status == "skipped":
            messages = [scenario.skip_reason or "a hook of the suite's own skipped it"]
        else:
            result.skip_kind = None
        if result.status != "passed":
            result.message = scrubbed("\n".join(filter(None, messages))) or "It did not run."

    def give_result(self) -> None:
        """Copy the record into behave's objects."""
        result = self.result
        for step, recorded in zip(self.scenario.all_steps, result.steps, strict=True):
            step.status = Status.__members__.get(recorded.status, Status.error)
            step.duration = recorded.seconds
            if step.status.has_failed():
                step.error_message, step.exception = result.message, AssertionError(result.message)
        self.scenario.set_status(Status.__members__.get(result.status, Status.error))


class Suite:
    """behave's runner, with the features and steps that it has loaded."""

    def __init__(self, runner: Any) -> None:
        self._runner, self._config = runner, runner.config
        self.run: Any = None
        """Where our hooks keep their state between calls."""
        self._passed_over: list[Entry] = []

    @classmethod
    def of(cls, context: Any) -> "Suite":
        """One for each runner, whether `behave` or `kubevet run` made it."""
        return _suite_of(context._runner)

    @property
    def defines(self) -> Mapping[str, str]:
        return dict(self._config.userdata)

    @property
    def folder(self) -> Path:
        return Path(self._config.base_dir)

    @property
    def mentioned_tags(self) -> set[str]:
        return set(re.findall(r"[\w.-]+", str(self._config.tag_expression)))

    @property
    def tag_terms(self) -> list[tuple[str, bool]]:
        """Each tag or pattern in the tag expression, with whether it is to be left out."""
        given = self._config.tags or ""
        text = given if isinstance(given, str) else " ".join(given)
        terms = re.findall(r"(\bnot\b[\s(]*|[~-])?@?([^\s(),]+)", text)
        return [(tag, bool(no)) for no, tag in terms if tag not in ("and", "or", "not")]

    def parts(self) -> Iterator[Part]:
        for feature in self._runner.features:
            yield from self._parts(feature, feature, feature.should_run(self._config))

    def _parts(self, item: Any, feature: Any, holder_chosen: bool) -> Iterator[Part]:
        tags, words = list(map(str, getattr(item, "tags", []))), feature.parser.keywords
        description, tables = list(item.description), getattr(item, "examples", [])
        for row in [row for each in tables for row in each.table or []][:1]:
            for name, value in row.items():
                description = [line.replace(f"<{name}>", value) for line in description]
        yield Part(
            place=f"{item.filename}:{item.line}",
            type=item.type,
            name=item.name,
            tags=[*tags, *(str(tag) for each in tables for tag in each.tags)],
            description=description,
            examples=[
                ([*each.tags, *(tags if each is tables[0] else [])], len(list(each.table or [])))
                for each in tables
            ],
            chosen=holder_chosen if item.type == "background" else self._chooses(item),
            step_keywords=[w.strip() for kind in (*_STEP_TYPES, "and", "but") for w in words[kind]],
            headings=[*words["scenario"], *words["scenario_outline"], *words["background"]],
        )
        if item.type in ("feature", "rule"):
            for inner in filter(lambda each: each is not None, [item.background, *item.run_items]):
                yield from self._parts(inner, feature, item.should_run(self._config))

    def _chooses(self, item: Any) -> bool:
        """For an outline with no rows, whether one of them would be chosen."""
        config = self._config
        if item.type in ("feature", "rule"):
            return bool(item.should_run(config))
        if item.type == "scenario" or item.scenarios:
            return any(each.should_run(config) for each in getattr(item, "scenarios", [item]))
        by_line = any(each.should_skip for each in item.feature.walk_scenarios())
        tags = {*item.effective_tags, *(tag for each in item.examples for tag in each.tags)}
        named = not config.name or config.name_re.search(item.name)
        return bool(named and not by_line and config.tag_expression.check(tags))

    @property
    def selection(self) -> list[str]:
        config = self._config
        paths = (str(path).removeprefix(f"{ROOT}/") for path in config.paths)
        return [str(config.tag_expression), *(config.name or []), *paths]

    @property
    def selects_by_name(self) -> bool:
        return bool(self._config.name)

    @property
    def stops_at_first_failure(self) -> bool:
        return bool(self._config.stop)

    @property
    def aborted(self) -> bool:
        return bool(self._runner.aborted)

    @property
    def hook_failed(self) -> bool:
        return bool(self._runner.hook_failures)

    def abort(self) -> None:
        self._runner.aborted = True

    def add_reporter(self, reporter: object) -> None:
        self._config.reporters.append(reporter)

    def has_reporter(self, reporter: object) -> bool:
        return reporter in self._config.reporters

    def run_nothing(self, only_reporter: object) -> None:
        self._runner.features.clear()
        self._config.reporters[:] = [only_reporter]

    def wrap_steps(self, wrap: Callable[[Any], Any]) -> None:
        for definition in (each for kind in the_step_registry.steps.values() for each in kind):
            definition.func = wrap(definition.func)

    def _examples(self, tag: str) -> Iterator[tuple[Any, Any]]:
        """Tables under that tag, with their outlines. On an outline, it means the first table."""
        for outline in (o for f in self._runner.features for o in f.iter_scenario_outlines()):
            for index, examples in enumerate(outline.examples):
                if examples.table is not None and (
                    tag in examples.tags or (tag in outline.tags and index == 0)
                ):
                    yield outline, examples.table

    def has_examples(self, tag: str) -> bool:
        return any(self._examples(tag))

    def replace_rows(self, tag: str, rows: Sequence[Sequence[str]]) -> None:
        """The new rows stand at the line of the first old one, and are chosen by that line."""
        for outline, table in list(self._examples(tag)):
            by_line = any(each.should_skip for each in outline.feature.walk_scenarios())
            passed_over = {each.line: each.should_skip for each in outline.scenarios}
            if len({passed_over[row.line] for row in table.rows}) > 1:
                continue  # single rows were chosen
            line, table.rows = table.rows[0].line if table.rows else table.line, []
            for row in rows:
                table.add_row(list(row), line)
            table.modified = True
            for scenario in outline.scenarios:
                scenario.should_skip = passed_over.get(scenario.line, by_line)

    def selected(self) -> Iterator[tuple[record.Feature, list[Entry]]]:
        """The features of which the tags, names and paths choose any scenario."""
        self._passed_over = []
        for feature in self._runner.features:
            path, base = Path(feature.filename).resolve(), self.folder.resolve()
            file = (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
            entries: dict[str, Entry] = {}
            for scenario in feature.walk_scenarios():
                result = (entry := Entry(scenario, file)).result
                if result.name in entries:
                    by_line = f"{result.name} (line {result.line})"
                    result.name = by_line if scenario.name in entries else scenario.name
                entries[result.name] = entry
            chosen = [e for e in entries.values() if e.scenario.should_run(self._config)]
            self._passed_over += [e for e in entries.values() if e not in chosen]
            if chosen:
                recorded = record.Feature(
                    name=feature.name,
                    file=file,
                    line=feature.line,
                    description="\n".join(feature.description),
                    tags=list(map(str, feature.tags)),
                    scenarios=[entry.result for entry in chosen],
                )
                yield recorded, chosen

    @cached_property
    def _unloaded(self) -> list[Any]:
        """The suite's features that the given paths leave out."""
        loaded = {Path(each.filename).resolve() for each in self._runner.features}
        features = []
        for path in sorted((self.folder / "features").resolve().rglob("*.feature")):
            if path not in loaded:
                # A slip in one of those does not stop this run.
                with suppress(parser.ParserError, OSError, ValueError):
                    features.append(parser.parse_file(str(path), self._config.lang))
        return [each for each in features if each is not None]

    def unselected(self) -> list[Entry]:
        unloaded = (Entry(s, f.filename) for f in self._unloaded for s in f.walk_scenarios())
        return [*self._passed_over, *unloaded]

    def has_scenario(self, name: str) -> bool:
        """Selected or not. Rows that a cluster supplies are known only in loaded features."""
        for outline in (o for f in self._unloaded for o in f.iter_scenario_outlines()):
            tags = [*outline.tags, *(tag for each in outline.examples for tag in each.tags)]
            pattern = re.sub(r"<[^>]*>", "*", glob.escape(outline.name))
            if any(tag.startswith("each.") for tag in tags) and fnmatchcase(name, pattern):
                return True
        features = [*self._runner.features, *self._unloaded]
        scenarios = (each for feature in features for each in feature.walk_scenarios())
        return any(name in (each.name, each.name.partition(" -- @")[0]) for each in scenarios)

    def run_in_turn(self) -> bool:
        """As plain `behave` does it. Returns whether anything failed."""
        return bool(Runner.run_model(self._runner))

    @contextmanager
    def between_hooks(self) -> Iterator[None]:
        """`before_all` and `after_all`, around scenarios that run in other processes."""
        self._runner.step_registry = the_step_registry
        self._runner.run_hook("before_all")
        yield
        self._runner.run_hook("after_all")
        self._runner.context._do_remaining_cleanups()

    def run_alone(self, entry: Entry) -> bool:
        """One scenario, silently, within its feature's hooks. Returns whether anything failed."""
        feature = entry.scenario.feature
        for other in feature.walk_scenarios():
            other.should_skip = other is not entry.scenario
        self._runner.formatters = []
        with suppress(KeyboardInterrupt):
            feature.run(self._runner)
        return bool(feature.status.has_failed())

    def replay(self, chosen: Sequence[Entry], ended: Sequence[Entry]) -> None:
        """Tell behave's formatters and reporters about scenarios that ran in other processes."""

        def tell(method: str, *arguments: object) -> None:
            for formatter in self._runner.formatters:
                getattr(formatter, method)(*arguments)

        def retell(entry: Entry, _: object) -> None:
            tell("scenario", entry.scenario)
            entry.give_result()
            steps = list(entry.scenario.all_steps)
            for step in steps:
                tell("step", step)
            for step in (each for each in steps if each.status != Status.skipped):
                tell("match", the_step_registry.find_match(step) or NoMatch())
                tell("result", step)

        for feature in self._runner.features:
            for scenario in feature.walk_scenarios():
                if not any(entry.scenario is scenario for entry in chosen):
                    scenario.skip()
            if entries := [entry for entry in ended if entry.scenario.feature is feature]:
                for entry in entries:  # Allure learns of a scenario by wrapping its `run`
                    entry.scenario.run = partial(retell, entry)
                tell("uri", feature.filename)
                tell("feature", feature)
                for entry in entries:
                    entry.scenario.run(self._runner)
                tell("eof")
            for reporter in self._config.reporters:
                reporter.feature(feature)
        tell("close")
        for reporter in self._config.reporters:
            reporter.end()


def _suite_of(runner: Any) -> Suite:
    suite: Suite = vars(runner).setdefault("kubevet", Suite(runner))
    return suite


def _blank_record(scenario: Any, file: str) -> record.Scenario:
    holder = (
        scenario.parent.parent if scenario.parent.type == "scenario_outline" else scenario.parent
    )
    return record.Scenario(
        name=scenario.name.partition(" -- @")[0],
        file=file,
        line=scenario.line,
        rule=holder.name if holder.type == "rule" else "",
        rule_description="\n".join(holder.description) if holder.type == "rule" else "",
        description="\n".join(scenario.description),
        tags=sorted(map(str, scenario.effective_tags)),
        steps=[
            record.Step(
                keyword=step.keyword,
                type=step.step_type,
                text=scrubbed(step.name),
                line=step.line,
                table=scrubbed_table([step.table.headings, *(row.cells for row in step.table)])
                if step.table
                else [],
                doc=scrubbed(str(step.text or "")),
            )
            for step in scenario.all_steps
        ],
    )


def _status(status: Any, if_untested: record.Status) -> record.Status:
    known: dict[str, record.Status] = {
        "passed": "passed",
        "failed": "failed",
        "skipped": "skipped",
        "untested": if_untested,
    }
    return known.get(status.name, "error")


def cause_of(error: BaseException) -> str:
    """In one message, with the place in the suite's own code if it came from there."""
    if isinstance(error, _BAD_USAGE):
        return str(error)
    not_theirs = ("<", sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(not_theirs)]
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    if isinstance(error, OSError) and not theirs:
        return str(error)
    frame = (theirs or frames)[-1]
    return f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}"


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise KubevetError(cause_of(error)) from None


BreakOff = Callable[[Suite, BaseException], None]


@contextmanager
def _guarded(runner: Any, break_off: BreakOff) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not runner.config.dry_run:
            break_off(_suite_of(runner), error)
        raise


def guard_behave(break_off: BreakOff) -> None:
    """Have the `behave` command call `break_off` for whatever would end it without our reporter.

    It has no hook for that. This is called as it loads environment.py, just before the steps.
    """

    def load_steps(runner: Any, *arguments: Any) -> None:
        if isinstance(runner, _Runner):
            _load_steps(runner, *arguments)
            return
        guarded = _guarded(runner, break_off)
        runner.feature_locations = guarded(runner.feature_locations)
        runner.run_model = guarded(runner.run_model)
        runner_module.parse_features = guarded(_parse_features)
        runner_module.make_formatters = guarded(_make_formatters)
        guarded(_load_steps)(runner, *arguments)

    Runner.load_step_definitions = load_steps
    the_step_registry.add_step_definition = _add_step


def _add_step(keyword: str, text: str, function: Any) -> None:
    """A team's step replaces one of ours that has its words, which a later release may bring."""
    if not _is_shipped(function):
        for kind in (keyword.lower(), *(_STEP_TYPES if keyword.lower() == "step" else ())):
            known = the_step_registry.steps[kind]
            known[:] = [
                each for each in known if not (_is_shipped(each.func) and each.matches(text))
            ]
    type(the_step_registry).add_step_definition(the_step_registry, keyword, text, function)


def _is_shipped(function: Any) -> bool:
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    return _is_in_our_steps(file)


@cache
def _is_in_our_steps(file: str) -> bool:
    return Path(file).resolve().parent == ROOT / "steps"


def _configure(arguments: Sequence[str]) -> Any:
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


class _Runner(Runner):
    """Loads as behave does, and leaves the running to `drive`."""

    def __init__(self, config: Any, drive: Callable[[Suite], bool]) -> None:
        super().__init__(config)
        self._drive = drive

    def run_model(self, features: Any = None) -> bool:
        return self._drive(_suite_of(self))


def run_suite(
    arguments: Sequence[str],
    drive: Callable[[Suite, bool], bool],
    dry_run: Callable[[Suite], bool],
    break_off: BreakOff,
) -> int:
    """`drive` is told whether the terminal is ours, as no formatter of behave's was asked for."""
    from behave.__main__ import run_behave

    with _plain_errors():
        config = _configure(arguments)
        if _only_informs(config):
            return int(run_behave(config))
        if ours := not config.format:
            config.format = ["plain" if config.dry_run else "null"]
            # In a dry run, behave's summary would count outlines as passed, and rules as failed.
            config.reporters = [r for r in config.reporters if not isinstance(r, SummaryReporter)]
        how = dry_run if config.dry_run else lambda suite: drive(suite, ours)
        with _guarded(runner := _Runner(config, how), break_off):
            return int(bool(runner.run()))


def defines_for_many(arguments: Sequence[str]) -> Mapping[str, str] | None:
    """The `-D` pairs, for a run on several clusters. None if the arguments ask for no run."""
    with _plain_errors():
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
    """The features, with their steps registered. Nothing is run."""
    with _plain_errors():
        runner = _Runner(_configure([*arguments, "--format=null"]), lambda _: False)
        runner.run()
    return _suite_of(runner)
