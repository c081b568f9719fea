"""report.html: one file that needs nothing else. Its parts are in `page/`."""

import shlex
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from kubevet.report import conformance, families, origin, text, verdict
from kubevet.report.changes import MACHINE_LABELS, Comparison
from kubevet.report.evidence import excerpts
from kubevet.report.record import Run, Scenario
from kubevet.report.upgrades import old_and_new
from kubevet.settings.values import format_duration

if TYPE_CHECKING:
    from jinja2 import Environment

_PAGE = Path(__file__).with_name("page")


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    """A run writes its report twice, and compiling the templates takes most of that time."""
    # Imported here because every command loads this module, and few write a report.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    jinja = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(duration=format_duration, few=text.few, one_line=text.one_line)
    jinja.filters.update(counted=text.counted, shell=shlex.join)
    jinja.tests.update(not_offered=families.is_not_offered, weaker=families.weaknesses)
    return jinja


def report_html(run: Run, comparison: Comparison | None, folder: Path) -> str:
    script = (_PAGE / "filters.js").read_text(encoding="utf-8")
    met = [machine for scenario in run.scenarios for machine in scenario.machines]
    # Only some scenarios read the driver. A node without one is not listed a second time.
    better_known = [each.model_copy(update={"driver": ""}) for each in met if each.driver]
    columns = [field for field in MACHINE_LABELS if field != "driver" or better_known]
    machines = {
        tuple(getattr(machine, field) for field in columns)
        for machine in met
        if machine not in better_known
    }
    return render(
        "report.html.j2",
        run=run,
        families=families.families(run),
        origin=origin,
        conformance=conformance,
        verdict=verdict,
        comparison=comparison,
        anchors={scenario.key: anchor(scenario.key) for scenario in run.scenarios},
        tags=sorted({tag for scenario in run.scenarios for tag in scenario.tags}),
        old_and_new=old_and_new(run),
        machines=sorted(machines),
        machine_labels=[MACHINE_LABELS[field] for field in columns],
        images=sorted({image for scenario in run.scenarios for image in scenario.images}),
        excerpts=excerpts(run, folder),
        gist=gist,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def anchor(key: str) -> str:
    """The scenario's HTML id. It is the same in every run, so that links keep working."""
    return f"s-{sha256(key.encode()).hexdigest()[:10]}"


def gist(scenario: Scenario) -> str:
    broken = scenario.diagnosis and scenario.diagnosis.broken
    return text.first_line(broken.text if broken else verdict.reason(scenario))
