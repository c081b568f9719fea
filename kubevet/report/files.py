"""The reports folder: writing every format, and reading an earlier run's record."""

import json
import os
import re
from hashlib import sha256
from pathlib import Path

from pydantic import ValidationError

from kubevet.errors import KubevetError
from kubevet.limits import RECORD_BYTES, TooDeep, check_nesting, read_limited
from kubevet.report.changes import compare
from kubevet.report.cucumber import cucumber_json
from kubevet.report.families import arranged, families
from kubevet.report.html import placed, report_html
from kubevet.report.junit import junit_xml
from kubevet.report.markdown import summary_md
from kubevet.report.metrics import metrics_prom
from kubevet.report.migration import read_record
from kubevet.report.record import FORMAT, Run
from kubevet.report.results import results_of
from kubevet.report.text import one_line, printable, tidied
from kubevet.report.verdict import verdict

OPTION = "-D reports=FOLDER"
RECORD = "run.json"
COPIES = "cluster-reports"
INDEX, PROMISES = "index.html", "promises.html"
# A file that matches its pattern was written by some version of kubevet.
MARKS = {
    "junit.xml": rb'<testsuites name="kubevet on ',
    "cucumber.json": rb'"description": "[^\n]*Cluster: ',
    "summary.md": rb"in `report\.html`\.\s*\Z",
    "report.html": rb'<p class="masthead"><b>kubevet</b>',
    "metrics.prom": rb"\A# HELP kubevet_",
    INDEX: rb'<p class="masthead"><b>kubevet</b>',
}


def write_reports(run: Run, folder: Path, baseline: Run | None = None) -> None:
    """Write all reports or none, so that they agree. A file that is not ours is not replaced."""
    run = tidied(run)
    comparison = compare(run, baseline and tidied(baseline))
    run.changes = comparison.lines if comparison else None
    shown = arranged(run)
    reports = {
        RECORD: _run_json(run),
        "junit.xml": junit_xml(shown),
        "cucumber.json": cucumber_json(shown),
        "metrics.prom": metrics_prom(shown),
        "summary.md": summary_md(shown, comparison),
        "report.html": report_html(shown, comparison, folder),
    }
    if is_in_a_matrix(folder, run):
        reports["report.html"] = placed(reports["report.html"], matrix=f"../{INDEX}")
    write_files(reports, folder)


def _run_json(run: Run) -> str:
    """The `verdict` field is only for other programs: kubevet recomputes it when it reads a run."""
    found = verdict(run)
    lead = {
        "word": found.word,
        "headline": found.headline,
        "exit_status": run.exit_status,
        "families": {each.tag: each.state for each in families(results_of(run))},
    }
    record = {"format": run.format, "verdict": lead, **run.model_dump(mode="json")}
    return json.dumps(record, indent=1, ensure_ascii=False) + "\n"


def write_files(reports: dict[str, str], folder: Path, option: str = OPTION) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        foreign = [name for name in reports if is_foreign(folder / name)]
        _replace({folder / name: text for name, text in reports.items() if name not in foreign})
    except OSError as error:
        raise cannot_write(folder, error.strerror, option) from error
    if foreign:
        cause = f"kubevet did not write the {' or '.join(foreign)} there"
        if RECORD in foreign:
            cause += ", or else the record is damaged or of a newer kubevet"
        raise cannot_write(folder, cause, option)


def folder_for(cluster: str) -> str:
    """A folder name for the cluster: its own name if that is safe, else one with a hash added."""
    taken = {*MARKS, PROMISES, "evidence", "history", "last-complete-run", "standing", COPIES}
    plain = re.sub(r"[^A-Za-z0-9_.@-]+", "-", cluster)[-80:].strip(".-")
    if plain and plain == cluster and plain not in taken and not plain.endswith(".json"):
        return cluster
    return f"{plain or 'cluster'}-{sha256(os.fsencode(cluster)).hexdigest()[:6]}"


def context_folder(run: Run) -> str:
    """The name of the folder that a run on several clusters gives to this run's context."""
    return folder_for(run.origin.settings.get("context") or run.target.name)


def is_in_a_matrix(folder: Path, run: Run) -> bool:
    index = folder.parent / INDEX
    return folder.name == context_folder(run) and index.is_file() and not is_foreign(index)


def cannot_write(folder: Path, cause: str | None, option: str = OPTION) -> KubevetError:
    return KubevetError(
        f"Cannot write to the reports folder {folder}: {cause}. Choose another with {option}."
    )


def is_foreign(path: Path) -> bool:
    """Whether the path exists and is not a report that kubevet wrote."""
    if not path.is_file():
        return path.exists()
    if not path.stat().st_size:
        return False
    try:
        if path.name == RECORD:
            return not read_run(path)
        mark = MARKS[INDEX if path.suffix == ".html" else path.name]
        return not re.search(mark, read_limited(path, RECORD_BYTES, path.name))
    except KubevetError:
        return True


def _replace(contents: dict[Path, str]) -> None:
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path].encode())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def read_run(folder: Path, role: str = "baseline") -> Run:
    """The record in an earlier run's reports folder. The path of the record itself works too."""
    path = folder if folder.suffix == ".json" else folder / RECORD
    cannot = f"Cannot read the {role} {path}"
    try:
        record = json.loads(read_limited(path, RECORD_BYTES, f"{cannot}: it"))
    except OSError as error:
        hint = (
            " The baseline is the reports folder of an earlier run." if role == "baseline" else ""
        )
        raise KubevetError(f"{cannot}: {error.strerror}.{hint}") from error
    except ValueError as error:
        raise KubevetError(f"{cannot}: it is not valid JSON ({error}).") from error
    except RecursionError:
        raise TooDeep(f"{cannot}: it") from None
    check_nesting(record, f"{cannot}: it")
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise KubevetError(f"{cannot}: it is not the record of a kubevet run.")
    if version > FORMAT:
        raise KubevetError(
            f"{cannot}: it has format {version}, and this kubevet reads up to {FORMAT}. "
            "Upgrade kubevet."
        )
    try:
        return read_record(record)
    except ValidationError as error:
        first = error.errors()[0]
        place = one_line(printable(".".join(map(str, first["loc"]))))
        raise KubevetError(f"{cannot}: it is damaged at {place} ({first['msg']}).") from error
