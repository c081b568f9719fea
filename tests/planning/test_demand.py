"""From a scenario's steps to its demand. No cluster is needed."""

import json

import pytest
from behave.parser import parse_feature
from sites import shipped

from kubevet.errors import KubevetError
from kubevet.planning.demand import Use, demand_of, needs
from kubevet.planning.props import USUAL_STEPS, Prop
from kubevet.run.behave_adapter.entry import Entry
from kubevet.run.behave_adapter.steps import phrases_giving
from kubevet.run.demands import steps_demand
from kubevet.settings import Settings

SPARE = "Given machines that may be disturbed"
GPUS = "Given NVIDIA GPU machines"
RUNS = "Given a workload is running with 1 replica"
MANIFEST = 'Given the manifest "m.yaml" is started as the workload'
ASKS = "When a workload asks for 1 NVIDIA GPU"


def declared_steps(*lines):
    shipped()  # That registers the steps.
    (scenario,) = parse_feature("\n".join(["Feature: F", "Scenario: S", *lines])).scenarios
    return Entry(scenario, "suite", "f.feature").declared_steps()


@pytest.fixture
def demand():
    return lambda *lines: demand_of(declared_steps(*lines), [], phrases_giving)


@pytest.mark.parametrize(
    ("steps", "capabilities", "further_nodes", "reuse"),
    [
        ([RUNS], {"linux"}, 0, Use.EXCLUSIVE),
        (
            [MANIFEST.replace("the workload", '"db"'), SPARE, RUNS],
            {"spare-linux"},
            0,
            Use.EXCLUSIVE,
        ),
        (
            [SPARE, MANIFEST, "When its machine is drained"],
            {"spare-linux", "node-access"},
            1,
            Use.EXCLUSIVE,
        ),
        ([GPUS, ASKS, "Then it took 1 machine"], {"gpu"}, 0, Use.FRESH),
        (
            [GPUS, MANIFEST, "Then it was running within 4m of being asked for"],
            {"gpu"},
            0,
            Use.FRESH,
        ),
        ([GPUS, ASKS, "Then something of the team's own"], {"gpu"}, 0, Use.PRIVATE),
        (
            ["Given machines for ordinary workloads", 'When a "web" pod starts'],
            {"ordinary-nodes"},
            0,
            Use.SHARED,
        ),
        (
            [
                "Given machines that are given back once they are empty",
                RUNS,
                "When the workload is removed",
                "Then its machine is given back",
            ],
            {"autoscaling"},
            0,
            Use.CONSUMED,
        ),
        (
            [
                "Given machines that can be upgraded",
                "And a workload is running with 1 replica on each of 5 machines",
                "When the upgrade is rolled out",
            ],
            {"rollout"},
            5,
            Use.PRIVATE,
        ),
        (
            [SPARE, "Given an empty pool of AMD GPU machines"],
            {"spare-linux", "ec2", "amd-image"},
            1,
            Use.PRIVATE,
        ),
    ],
)
def test_what_steps_imply(demand, steps, capabilities, further_nodes, reuse):
    found = demand(*steps)
    assert (found.errors, found.capabilities) == ([], capabilities)
    assert (found.node_count, found.sharing) == (1 + further_nodes, reuse)


@pytest.mark.parametrize(
    ("steps", "to_write"),
    [
        ([GPUS, MANIFEST, "Then it sees what it asked for"], "a workload is running on <count>"),
        ([RUNS, "When its machine is drained"], SPARE),
        ([SPARE, RUNS, "Then the workload runs on another machine"], "When its machine is drained"),
        ([RUNS, "Then the neighbour keeps running"], "Given a neighbour is running"),
        (
            ["Given machines that can be upgraded", "When the upgrade is rolled out"],
            "a workload is",
        ),
        (
            [
                "Given machines that are given back once they are empty",
                "When a workload needs a machine that the group does not have yet",
            ],
            "Given the team's autoscaled group of machines",
        ),
        (
            ["Given the team's own pool", RUNS, "When the workload's pool is deleted"],
            "Given an empty pool that keeps empty machines",
        ),
        ([ASKS], GPUS),
        (["Given machines for ordinary workloads", "When a job adds two vectors on the GPU"], GPUS),
        ([RUNS, "Then that machine is ready for work and offers every NVIDIA GPU it has"], GPUS),
        (["Then it took 1 machine"], "a workload is running"),
        ([RUNS, SPARE], "Put it before the workload starts"),
        ([GPUS, ASKS, "Then its machine is given back"], "Given machines that are given back"),
        ([SPARE, RUNS, "When the upgrade is rolled out"], "Given machines that can be upgraded"),
        ([GPUS, ASKS, "Then its calculation gave the right answer"], "and computes on it"),
        (["Then the greedy pod is evicted for memory"], "When a greedy pod of low priority"),
    ],
)
def test_steps_that_cannot_work_say_what_to_write(demand, steps, to_write):
    (error,) = demand(*steps).errors
    assert steps[-1] in error
    assert to_write in error


def test_a_template_may_set_up_anything(demand):
    found = demand('Given the template "t" is applied', "Then the workload runs")
    assert (found.errors, found.use) == ([], Use.EXCLUSIVE)


def test_some_step_sets_up_each_thing():
    shipped()
    assert [each for each in Prop if not (phrases_giving(each) or each in USUAL_STEPS)] == []


def test_each_suggested_step_sets_up_its_thing(demand):
    for prop, steps in USUAL_STEPS.items():
        assert all(prop in demand(step).given for step in steps)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ([print], {}),
        ([["storage"]], {}),
        ([], {"nodes": "2"}),
        ([], {"nodes": -3}),
        ([], {"use": "a"}),
    ],
)
def test_a_faulty_declaration_is_refused_where_it_stands(arguments, keywords):
    with pytest.raises(KubevetError, match="@needs"):
        needs(*arguments, **keywords)


@pytest.mark.parametrize(
    ("steps", "nodes"),
    [
        ([GPUS, "gpu.yaml a"], 1),
        ([GPUS, "gpu.yaml a", "gpu.yaml b"], 2),
        ([GPUS, "gpu.yaml a", ASKS], 2),
        ([GPUS, "plain.yaml a", ASKS], 2),
        ([SPARE, "plain.yaml a", GPUS, "gpu.yaml b", ASKS], 3),
        (["gpu.yaml a", GPUS, ASKS], 2),
    ],
)
def test_each_pod_that_holds_a_device_counts_as_a_node(tmp_path, steps, nodes):
    for name, limits in {"gpu": {"nvidia.com/gpu": 1}, "plain": {}}.items():
        pod = {"containers": [{"name": "a", "image": "a", "resources": {"limits": limits}}]}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
        (tmp_path / f"{name}.yaml").write_text(
            json.dumps(job | {"spec": {"template": {"spec": pod}}})
        )
    started = 'Given the manifest "{}" is started as "{}"'
    lines = [started.format(*each.split()) if ".yaml" in each else each for each in steps]
    found = steps_demand(declared_steps(*lines), [], tmp_path, Settings())
    assert (found.errors, found.node_count) == ([], nodes)


def test_the_shipped_features_have_no_tag_for_the_planner():
    tags = {tag.partition(".")[0] for each in shipped() for tag in each.tags}
    assert not tags & {"requires", "machines", "reuse"}


def test_no_tag_lowers_the_count_where_nothing_enforces_it(cluster):
    cluster.node_class()
    cluster.pool("general")
    spread = "Given a workload is running with 1 replica on each of 5 machines"
    for nodes, count in (
        ("the team's own pool", 5),
        ("an empty pool that keeps empty machines", 2),
    ):
        plan = cluster.plan_steps(declared_steps(f"Given {nodes}", spread), "machines.2")
        assert plan.node_count == count


@pytest.mark.parametrize("move", ["its machine is retired", "the upgrade is rolled out"])
def test_availability_is_not_judged_before_the_pods_have_moved(demand, move):
    start = "Given machines that can be upgraded", RUNS, f"When {move}"
    judge = "Then it never had fewer than 1 available replica"
    wait = "Then the workload runs on another machine"
    (error,) = demand(*start, judge, wait).errors
    assert "before the pods have moved" in error
    assert demand(*start, wait, judge).errors == []


def test_nodes_that_a_later_step_replaces_before_any_pod_set_nothing_up(demand):
    upgradable, theirs = "Given machines that can be upgraded", "Given the team's own pool"
    rest = "Given a workload is running with 1 replica", "When the upgrade is rolled out"
    assert "nodes that were chosen last" in demand(upgradable, theirs, *rest).errors[0]
    assert "chosen last" not in demand(upgradable, theirs, "Then the workload runs").errors[0]
    assert demand(theirs, upgradable, *rest).errors == []


@pytest.mark.parametrize(
    ("step", "nodes"),
    [
        ("When one of its pods is asked to leave", 4),
        ('When one of the "workload" pods is deleted', 4),
        ('When the Pod "workload-0" is deleted', 4),
        ('When the Deployment "workload" is deleted', 3),
    ],
)
def test_a_pods_successor_may_need_a_node_of_its_own(demand, step, nodes):
    spread = "Given a workload is running with 1 replica on each of 3 machines"
    assert demand("Given machines that can be upgraded", spread, step).node_count == nodes
