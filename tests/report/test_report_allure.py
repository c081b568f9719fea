import json
import subprocess
import sys

import pytest

FEATURE = """\
Feature: Rules
  Scenario: Outside
    Given it holds

  Rule: A promise
    Scenario: Inside
      Given it holds

    Scenario Outline: Row
      Given it <does>

      Examples:
        | does   |
        | breaks |
"""
STEPS = """\
from behave import given

@given("it {does}")
def step(context, does):
    assert does == "holds"
"""


def test_scenarios_under_a_rule_reach_allure(tmp_path):
    pytest.importorskip("allure_behave")
    (tmp_path / "features" / "steps").mkdir(parents=True)
    (tmp_path / "features" / "rules.feature").write_text(FEATURE)
    (tmp_path / "features" / "steps" / "steps.py").write_text(STEPS)
    options = ["-f", "kubevet.report.allure:Allure", "-o", "out"]
    assert subprocess.run([sys.executable, "-m", "behave", *options], cwd=tmp_path).returncode == 1
    results = [json.loads(path.read_text()) for path in tmp_path.glob("out/*-result.json")]
    assert sorted((each["name"].split()[0], each["status"]) for each in results) == [
        ("Inside", "passed"),
        ("Outside", "passed"),
        ("Row", "failed"),
    ]
