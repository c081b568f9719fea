"""A pass needs evidence: every version in a window, no gap, and nothing owed to our own expiry."""

import time
from itertools import count

import pytest
from proxy import EXPIRE, PASS, STALL, UNAVAILABLE, TroubleProxy, in_turn

from kubevet.cluster import informer, kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import ApiInventory
from kubevet.errors import Inconclusive, KubevetError
from kubevet.scenario import Every, checks, hold_window, waits
from kubevet.scenario.fields import field_that
from kubevet.scenario.waits import Unmet, Waiter
from kubevet.settings import validate

GOOD = Every(field_that("data.state", "equal to", "good"))
_numbers = count()


class Held:
    """A ConfigMap that a waiter watches through a proxy, and that the test changes directly."""

    def __init__(self, plane, proxy):
        self.plane, self.proxy = plane, proxy
        metadata = {"name": f"held-{next(_numbers)}", "namespace": "default"}
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        self.obj = plane.client.create(head | {"data": {"state": "good"}})
        client, settings = Client(Connection(proxy.cluster, plane.user)), validate({})
        self.box = Waiter(client, settings, ClusterFacts(ApiInventory(client), []))
        self.source = self.box.named(kinds.CONFIG_MAP, self.obj.name, "default")
        proxy.wait(lambda: proxy.watches)

    def set(self, *states):
        for state in states:
            self.plane.client.patch(self.obj, {"data": {"state": state}})

    def hold(self, meanwhile):
        """`meanwhile` happens just after the first look, and so between two."""
        pending = [meanwhile]

        def look():
            found = self.source()
            while pending:
                pending.pop()()
            return found

        self.box.consistently(look, GOOD, during="0.2s")

    def replace_the_watch(self, *troubles):
        """Returns once a watch has got through after those."""
        before = sum(request.watch for request in self.proxy.seen)
        self.proxy.trouble = in_turn(*troubles, when=lambda request: request.watch)
        self.proxy.cut_watches()
        wanted = before + len(troubles) + (STALL not in troubles)
        self.proxy.wait(lambda: sum(request.watch for request in self.proxy.seen) >= wanted)


@pytest.fixture
def held(plane):
    with TroubleProxy(plane) as proxy:
        held = Held(plane, proxy)
        yield held
        held.box.stop_watching()


def test_changes_that_keep_the_promise_pass_and_earlier_states_do_not_count(held):
    held.set("bad", "good")
    held.source.refresh()
    held.hold(lambda: held.plane.client.patch(held.obj, {"data": {"other": "thing"}}))
    assert held.source()[0].raw["data"] == {"state": "good", "other": "thing"}


def test_a_state_from_before_the_window_does_not_count_though_the_watch_lags(held):
    held.set("bad")
    held.source.refresh()
    held.replace_the_watch(STALL)
    held.set("good")
    held.hold(held.replace_the_watch)
    assert held.source()[0].raw["data"] == {"state": "good"}


def test_good_bad_good_between_two_looks_fails(held):
    with pytest.raises(Unmet, match='has "bad"'):
        held.hold(lambda: held.set("bad", "good"))


def test_a_change_that_the_watch_tells_only_after_the_window_fails(held):
    def while_the_watch_is_refused():
        held.proxy.trouble = in_turn(*[UNAVAILABLE] * 4, when=lambda request: request.watch)
        held.proxy.cut_watches()
        held.set("bad", "good")

    with pytest.raises(Unmet, match='has "bad"'):
        held.hold(while_the_watch_is_refused)


def test_an_expired_watch_is_inconclusive(held):
    with pytest.raises(Inconclusive, match="the watch of configmaps has a gap"):
        held.hold(lambda: held.replace_the_watch(EXPIRE))


def test_an_outage_is_inconclusive(held, monkeypatch):
    monkeypatch.setattr(informer, "OUTAGE_SECONDS", 0)
    with pytest.raises(Inconclusive, match="has a gap"):
        held.hold(lambda: held.replace_the_watch(UNAVAILABLE, UNAVAILABLE))


def test_a_watch_that_never_catches_up_is_inconclusive(held, monkeypatch):
    def stall():
        held.replace_the_watch(STALL)
        held.set("bad", "good")

    monkeypatch.setattr(waits, "WATCH_SECONDS", -waits.OUTAGE_SECONDS)
    with pytest.raises(Inconclusive, match="fell behind"):
        held.hold(stall)


def test_a_pause_of_this_process_is_inconclusive(held, monkeypatch):
    real = time.time
    with pytest.raises(Inconclusive, match="nothing was seen of the cluster for 3"):
        held.hold(lambda: monkeypatch.setattr(hold_window.time, "time", lambda: real() + 30))


def test_one_failed_renewal_of_credentials_does_not_end_a_watch(held, monkeypatch):
    send, failures = held.box.client.connection.send, [KubevetError("The plugin failed.")]

    def failing_once(*request):
        if failures:
            raise failures.pop()
        return send(*request)

    monkeypatch.setattr(held.box.client.connection, "send", failing_once)
    held.proxy.trouble = lambda _: PASS
    held.proxy.cut_watches()
    held.set("renewed")
    renewed = Every(field_that("data.state", "equal to", "renewed"))
    held.box.eventually(held.source, renewed, within="30s")
    held.box.catch_up(held.source)
    assert failures == []


def test_what_goes_by_the_sandboxs_own_expiry_is_no_pass(bare):
    box = bare.sandbox(lifetime="3s")
    (budget,) = box.apply("budget", name="b", minimum=1)
    source = box.named(budget.kind, budget.name, box.namespace)
    with pytest.raises(Inconclusive, match="its objects expired after 3s"):
        box.eventually(source, checks.none_left("budget"), within="1m")


@pytest.mark.parametrize("end", ["evict", "remove"])
def test_a_pod_that_a_step_has_ended_is_not_found_as_it_was_though_the_watch_lags(bare, end):
    box = bare.sandbox()
    (pod,) = box.apply("pod", name="workload")
    box.watch(kinds.POD).stop()
    box.refresh()
    assert pod.uid in {each.uid for each in box.all_pods()}
    getattr(box, end)(pod)
    assert not [each for each in box.all_pods() if each.uid == pod.uid and not each.terminating]
