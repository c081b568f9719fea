"""A part of `kubevet prove`, and what its failures look like."""

import pytest
from sites import BEHAVE, GPU_SMOKE, ROOT, Command, kubevet, named, new_site

from kubevet.lab import faults
from kubevet.prove import table
from kubevet.prove.proof import Ground, results_of, shipped_scenarios
from kubevet.report import record


def test_the_table_covers_every_fault_and_every_scenario_that_judges_a_cluster():
    scenarios = list(shipped_scenarios().values())
    assert list(table.gaps(table.pairs(), faults.known(), scenarios)) == []
    without_one = [pair for pair in table.pairs() if pair.fault != "gpus-leak"]
    assert len(list(table.gaps(without_one, faults.known(), scenarios))) == 3


def test_faults_are_listed_name_first():
    lines = kubevet("lab", "faults").ends(0).output.splitlines()
    assert [line.split()[0] for line in lines] == list(faults.known())


@pytest.mark.parametrize(
    ("status", "step", "link", "why"),
    [
        ("failed", "then", "spared", None),
        ("failed", "then", "evicted", "named evicted"),
        ("failed", "given", "spared", "too early"),
        ("error", "then", "spared", "ended as error"),
        ("passed", "then", "spared", "ended as passed"),
    ],
)
def test_only_an_assertion_at_a_then_with_the_right_link_is_a_catch(status, step, link, why):
    result = record.Scenario(
        name="s",
        file="f",
        line=1,
        status=status,
        steps=[record.Step(keyword="And", type=step, text="t", line=2, status=status)],
        diagnosis=record.Diagnosis(links=[record.Link(name=link, ok=False, text="")]),
    )
    miss = table.miss(table.Pair("fault", "spared", "s"), result)
    assert miss is None if why is None else why in miss


@pytest.mark.heavy  # its deadlines are short
def test_prove_catches_faults():
    """`make test-all` proves every fault."""
    assert "1 of 1 faults caught" in kubevet("prove", "--fault=gpus-shared").ends(0).output


@pytest.mark.long
def test_each_smoke_scenario_says_what_it_expected_and_what_it_saw():
    broken = "-Dfault=plugin-offers-nothing,wrong-groups,never-evicts,empty-nodes-stay"
    done = kubevet("run", "--jobs=4", "--tags=@smoke", broken, "-Dtimeouts.max=20s").ends(1)
    cleanup, eviction, gpu, groups = done.run.scenarios
    for scenario, link, expected, seen in [
        (cleanup, "node-chosen", "no Node or NodeClaim left", "is still there"),
        (eviction, "evicted", "evicted for its storage limit", "writer is still Running"),
        (gpu, "resource-offered", "a healthy pod", "Insufficient nvidia.com/gpu"),
        (groups, "groups-assigned", "exactly ['sg-0audit', 'sg-0payments']", "given ['sg-0audit']"),
    ]:
        wanted, _, got = scenario.message.partition("Expected: ")[2].partition("but: ")
        assert (scenario.diagnosis.broken.name, expected in wanted, seen in got) == (
            link,
            True,
            True,
        ), scenario.message
    assert "waited 20s, timeouts.max" in gpu.message
    assert done.run.leftovers == []
    assert "kind: NodeClaim" in (done.reports / gpu.evidence[1]).read_text()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("subnet-full", "the launch failed: the subnet is full"),
        ("launch-denied", "EC2 will not launch NodeClaim"),
        ("plugin-image-denied", "pull access denied"),
        ("pods-denied", "the cluster refused to create a pod"),
    ],
)
@pytest.mark.long
def test_what_cannot_recover_fails_at_once(fault, words):
    scenario = kubevet("run", GPU_SMOKE, f"-Dfault={fault}", "-Dexpect=gpu").ends(1).only
    assert "waiting cannot help" in scenario.message
    assert (words in scenario.message, scenario.diagnosis.cloud_refused) == (True, False)


@pytest.mark.long
def test_a_clouds_refusal_is_inconclusive_unless_the_capability_is_expected():
    with new_site(faults=["cloud-quota"]) as site:
        skipped = site.run(GPU_SMOKE).ends(3).only
        assert skipped.message.startswith("inconclusive, since the cloud refused: quota")
        failed = site.run(GPU_SMOKE, "-Dexpect=gpu").ends(1).only
        assert ("waiting cannot help" in failed.message, failed.diagnosis.cloud_refused) == (
            True,
            True,
        )


@pytest.mark.long
def test_plain_behave_shows_the_diagnosis_and_saves_the_evidence():
    done = Command(*BEHAVE, GPU_SMOKE, "-Dfault=plugin-image-denied", ROOT / "features").ends(1)
    assert done.only.diagnosis.broken.name == "plugin-running"
    assert done.only.diagnosis.broken.text in done.output
    assert (done.reports / done.only.evidence[0]).is_file()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("oom-kills-instead", "the kernel OOM-killed"),
        ("rejects-instead", "rejected greedy at admission"),
    ],
)
@pytest.mark.long
def test_what_only_looks_like_an_eviction_has_its_own_message(fault, words):
    done = kubevet("run", named("A greedy pod is evicted on Linux"), f"-Dfault={fault}").ends(1)
    assert words in done.only.message


@pytest.mark.long
def test_a_node_on_a_slow_lab_joins_before_it_expires():
    kubevet("run", named("An expired machine is replaced"), "-Dlab.launch_delay=20s").passes()


@pytest.mark.long
def test_a_slow_cluster_passes():
    done = kubevet("run", GPU_SMOKE, "-Dlab.launch_delay=11s").passes()
    assert "waiting for it to be a healthy pod; so far" in done.output


@pytest.mark.long
@pytest.mark.parametrize(
    "fault", ["instances-die", "volumes-not-deleted", "trunk-unsupported", "webhook-down"]
)
def test_a_cause_that_cannot_pass_ends_the_wait(fault):
    pair = next(each for each in table.pairs() if each.fault == fault)
    ground = Ground(settings=["timeouts.max=90s"])
    result = results_of(ground, [pair], shipped_scenarios())[pair]
    assert (table.miss(pair, result), "as waiting cannot help" in result.message) == (None, True)
