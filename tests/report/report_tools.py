"""The readers that `.ci/report-tools` installs."""

from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "build" / "report-tools"


def installed(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not installed; run .ci/report-tools")
    return TOOLS / name
