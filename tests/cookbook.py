"""The scenarios and the code in docs/writing-scenarios.md, as a team's own suite."""

import re
import shutil

from sites import ROOT, own_suite

PAGE = (ROOT / "docs/writing-scenarios.md").read_text()
RECIPES = re.findall(r"```gherkin\n(.*?)```", PAGE.partition("## What happens")[0], re.DOTALL)
CODE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
OPEN = """{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open},
    spec: {podSelector: {}, egress: [{}]}}"""
OPENER = f"""
import yaml
from behave import given
from kubevet.scenario import sandbox

@given("something else allows all egress")
def opener(context):
    sandbox(context).submit([yaml.safe_load({OPEN!r})])
"""


def with_manifests(folder, *scenarios, **files):
    own_suite(folder, "\n".join(["Feature: Ours", *scenarios]), **files)
    shutil.copytree(ROOT / "examples/manifests", folder / "manifests")
    return folder
