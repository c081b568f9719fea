import json
import re
from datetime import datetime, timedelta

import pytest
from sites import BEHAVE, named, new_site, own_suite

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import EXPIRES, RUN

STEPS = """
import os, time
from behave import given, then, when
from kubevet.cluster import kinds
from kubevet.scenario import Every, checks, sandbox
from kubevet.scenario.workloads import node_of, start, taking

@given("a step of ours that hides its machines")
def hide(context):
    context.execute_steps("Given machines that may be disturbed")

@given("a step of ours that hides three nodes")
def hide_three(context):
    context.execute_steps(
        "Given machines that may be disturbed\\n"
        "And a workload is running with 1 replica on each of 3 machines"
    )

@when("its node is tainted")
def taint(context):
    box, taint = sandbox(context), {"key": "example.com/odd", "effect": "NoSchedule"}
    box.rewrite(node_of(box), lambda node: {"spec": {"taints": [*node.taints, taint]}})

@when("a large workload starts")
def large(context):
    start(sandbox(context), "workload", **taking("3"))

@when("the worker dies")
def die(context):
    os.kill(os.getpid(), 9)

@then("two scenarios come to be on its node")
def company(context):
    box = sandbox(context)
    there = box.informer(kinds.POD, fields=f"spec.nodeName={node_of(box).name}")
    both = Every(checks.present(), 2)
    box.eventually(lambda: [p for p in there.ever() if p.app == "company"], both, within="start")

@when("it waits for company")
def wait_for_company(context):
    start(sandbox(context), "pod", "company")
"""
RUNS = "And a workload is running with 1 replica"
FAILS = f'{RUNS}\nThen the Deployment "workload" keeps "spec.replicas" equal to "2"'
NEVER_ENDS = f'{RUNS}\nThen the Deployment "workload" comes to have "spec.replicas" equal to "2"'
LINGERS = f'{RUNS}\nThen the Deployment "workload" keeps "spec.replicas" equal to "1" for 4s'
USED = "It began on a node that an earlier scenario of the run had used."


def suite(folder, *scenarios):
    """Each is its tags and its further steps."""
    texts = [
        f"@requires.karpenter {tags}\nScenario: S{number}\n"
        f"Given machines for ordinary workloads\n{steps}\n"
        for number, (tags, steps) in enumerate(scenarios)
    ]
    return own_suite(folder, "Feature: F\n" + "".join(texts), steps_own=STEPS)


def machines(run):
    """For each scenario, its machines, numbered as they first appear."""
    names = [*dict.fromkeys(use.name for each in run.scenarios for use in each.usage)]
    return [[names.index(use.name) for use in each.usage] for each in run.scenarios]


@pytest.mark.long
def test_a_sound_machine_is_passed_on_and_no_other(site, tmp_path):
    folder = suite(
        tmp_path,
        ("@reuse.first", RUNS),
        ("@reuse.in-turn", FAILS),
        ("@reuse.in-turn", f"{RUNS}\nWhen its node is tainted"),
        ("@reuse.in-turn", RUNS),
        ("@reuse.in-turn", "When a large workload starts"),
    )
    done = site.run("-Dmax_nodes=1", "-Dexpect=karpenter", cwd=folder, runner=BEHAVE).ends(1)
    first, failing, tainting, fourth, large = done.run.scenarios
    assert [each.status for each in (first, tainting, fourth, large)] == ["passed"] * 4
    assert machines(done.run) == [[0], [0], [1], [2], [2, 3]]
    assert USED in failing.notes
    assert re.fullmatch(r".*not passed on: Node \S+ has example.com/odd.*", tainting.notes[-1])
    assert "on the node that an earlier scenario had used" in large.notes[0]
    assert "Launched: 4 ordinary nodes for " in done.output
    assert site.left_by(done.run.id) == []


@pytest.mark.long
def test_side_by_side_and_as_many_launches_as_doctor_said(site, tmp_path):
    company = f"{RUNS}\nWhen it waits for company\nThen two scenarios come to be on its node"
    beside = ("@reuse.side-by-side", company)
    folder = suite(tmp_path, ("@reuse.last", RUNS), beside, beside, ("@reuse.first", RUNS))
    words = ["--jobs=3", "-Dmax_nodes=1"]
    doctor = site.command("doctor", "--json", *words, folder / "features").ends(0)
    launches = json.loads(doctor.output)["launches"]
    assert (launches["nodes"], launches["unshared"], [*launches["machines"].values()]) == (
        1,
        4,
        [1],
    )
    run = site.run(*words, cwd=folder).passes().run
    assert machines(run) == [[0]] * 4
    assert [USED in each.notes for each in run.scenarios] == [True, True, True, False]
    assert site.left_by(run.id) == []


@pytest.mark.parametrize(
    "first",
    ["Given machines that may be disturbed", "Given a step of ours that hides its machines"],
)
@pytest.mark.long
def test_scenarios_with_no_tag_keep_to_max_nodes_and_to_what_doctor_said(site, tmp_path, first):
    scenarios = "".join(f"Scenario: S{number}\n{first}\n{RUNS}\n" for number in range(3))
    folder = own_suite(tmp_path, f"Feature: F\n{scenarios}", steps_own=STEPS)
    words = ["--jobs=3", "-Dmax_nodes=1"]
    doctor = site.command("doctor", "--json", *words, folder / "features").ends(0)
    promised = json.loads(doctor.output)["launches"]
    before = {each.uid for each in site.client.each(kinds.NODE_CLAIM)}
    claims = Informer(site.client, kinds.NODE_CLAIM)
    try:
        site.run(*words, cwd=folder).passes()
        alive, launched, most = set(), set(), 0
        for claim, deleted in (each for each in claims.history() if each[0].uid not in before):
            (alive.discard if deleted else alive.add)(claim.uid)
            launched.add(claim.uid)
            most = max(most, len(alive))
    finally:
        claims.stop()
    assert most == promised["at_once"] == 1
    assert len(launched) == promised["nodes"] == (3 if "hides" in first else 1)


@pytest.mark.long
def test_a_hidden_step_that_needs_more_nodes_names_the_tag_that_works(site, tmp_path):
    scenario = "Scenario: {}\nGiven a step of ours that hides three nodes\n"
    feature = f"Feature: F\n{scenario.format('A')}@machines.3\n{scenario.format('B')}"
    folder = own_suite(tmp_path, feature, steps_own=STEPS)
    bare, tagged = site.run("--jobs=2", cwd=folder).wait().run.scenarios
    assert (bare.status, bare.usage, len(tagged.usage)) == ("error", [], 3)
    assert "Tag it @machines.3." in bare.message


@pytest.mark.long
def test_a_dead_worker_passes_nothing_on(site, tmp_path):
    dies = ("@reuse.in-turn", f"{RUNS}\nWhen the worker dies")
    folder = suite(tmp_path, ("@reuse.first", RUNS), dies, ("@reuse.last", RUNS))
    run = site.run("--jobs=2", "-Dmax_nodes=1", cwd=folder).ends(1).run
    assert [each.status for each in run.scenarios] == ["passed", "error", "passed"]
    assert machines(run) == [[0], [], [1]]
    assert site.left_by(run.id) == []


@pytest.mark.long
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_signal_leaves_no_pool_that_was_kept_for_a_later_scenario(site, tmp_path, jobs):
    scenarios = [("@reuse.first", RUNS), ("@reuse.in-turn", NEVER_ENDS), ("@reuse.last", RUNS)]
    command = site.run(f"-j{jobs}", "-Dmax_nodes=1", cwd=suite(tmp_path, *scenarios))
    command.says("S0").process.terminate()
    assert site.left_by(command.ends(143).run.id) == []


@pytest.mark.long
def test_after_sigkill_a_shared_machine_expires(tmp_path):
    folder = suite(tmp_path, ("@reuse.first", LINGERS), ("@reuse.in-turn", NEVER_ENDS))
    with new_site() as site:
        command = site.run("-Dlifetime=30s", cwd=folder)
        run = re.search(r"kubevet run (\w+)", command.says("S0").output)[1]
        (pod,) = site.until(kinds.POD, lambda pods: any(p.node for p in pods), f"kubevet-{run}-2")
        command.lose_its_host()
        ours = site.client.each(kinds.NAMESPACE, labels=f"{RUN}={run}")
        ends = {each.name[-1]: datetime.fromisoformat(each.annotations[EXPIRES]) for each in ours}
        assert ends["2"] <= ends["5"] + timedelta(seconds=1)  # or a successor would be launched
        assert site.client.find(kinds.NODE, pod.node).labels["kubevet.dev/sandbox"].endswith("-5")
        for kind in (kinds.POD, kinds.NODE, kinds.NODE_CLAIM):
            site.until(kind, lambda found: not found, labels=f"{RUN}={run}")
        site.command("sweep", f"--run={run}", "--yes").ends(0)
        assert site.left_by(run) == []


@pytest.mark.long
def test_a_launch_is_never_judged_on_a_used_machine_and_keep_shares_nothing(site, tmp_path):
    counts = ("@reuse.in-turn", f"{RUNS}\nThen it took 1 machine")
    folder = suite(tmp_path, ("@reuse.first", RUNS), counts)
    assert "@reuse.first" in site.run(cwd=folder).ends(1).run.scenarios[1].message
    assert machines(site.run("-Dkeep=true", cwd=folder).passes().run) == [[0], [1]]


@pytest.mark.long
def test_scenarios_share_a_node_whose_plugin_is_kubevets_own():
    with new_site(platform="eks-karpenter") as site:
        for kind, name, namespace in (
            (kinds.DEPLOYMENT, "recommender", "shop"),
            (kinds.DAEMON_SET, "nvidia-device-plugin", "kube-system"),
            (kinds.NODE_POOL, "gpu", None),
        ):
            site.client.delete(site.client.find(kind, name, namespace))
        site.until(kinds.NODE, lambda nodes: len(nodes) == 2)
        chosen = named("A workload gets its NVIDIA GPU$|A pod sees the advertised driver")
        run = site.run(chosen, "-Daccelerators=nvidia").passes().run
    assert any(each.startswith("kubevet's own") for each in run.scenarios[0].device_plugins)
