"""The features that behave has loaded, and which of them are chosen."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from behave import parser
from behave.exception import ConfigError
from behave.runner import Runner

from kubevet.errors import KubevetError
from kubevet.report import record
from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.feature_files import parse_file
from kubevet.run.behave_adapter.parts import Part, parts_of
from kubevet.run.behave_adapter.tags import terms_of
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.scrubbing import scrubbed_table

_BEFORE_STEPS = ("before_scenario", "before_tag", "before_step")


class Suite:
    """behave's runner, with the features and steps that it has loaded."""

    def __init__(self, runner: Any) -> None:
        self.runner, self.config = runner, runner.config
        self.run: Any = None
        """Where our hooks keep their state between calls."""
        self._passed_over: list[tuple[str, Entry]] = []
        self._with_shipped = False

    @classmethod
    def of(cls, context: Any) -> "Suite":
        """Return the runner's one Suite, whether `behave` or `kubevet run` made that runner."""
        return suite_of(context._runner)

    @property
    def defines(self) -> Mapping[str, str]:
        return dict(self.config.userdata)

    @property
    def folder(self) -> Path:
        return Path(self.config.base_dir)

    @property
    def mentioned_tags(self) -> set[str]:
        return set(re.findall(r"[\w.-]+", str(self.config.tag_expression)))

    @property
    def tag_terms(self) -> list[tuple[str, bool]]:
        given = self.config.tags or ""
        return terms_of(given if isinstance(given, str) else " ".join(given))

    @property
    def has_own_before_hooks(self) -> bool:
        """Such a hook may set up what a scenario's steps need."""
        hooks = (hook for name, hook in self.runner.hooks.items() if name in _BEFORE_STEPS)
        return any(getattr(hook, "__module__", "") != "kubevet.hooks" for hook in hooks)

    def parts(self) -> Iterator[Part]:
        for feature in self.runner.features:
            yield from parts_of(self.config, feature, feature, feature.should_run(self.config))

    @property
    def selection(self) -> list[str]:
        config = self.config
        paths = (str(path).removeprefix(f"{ROOT}/") for path in config.paths)
        return [str(config.tag_expression), *(config.name or []), *paths]

    @property
    def selects_by_name(self) -> bool:
        return bool(self.config.name)

    @property
    def stops_at_first_failure(self) -> bool:
        return bool(self.config.stop)

    @property
    def aborted(self) -> bool:
        return bool(self.runner.aborted)

    @property
    def hook_failed(self) -> bool:
        return bool(self.runner.hook_failures)

    def abort(self) -> None:
        self.runner.aborted = True

    def add_reporter(self, reporter: object) -> None:
        self.config.reporters.append(reporter)

    def has_reporter(self, reporter: object) -> bool:
        return reporter in self.config.reporters

    def run_nothing(self, only_reporter: object) -> None:
        self.runner.features.clear()
        self.config.reporters[:] = [only_reporter]

    def _examples(self, tag: str) -> Iterator[tuple[Any, Any]]:
        """Yield each outline and table with that tag. An outline's tag means its first table."""
        features = [*self.runner.features, *self._unloaded]
        for outline in (o for f in features for o in f.iter_scenario_outlines()):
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

    def add_shipped(self) -> None:
        """Take kubevet's features into a team's suite. Paths that choose a part leave them out."""
        folder = self.folder.resolve()
        if folder == ROOT:
            return
        self._with_shipped = True
        files = [path.relative_to(ROOT) for path in _feature_files(ROOT)]
        if both := [str(file) for file in files if (folder / file).exists()]:
            raise KubevetError(
                f"with_shipped: the suite has a {both[0]}, and so does kubevet. Rename yours."
            )
        if {folder, folder / "features"} & {Path(path).resolve() for path in self.config.paths}:
            wanted = (str(ROOT / file) for file in files)
            self.runner.features += [parse_file(f) for f in wanted if not self.config.exclude(f)]

    def _entries(self, feature: Any) -> list[Entry]:
        path, own = Path(feature.filename).resolve(), self.folder.resolve()
        shipped = own == ROOT or (self._with_shipped and path.is_relative_to(ROOT / "features"))
        suite, base = (record.SHIPPED, ROOT) if shipped else (own.name, own)
        file = (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
        entries = [Entry(scenario, suite, file) for scenario in feature.walk_scenarios()]
        # A name must not pass to another scenario when one is added, moved or deleted.
        for mark in (_row_or_rule, lambda entry: f"line {entry.result.line}"):
            uses = Counter(each.result.name for each in entries)
            for each in (each for each in entries if uses[each.result.name] > 1):
                each.result.name += f" -- {text}" if (text := mark(each)) else ""
        return entries

    def selected(self) -> Iterator[tuple[record.Feature, list[Entry]]]:
        """The features of which the tags, names and paths choose any scenario."""
        self._passed_over = []
        for feature in self.runner.features:
            chosen: list[Entry] = []
            for entry in self._entries(feature):
                if entry.scenario.should_run(self.config):
                    chosen.append(entry)
                else:
                    self._passed_over.append((feature.name, entry))
            if chosen:
                recorded = record.Feature(
                    name=feature.name,
                    file=chosen[0].result.file,
                    line=feature.line,
                    description="\n".join(feature.description),
                    tags=list(map(str, feature.tags)),
                    scenarios=[entry.result for entry in chosen],
                )
                yield recorded, chosen

    @cached_property
    def _unloaded(self) -> list[Any]:
        """The suite's features that the given paths leave out."""
        loaded = {Path(each.filename).resolve() for each in self.runner.features}
        files = _feature_files(self.folder) + (_feature_files(ROOT) if self._with_shipped else [])
        features = []
        for path in (each for each in files if each.resolve() not in loaded):
            # A mistake in a file that is left out does not stop this run.
            with suppress(parser.ParserError, OSError, ValueError, ConfigError):
                features.append(parse_file(str(path), self.config.lang))
        return [each for each in features if each is not None]

    def unselected(self) -> list[tuple[str, Entry]]:
        """List the scenarios that the run leaves out, each with the name of its feature."""
        unloaded = ((f.name, entry) for f in self._unloaded for entry in self._entries(f))
        return [*self._passed_over, *unloaded]

    def run_in_turn(self) -> bool:
        """Run the scenarios one by one, as `behave` does. Return whether anything failed."""
        return bool(Runner.run_model(self.runner))


def _row_or_rule(entry: Entry) -> str:
    if row := entry.scenario._row:
        return ", ".join(scrubbed_table([row.headings, row.cells])[1])
    return entry.result.rule


def _feature_files(folder: Path) -> list[Path]:
    return sorted((folder / "features").resolve().rglob("*.feature"))


def suite_of(runner: Any) -> Suite:
    suite: Suite = vars(runner).setdefault("kubevet", Suite(runner))
    return suite
