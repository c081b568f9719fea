"""Where the estimate shows, and which runs it learns from. benchmarks/ measures how near it is."""

import json

import pytest
from sites import GPU_SMOKE, KUBEVET, new_site

from kubevet.report.usage import machine_minutes

pytestmark = pytest.mark.long


def test_a_run_begins_with_doctors_estimate_which_then_learns_from_that_run(site, tmp_path):
    def doctor(*words):
        runner = [*KUBEVET, "doctor"]
        return site.run(GPU_SMOKE, *words, cwd=tmp_path, runner=runner).ends(0).output

    before = doctor().splitlines()
    done = site.run(GPU_SMOKE, cwd=tmp_path).passes()
    second_line = done.output.splitlines()[1]
    assert second_line.startswith("Estimate: about ") and second_line in before

    estimate = json.loads(doctor("--json"))["estimate"]
    ((node,), (minutes,)) = done.only.usage, machine_minutes(done.run, accelerated=True)
    assert estimate["basis"] == ["1 of 1 scenarios take as long as in the last run."]
    assert estimate["machine_minutes"] == {node.instance_type: round(minutes, 1)}

    record = done.reports / "run.json"
    record.write_text(record.read_text().replace(done.run.target.uid, "another-clusters"))
    assert "last run" not in doctor()


def test_a_lab_on_which_no_node_claim_is_initialized_yet_states_its_launch_delay():
    with new_site(platform="eks-karpenter", launch_delay=300) as site:
        done = site.run(GPU_SMOKE, runner=[*KUBEVET, "doctor"]).ends(0)
    assert "A new node takes 5m, as the lab is set." in done.output
