"""A feature file as it was written, for finding mistakes in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubevet.run.behave_adapter.steps import STEP_TYPES


@dataclass
class Part:
    """A feature, rule, background, scenario or outline, as it was written."""

    place: str
    type: str
    name: str
    tags: list[str]
    """These include the tags of its examples."""
    description: list[str]
    """In an outline, the values of the first row replace the placeholders."""
    examples: list[tuple[list[str], int]]
    """For each table of an outline: the tags that bear on it, and how many rows it has."""
    chosen: bool
    step_keywords: list[str]
    headings: list[str]
    """The words that begin a scenario or a background, in its language."""


def parts_of(config: Any, item: Any, feature: Any, holder_chosen: bool) -> Iterator[Part]:
    tags, words = list(map(str, getattr(item, "tags", []))), feature.parser.keywords
    description, tables = list(item.description), getattr(item, "examples", [])
    if rows := [row for each in tables for row in each.table or []]:
        for name, value in rows[0].items():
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
        chosen=holder_chosen if item.type == "background" else _chooses(config, item),
        step_keywords=[w.strip() for kind in (*STEP_TYPES, "and", "but") for w in words[kind]],
        headings=[*words["scenario"], *words["scenario_outline"], *words["background"]],
    )
    if item.type in ("feature", "rule"):
        for inner in (item.background, *item.run_items):
            if inner is not None:
                yield from parts_of(config, inner, feature, item.should_run(config))


def _chooses(config: Any, item: Any) -> bool:
    """Say whether the run selects the item. An outline with no rows is judged as if it had one."""
    if item.type in ("feature", "rule"):
        return bool(item.should_run(config))
    if item.type == "scenario" or item.scenarios:
        return any(each.should_run(config) for each in getattr(item, "scenarios", [item]))
    by_line = any(each.should_skip for each in item.feature.walk_scenarios())
    tags = {*item.effective_tags, *(tag for each in item.examples for tag in each.tags)}
    named = not config.name or config.name_re.search(item.name)
    return bool(named and not by_line and config.tag_expression.check(tags))
