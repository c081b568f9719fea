"""No node is disturbed or removed under another team's pod."""

import pytest
from sites import until

from kubevet.cluster import kinds
from kubevet.cluster.names import POOL, SANDBOX
from kubevet.errors import Inconclusive, KubevetError, NotAllowed
from kubevet.nodes.choices import OWN_POOL
from kubevet.nodes.new_in_group import Launched
from kubevet.nodes.scaling import Scaled
from kubevet.registry import EXTENSIONS
from kubevet.scenario.providing import provide_nodes
from kubevet.scenario.read_back import require_bounded_pool
from kubevet.scenario.sweep import leftovers, sweep
from kubevet.scenario.teardown import Spared, tear_down
from kubevet.scenario.workloads import cordon, drain

TAINT = {"spec": {"taints": [{"key": "any", "effect": "NoExecute"}]}}


def pod_on(bare, node, **metadata):
    spec = {"nodeName": node.name, "containers": [{"name": "main", "image": "theirs"}]}
    metadata = {"generateName": "theirs-", "namespace": "default"} | metadata
    return bare.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


@pytest.fixture
def group(bare):
    """A sandbox on a node group, with a node that is older than the run and one that is newer."""
    old, box = bare.node("old", {"group": "a"}), bare.sandbox()
    box.node_set = Launched(box, Scaled("group=a", []))
    box.door.sources.append(box.node_set)
    box.apply("pod", name="waiting")
    box.refresh()
    yield box, old, bare.node("new", {"group": "a"})
    tear_down(box, keep=True)
    bare.client.send("DELETE", kinds.POD.path(box.namespace), gracePeriodSeconds=0)


def stored(bare, obj):
    return bare.client.find(obj.kind, obj.name, obj.namespace)


def test_a_node_that_the_plan_did_not_give_is_never_changed(bare, group):
    box, old, _ = group
    for node in (old, bare.node("elsewhere", {"group": "b"})):
        with pytest.raises(KubevetError, match="left alone"):
            box.patch(node, TAINT)
        assert not (
            stored(bare, node).tainted("any") or stored(bare, node).spec.get("unschedulable")
        )


def test_a_node_that_joined_while_no_pod_of_ours_waited_is_the_teams(bare):
    bare.node("old", {"group": "a"})
    box = bare.sandbox()
    box.node_set = Launched(box, Scaled("group=a", []))
    box.door.sources.append(box.node_set)
    joined = bare.node("joined", {"group": "a"})
    box.node_set.place()
    assert box.node_set.avoided == ["joined", "old"]
    with pytest.raises(Inconclusive, match="not launched for this run"):
        box.patch(joined, TAINT)
    # The node controller lifts the taint that every new node has, at a moment of its own.
    assert stored(bare, joined).spec in (joined.spec, {})


def test_our_node_pool_goes_with_the_expiry_job(bare):
    bare.node_class()
    provide_nodes(box := bare.sandbox(), OWN_POOL)
    with pytest.raises(KubevetError, match="one of kubevet's guards"):
        box.remove(bare.client.find(kinds.SERVICE, "kubevet-expiry", box.namespace))
    bare.client.delete(bare.client.find(kinds.JOB, "kubevet-expiry", box.namespace))
    until(bare.client, kinds.NODE_POOL, lambda pools: not pools, labels=f"{SANDBOX}={box.name}")


def test_a_node_is_closed_before_the_look_and_left_to_whoever_is_on_it(bare, group):
    box, _, new = group
    theirs = pod_on(bare, new)
    with pytest.raises(Inconclusive, match=f"{theirs} is on node new"):
        box.patch(new, TAINT)
    assert (stored(bare, new).tainted("any"), stored(bare, new).spec["unschedulable"]) == (
        False,
        True,
    )
    assert tear_down(box, keep=True) == []
    assert "unschedulable" not in stored(bare, new).spec


def test_a_teams_step_cannot_change_a_groups_node(bare, group):
    box, _, new = group
    with pytest.raises(KubevetError, match="not this scenario's"):
        box.change(new, TAINT)
    assert stored(bare, new).spec == new.spec


def test_a_node_that_the_autoscaler_is_removing_gives_no_verdict(bare, group):
    box, _, new = group
    bare.client.delete(new)
    with pytest.raises(Inconclusive, match="is removing node new"):
        box.door.enter(new)


@pytest.mark.parametrize("after_ours", [False, True])
def test_someone_elses_cordon_is_not_lifted(bare, group, after_ours):
    box, _, new = group
    if after_ours:
        cordon(box, new, closed=True)
    by_kubectl = {"content_type": "application/merge-patch+json", "fieldManager": "kubectl"}
    for value in (None, True):
        bare.client.send("PATCH", new.path, {"spec": {"unschedulable": value}}, **by_kubectl)
    cordon(box, new, closed=True)
    with pytest.raises(Inconclusive, match="someone else has cordoned"):
        cordon(box, new, closed=False)
    tear_down(box, keep=True)
    assert stored(bare, new).spec["unschedulable"]


def test_a_finished_pod_of_the_teams_is_in_the_way_of_a_no_execute_taint_alone(bare, group):
    box, _, new = group
    bare.client.patch(pod_on(bare, new), {"status": {"phase": "Succeeded"}}, part="status")

    def taint(effect):
        added = {"key": "example.com/any", "effect": effect}
        box.rewrite(new, lambda latest: {"spec": {"taints": [*latest.taints, added]}})

    taint("NoSchedule")
    with pytest.raises(Inconclusive, match="would delete the finished Pod default/theirs"):
        taint("NoExecute")
    assert {each["effect"] for each in stored(bare, new).taints} == {"NoSchedule"}


def test_a_pod_that_comes_despite_the_cordon_ends_the_wait(bare, group):
    box, _, new = group
    owner = new.reference | {"controller": True}
    pod_on(bare, new, ownerReferences=[owner])
    cordon(box, new, closed=True)
    box.door.keep_watch()
    pod_on(bare, new)
    box.refresh()
    with pytest.raises(Inconclusive):
        box.door.keep_watch()


def test_our_node_pool_is_left_to_a_pod_that_tolerates_its_taint(bare):
    node_class = bare.node_class()
    provide_nodes(box := bare.sandbox(), OWN_POOL)
    (pool,) = box.node_set.pools
    theirs = pod_on(bare, node := bare.node("ours", {POOL: pool.name}))
    for disturb in (lambda: box.remove(pool), lambda: box.node_set.drift(node_class, {}, [])):
        with pytest.raises(Inconclusive):
            disturb()
    (line,) = tear_down(box)
    assert isinstance(line, Spared)
    assert f"{theirs} runs on its node ours" in line
    assert "ownerReferences" not in stored(bare, pool).metadata
    assert stored(bare, pool).spec["limits"]["cpu"] == 0

    def swept():
        objects = leftovers(bare.client, EXTENSIONS)[box.session.id]
        return sweep(bare.client, f"kubevet.dev/run={box.session.id}", objects, 60)

    assert swept() == [line]
    for each in (theirs, node):
        bare.client.delete(each, grace=0)
    until(bare.client, kinds.NODE, lambda nodes: not nodes)
    assert (swept(), stored(bare, pool)) == ([], None)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"expireAfter": "720h"}, "expireAfter"),
        ({"expireAfter": "Never"}, "expireAfter"),
        ({"taints": []}, "taints"),
    ],
)
def test_a_node_pool_counts_only_as_it_was_stored(cluster, change, field):
    taint = {"key": "ours", "effect": "NoSchedule"}
    sent, outer = {"expireAfter": "600s", "taints": [taint]}, {"limits": {"cpu": 8}}
    require_bounded_pool(cluster.pool("sent", outer=outer, **sent), 600, taint)
    with pytest.raises(NotAllowed, match=f"changed the {field} of"):
        require_bounded_pool(cluster.pool("stored", outer=outer, **sent | change), 600, taint)


def test_a_taint_that_sets_one_node_of_a_group_apart_is_not_tolerated(bare):
    usual, apart = ({"key": key, "effect": "NoSchedule"} for key in ("team", "quarantine"))
    for name, taints in {"usual": [usual], "apart": [usual, apart]}.items():
        bare.client.patch(bare.node(name, {"group": "c"}), {"spec": {"taints": taints}})
    nodes = Launched(bare.sandbox(), Scaled("group=c", []))
    assert [each["key"] for each in nodes.tolerations] == ["team"]


def test_a_drain_that_would_evict_the_neighbour_is_the_scenarios_mistake(bare, group):
    box, _, new = group
    (pod,) = box.render("pod", name="neighbour", fate="stays")
    pod["spec"]["nodeName"] = new.name
    box.submit([pod])
    box.refresh()
    with pytest.raises(KubevetError, match="neighbour is meant to stay"):
        drain(box, new)
