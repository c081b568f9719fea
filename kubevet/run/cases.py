"""The scenarios that a run has selected, each with its plan and its record."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from behave.runner import the_step_registry

from kubevet.report import record
from kubevet.scenario.guards import Plan, judges_our_tools, plan_for
from kubevet.scenario.hardware import Hardware
from kubevet.scenario.survey import Survey
from kubevet.settings import Settings


@dataclass
class Case:
    number: int
    scenario: Any
    """behave's own."""
    result: record.Scenario
    plan: Plan = field(default_factory=Plan)
    ended: bool = False

    def make_plan(self, survey: Survey) -> None:
        givens = (step for step in self.scenario.all_steps if step.step_type == "given")
        matches = filter(None, map(the_step_registry.find_match, givens))
        values = [each.value for match in matches for each in match.arguments or []]
        self.plan = plan_for(
            survey, self.result.tags, [v for v in values if isinstance(v, Hardware)]
        )


def select(
    features: list[Any], config: Any, settings: Settings
) -> tuple[list[record.Feature], list[Case]]:
    recorded, cases = [], list[Case]()
    for feature in features:
        for outline in feature.iter_scenario_outlines():
            if "each.gpu-family" in outline.tags and settings.gpu.families:
                _replace_rows(outline, settings.gpu.families)
        path = Path(feature.filename).resolve()
        base = Path(config.base_dir).resolve()
        file = (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
        results: dict[str, record.Scenario] = {}
        for scenario in feature.walk_scenarios():
            result = _blank(scenario, file, settings)
            if result.name in results:
                result.name = (
                    scenario.name
                    if scenario.name not in results
                    else f"{result.name} (line {result.line})"
                )
            results[result.name] = result
            if scenario.should_run(config):
                cases.append(Case(len(cases) + 1, scenario, result))
        if chosen := [case.result for case in cases if case.scenario.feature is feature]:
            recorded.append(
                record.Feature(
                    name=feature.name,
                    file=file,
                    line=feature.line,
                    description="\n".join(feature.description),
                    tags=list(map(str, feature.tags)),
                    scenarios=chosen,
                )
            )
    return recorded, cases


def _replace_rows(outline: Any, values: tuple[str, ...]) -> None:
    """Unless single rows were chosen by their line."""
    if all(
        scenario.should_skip == outline.scenarios[0].should_skip for scenario in outline.scenarios
    ):
        skipped, table = outline.scenarios[0].should_skip, outline.examples[0].table
        model, table.rows = table.rows[0], []
        for value in dict.fromkeys(values):
            table.add_row([value], model.line)
        table.modified = True
        for scenario in outline.scenarios:
            scenario.should_skip = skipped


def _blank(scenario: Any, file: str, settings: Settings) -> record.Scenario:
    holder = (
        scenario.parent.parent if scenario.parent.type == "scenario_outline" else scenario.parent
    )
    return record.Scenario(
        name=scenario.name.partition(" -- @")[0],
        file=file,
        line=scenario.line,
        rule=holder.name if holder.type == "rule" else "",
        description="\n".join(scenario.description),
        tags=sorted(map(str, scenario.effective_tags)),
        judges="kubevet" if judges_our_tools(scenario.effective_tags, settings) else "cluster",
        steps=[
            record.Step(
                keyword=step.keyword,
                type=step.step_type,
                text=step.name,
                line=step.line,
                table=[step.table.headings, *(row.cells for row in step.table)]
                if step.table
                else [],
                doc=str(step.text or ""),
            )
            for step in scenario.all_steps
        ],
    )
