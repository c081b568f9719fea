import re
from xml.etree import ElementTree

import pytest
from report_tools import installed
from sample_runs import FAILURE, HOSTILE, NOT_GREEN, SKIP, mixed_run, run_of, run_saying, scenario

from kubevet.report.junit import junit_xml
from kubevet.report.text import tidied


def parsed(run):
    return ElementTree.fromstring(junit_xml(tidied(run)))


def test_every_kind_of_run_is_valid_for_jenkins():
    xmlschema = pytest.importorskip("xmlschema")
    schema = xmlschema.XMLSchema(installed("junit-10.xsd"))
    for run in [mixed_run(), run_saying(HOSTILE), *(run for run, _ in NOT_GREEN.values())]:
        schema.validate(parsed(run))
    wrong = parsed(mixed_run())
    wrong.set("skipped", "2")
    assert not schema.is_valid(wrong)


def test_results_reasons_and_counts():
    root = parsed(mixed_run())
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["6", "1", "1"]
    assert [suite.get("skipped") for suite in root] == ["0", "2", "0"]
    case = root.find(".//testcase[failure]")
    assert case.get("name") == "A workload gets its GPU"
    assert case.get("classname") == "features.gpu.on_demand"
    assert case.find("failure").text == FAILURE
    assert case.find("failure").get("message") == FAILURE.splitlines()[0]
    assert "@gpu @nvidia" in case.findtext("system-out")
    assert [skip.get("message") for skip in root.iter("skipped")] == [SKIP, SKIP]


def test_a_green_run_has_nothing_red():
    root = parsed(run_of(scenario(), scenario("B", "skipped")))
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["2", "0", "0"]


@pytest.mark.parametrize(("run", "why"), NOT_GREEN.values(), ids=NOT_GREEN)
def test_a_run_that_is_not_green_has_a_red_case(run, why):
    root = parsed(run)
    assert int(root.get("errors")) > 0
    assert any(re.search(why, error.text) for error in root.iter("error"))


def test_an_interrupted_scenario_is_no_pass():
    root = parsed(NOT_GREEN["interrupted"][0])
    assert root.find(".//testcase[@name='B']/error").get("type") == "interrupted"
