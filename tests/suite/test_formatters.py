"""What behave's own formatters and reporters write."""

import json

import pytest
from sites import BEHAVE, LONGEST, RUNNERS, SHARES_A_PLANE, Command, own_suite

pytestmark = SHARES_A_PLANE

FEATURE = '''Feature: Logins
  Background:
    Given it logs in with "password=s3cr3t-text"

  Rule: A rule
    Scenario Outline: Refused
      Given it has
        | name     | value      |
        | password | <password> |
        | user     | bob        |
      And it reads
        """
        token: s3cr3t-doc
        """
      Then it breaks on "redis://:s3cr3t-url@host"
      And it logs in with "password=s3cr3t-never-run"

      Examples:
        | password    |
        | s3cr3t-cell |
'''
STEPS = """
from behave import step

@step('it logs in with "{name}={value}"')
def logs_in(context, name, value):
    context.got = [value]

@step("it has")
def has(context):
    context.got.append(context.table[0]["value"])

@step("it reads")
def reads(context):
    context.got.append(context.text)

@step('it breaks on "{address}"')
def breaks(context, address):
    with open("got", "w") as file:
        file.write(",".join([*context.got, address]))
    print("connecting to", address)
    raise ConnectionError(f"{address} refused")
"""
FORMATS = ("pretty", "plain", "json", "progress3", "kubevet.report.allure:Allure")


@pytest.mark.parametrize("how", [BEHAVE, RUNNERS["kubevet"], [*RUNNERS["kubevet"], "--jobs=2"]])
def test_steps_get_credentials_and_no_formatter_writes_one(plane, tmp_path, how):
    own_suite(tmp_path, FEATURE, steps_logins=STEPS)
    words = [word for n, name in enumerate(FORMATS) for word in ("-f", name, "-o", f"reports/f{n}")]
    words += ["--junit", "--junit-directory=reports/junit", "--format=pretty"]
    words.append("-Dcontext=kubevet-lab")
    done = Command(*how, *words, cwd=tmp_path, KUBECONFIG=plane.kubeconfig)
    assert done.process.wait(LONGEST) == 1, done.output  # `ends` would refuse the step's traceback.
    got = "s3cr3t-text,s3cr3t-cell,token: s3cr3t-doc,redis://:s3cr3t-url@host"
    assert (tmp_path / "got").read_text() == got
    written = {path: path.read_text() for path in done.reports.rglob("*") if path.is_file()}
    assert [path for path, text in written.items() if "s3cr3t" in text] == []
    assert "s3cr3t" not in done.output
    (allure,) = done.reports.glob("f4/*-result.json")
    for name in ("f0", "f1", "f2", "f3", "junit/TESTS-web.xml", allure):
        assert "redis://(left out)@host" in written[done.reports / name], name
    (feature,) = json.loads(written[done.reports / "f2"])
    rows = feature["elements"][-1]["steps"][1]["table"]["rows"]
    assert rows == [["password", "(left out)"], ["user", "bob"]]


def test_a_dry_run_writes_no_credential_of_an_undefined_step(tmp_path):
    output = Command(*BEHAVE, "--dry-run", cwd=own_suite(tmp_path, FEATURE)).ends(1).output
    assert """@given(u'it logs in with "password=(left out)""" in output
    assert "s3cr3t" not in output
