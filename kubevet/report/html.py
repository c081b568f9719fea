"""report.html: one file that needs nothing else. Its parts are in `page/`."""

import re
import shlex
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from kubevet.report import conformance, families, gaps, origin, preview, reasons, text, verdict
from kubevet.report.changes import MACHINE_LABELS, Comparison
from kubevet.report.evidence import excerpts
from kubevet.report.record import Run
from kubevet.report.results import results_of, selected
from kubevet.report.upgrades import old_and_new
from kubevet.settings.values import format_duration

if TYPE_CHECKING:
    from jinja2 import Environment

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("filters.js", "copying.js", "age.js")
_PLACE = re.compile(r'<main>(\n<nav id="place".*?</nav>)?', re.DOTALL)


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
    jinja.tests.update(absent=families.is_absent, weaker=families.weaknesses)
    return jinja


def report_html(run: Run, comparison: Comparison | None, folder: Path) -> str:
    script = "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    results = results_of(run)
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
        results=results,
        by_key={each.key: each for each in selected(run)},
        families=families,
        gaps=gaps.gaps(results),
        offers=gaps.offers(run),
        reasons=reasons,
        origin=origin,
        conformance=conformance,
        verdict=verdict,
        comparison=comparison,
        anchors={scenario.key: anchor(scenario.key) for scenario in run.scenarios},
        tags=sorted({tag for scenario in run.scenarios for tag in scenario.tags}),
        preview=preview,
        pools=preview.pools_of(run),
        old_and_new=old_and_new(run),
        machines=sorted(machines),
        machine_labels=[MACHINE_LABELS[field] for field in columns],
        images=sorted({image for scenario in run.scenarios for image in scenario.images}),
        excerpts=excerpts(run, folder),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def anchor(key: str) -> str:
    """The scenario's HTML id. It is the same in every run, so that links keep working."""
    return f"s-{sha256(key.encode()).hexdigest()[:10]}"


def placed(page: str, matrix: str = "", latest: str = "") -> str:
    """Give a run's page, of any release, its links to a matrix and to a later run."""
    place = render("place.html.j2", matrix=matrix, latest=latest).strip()
    return _PLACE.sub(lambda _: f"<main>\n{place}", page, count=1)


def leads_to(page: str, matrix: str) -> bool:
    found = _PLACE.search(page)
    return bool(found and f'href="{matrix}"' in found[0])
