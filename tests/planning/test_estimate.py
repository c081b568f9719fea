"""The estimate of a run, from written clusters and records. benchmarks/ compares it with runs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from kubevet.nodes import choices, node_group
from kubevet.nodes.scaling import Scaled
from kubevet.planning.demand import Demand, Use
from kubevet.planning.plan import Plan
from kubevet.report import record
from kubevet.run.cases import Case
from kubevet.run.delays import Delay, launch_delay, unneeded_delay
from kubevet.run.estimate import NAMESPACE_SECONDS, estimate
from kubevet.run.timings import JOINING
from kubevet.settings import validate

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def scenario(name, seconds=0, ended_after=0, node="", since=0, **fields):
    """It used that node, which was launched `since` seconds into the run."""
    began, until = (NOON + timedelta(seconds=each) for each in (since, ended_after))
    usage = [record.Usage(name=node, instance_type="c5.large", began=began, until=until)]
    fields = {"status": "passed", "usage": usage if node else [], **fields}
    return record.Scenario(
        name=name, file="a.feature", line=1, seconds=seconds, ended_after=ended_after, **fields
    )


def run_of(*scenarios, started=NOON):
    feature = record.Feature(name="A", file="a.feature", line=1, scenarios=list(scenarios))
    return record.Run(id="1", kubevet="0", started=started, features=[feature])


def cases_of(plan, names):
    return [Case(n, None, scenario(name), Demand(), plan) for n, name in enumerate(names, 1)]


def node_claim(cluster, seconds):
    initialized = (NOON + timedelta(seconds=seconds)).isoformat()
    condition = {"type": "Initialized", "status": "True", "lastTransitionTime": initialized}
    metadata = {"creationTimestamp": NOON.isoformat()}
    head = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata}
    cluster.add(head | {"status": {"conditions": [condition]}})


@pytest.fixture
def own_pool(cluster):
    """The plan of a scenario that may share a NodePool, where a launch takes a minute."""
    cluster.node_class()
    cluster.pool("general")
    node_claim(cluster, 60)
    plan = cluster.plan("reuse.in-turn", choices.OWN_POOL)
    assert plan.use is Use.EXCLUSIVE
    return plan


@pytest.mark.parametrize(
    ("plan", "jobs", "max_nodes", "seconds"),
    [
        (Plan(), 1, 10, 400),
        (Plan(), 2, 10, 200),
        (Plan(), 4, 10, 100),
        (Plan(node_count=1), 4, 2, 200),
        (Plan(locks=frozenset(["node-group"])), 4, 10, 400),
        (Plan(locks=frozenset(["cluster"])), 4, 10, 400),
    ],
)
def test_jobs_locks_and_max_nodes_decide_the_time(cluster, plan, jobs, max_nodes, seconds):
    cases, last = cases_of(plan, "abcd"), run_of(*(scenario(name, 100) for name in "abcd"))
    settings = validate({"max_nodes": max_nodes})
    found = estimate(cases, cluster.facts(), settings, jobs, [last])
    assert (found.seconds, found.machine_minutes) == (seconds + NAMESPACE_SECONDS, {})
    assert [(case.ended, case.allotment) for case in cases] == [(False, None)] * 4


def test_the_latest_time_counts_unless_the_scenario_was_interrupted(cluster):
    days = [("passed", 500), ("failed", 100), ("interrupted", 1)]
    runs = [
        run_of(scenario("a", seconds, status=status), started=NOON + timedelta(days=day))
        for day, (status, seconds) in enumerate(days)
    ]
    found = estimate(cases_of(Plan(), "a"), cluster.facts(), validate(), 1, reversed(runs))
    assert found.seconds == 100 + NAMESPACE_SECONDS


@pytest.mark.parametrize(("names", "minutes"), [("ab", 2), ("a", 1.5), ("b", 1.5), ("ba", 2)])
def test_a_shared_node_is_launched_once_whoever_comes_first(cluster, own_pool, names, minutes):
    last = run_of(scenario("a", 90, 90, "node"), scenario("b", 30, 120, "node"))
    found = estimate(cases_of(own_pool, names), cluster.facts(), validate(), 1, [last])
    assert found.machine_minutes == {"c5.large": minutes}


def test_with_no_earlier_run_the_plan_and_the_clusters_launches_decide(cluster, own_pool):
    found = estimate(cases_of(own_pool, "ab"), cluster.facts(), validate(), 1, [])
    assert found.machine_minutes == {own_pool.launches[0]: 1}
    assert found.basis == ["A new node takes 1m, as the cluster's NodeClaims did."]


def test_a_new_scenario_gets_the_instance_type_that_its_like_got(cluster, own_pool):
    last = run_of(scenario("a", 60, 60, "node"))
    found = estimate(cases_of(own_pool, "ba"), cluster.facts(), validate(), 1, [last])
    assert list(found.machine_minutes) == ["c5.large"]


@pytest.mark.parametrize(
    ("use", "minutes"),
    [(Use.EXCLUSIVE, 2), (Use.FRESH, 2 + 2), (Use.CONSUMED, 2 + 10 + 2 + 10)],
)
def test_two_scenarios_on_a_group_share_a_node_unless_they_launch_or_remove_it(
    cluster, use, minutes
):
    group = node_group.plan(Scaled("group=workers", []))
    plan = Plan(nodes={choices.AUTOSCALED: group}, node_count=1, locks=group.locks)
    cases = cases_of(replace(plan, awaits_removal=use is Use.CONSUMED), "ab")
    for case in cases:
        case.demand = Demand(counts_nodes=use is Use.FRESH)
    found = estimate(cases, cluster.facts(), validate(), 4, [])
    assert found.seconds == 60 * minutes + NAMESPACE_SECONDS


def test_the_slow_launch_of_a_gpu_node_counts_only_for_its_kind(cluster):
    def took(name, seconds):
        timing = record.Timing(objective="", title="", phases={JOINING: seconds})
        return scenario(name, seconds, timings=[timing])

    def seconds_with(new):
        plans = enumerate({"gpu": gpu, "plain": plain, "new": new}.items(), 1)
        fresh = Demand(counts_nodes=True)
        cases = [Case(n, None, scenario(name), fresh, plan) for n, (name, plan) in plans]
        last = run_of(took("gpu", 300), took("plain", 40))
        return estimate(cases, cluster.facts(), validate(), 1, [last]).seconds

    plain, gpu = (
        Plan(nodes={choices.AUTOSCALED: group}, node_count=1, launches=(group.launches,))
        for group in (node_group.plan(Scaled(f"group={name}", [])) for name in ("workers", "gpus"))
    )
    assert seconds_with(gpu) - seconds_with(plain) == 300 - 40


def test_a_launch_takes_what_the_last_run_saw_or_else_what_the_node_claims_show(cluster):
    assert launch_delay(cluster.facts(), []) == Delay(120, "which is a guess")
    for seconds in (40, 50, 900):
        node_claim(cluster, seconds)
    assert launch_delay(cluster.facts(), []).seconds == 50
    on_a_new_node = record.Timing(objective="", title="", phases={JOINING: 70, "starting": 5})
    on_an_old_one = record.Timing(objective="gpu", title="", phases={"starting": 5})
    last = scenario("a", timings=[on_a_new_node, on_an_old_one])
    assert launch_delay(cluster.facts(), [last]).seconds == 75


@pytest.mark.parametrize(
    ("args", "seconds"),
    [
        ([], 600),
        (["--scale-down-unneeded-time=2m30s"], 150),
        (["--scale-down-unneeded-time", "1m"], 60),
        (["--scale-down-unneeded-time=$(TIME)"], 600),
        (["--scale-down-unneeded-time=soon"], 600),
    ],
)
def test_an_empty_node_stays_as_long_as_cluster_autoscaler_is_set_to(cluster, args, seconds):
    pod = {"spec": {"containers": [{"name": "main", "image": "autoscaler", "args": args}]}}
    metadata = {"name": "cluster-autoscaler", "namespace": "kube-system"}
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
    cluster.add(head | {"spec": {"template": pod}})
    assert unneeded_delay(cluster.facts(), []).seconds == seconds
