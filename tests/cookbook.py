"""The scenarios and the code in docs/writing-scenarios.md, as a team's own suite."""

import re
import shutil

from sites import ROOT, own_suite

PAGE = (ROOT / "docs/writing-scenarios.md").read_text()
RECIPES = re.findall(r"```gherkin\n(.*?)```", PAGE.partition("## What happens")[0], re.DOTALL)
CODE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def with_manifests(folder, *scenarios, **files):
    own_suite(folder, "\n".join(["Feature: Ours", *scenarios]), **files)
    shutil.copytree(ROOT / "examples/manifests", folder / "manifests")
    return folder
