"""From tags and a cluster to a plan."""

import pytest

from kubevet.accelerators.known import ACCELERATORS, NVIDIA


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ("requires.karpenter", "no node class"),
        ("requires.linux", "no node with"),
        ("requires.storage", "cleanup.storage_class"),
        ("requires.pod-eni", "no Amazon VPC CNI"),
        ("requires.spare-windows", "no Windows node that may be disturbed"),
        ("requires.large-image", "eviction.large_image"),
        ("requires.synthetic-nodes", "allow=synthetic-nodes"),
        ("requires.azure", "azure.selector"),
        ("disruptive", "allow=disruptive"),
        ("machines.11", "max_nodes"),
    ],
)
def test_an_empty_cluster_skips_with_the_reason(bare, tags, words):
    assert words in bare.plan(tags).skip


def test_what_is_expected_is_an_error_and_no_skip(bare):
    plan = bare.plan("requires.ec2", expect="karpenter")
    assert (plan.skip, plan.error.split(",")[0]) == ("", "The settings expect karpenter")


def test_an_unknown_capability_or_class_is_named(bare):
    bare.node_class()
    assert "Did you mean 'karpenter'?" in bare.plan("requires.karpentr").error
    wrong = bare.plan("requires.karpenter", machines={"node_class": "defalt"})
    assert "Did you mean 'default'?" in wrong.error


def test_a_plan_counts_machines_and_names_their_kind(bare):
    bare.node_class()
    plan = bare.plan("requires.karpenter machines.2", NVIDIA)
    assert (plan.skip, plan.machines, plan.holds) == ("", 2, set())
    assert plan.launches == ["any with an NVIDIA GPU, but g6f (up to 8 vCPUs)"]
    assert bare.plan("read-only").machines == 0


def test_large_hardware_needs_its_opt_in(bare):
    bare.node_class()
    efa = ACCELERATORS["EFA interface"]
    assert "allow=expensive" in bare.plan("requires.ec2", efa).skip
    assert bare.plan("requires.ec2", efa, allow="expensive").skip == ""


def test_a_team_pool_is_held_and_must_promise_cleanup(bare):
    bare.node_class()
    bare.pool("eager")
    bare.pool("steady", outer={"disruption": {"consolidateAfter": "Never"}})
    assert bare.plan("requires.team-pool", cleanup={"pool": "eager"}).holds == {"pool-eager"}
    assert "Never" in bare.plan("requires.team-pool", cleanup={"pool": "steady"}).skip


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ("reuse.first reuse.last", "exclude each other"),
        ("reuse.side-by-side machines.2", "is for one machine"),
    ],
)
def test_reuse_tags_that_cannot_both_hold(bare, tags, words):
    assert words in bare.plan(tags).error
