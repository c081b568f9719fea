"""promises.html: every promise of a suite, to read without a cluster."""

from pathlib import Path

from kubevet.report.families import GROUPS, group_of
from kubevet.report.files import PROMISES, write_files
from kubevet.report.html import render
from kubevet.report.record import Feature


def write_promises(features: list[Feature], folder: Path) -> Path:
    families: dict[str, list[Feature]] = {}
    for tag, name in GROUPS.items():
        for feature in features:
            if scenarios := [each for each in feature.scenarios if group_of(each) == tag]:
                part = feature.model_copy(update={"scenarios": scenarios})
                families.setdefault(name, []).append(part)
    write_files({PROMISES: render("promises.html.j2", families=families)}, folder)
    return folder / PROMISES
