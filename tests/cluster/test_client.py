import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from proxy import LOSE_REPLY, PASS, UNAUTHORIZED, UNAVAILABLE, Refuse, TroubleProxy, in_turn
from samples import config_map, manifest, new_namespace
from sites import SHARES_A_PLANE

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import client as client_module
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.echoes import without_echoes
from kubevet.cluster.errors import ApiError, Unreachable
from kubevet.cluster.kinds import CONFIG_MAP
from kubevet.errors import KubevetError

pytestmark = SHARES_A_PLANE


@pytest.fixture
def proxy(plane):
    with TroubleProxy(plane) as proxy:
        yield proxy


@pytest.fixture
def client(plane, proxy):
    return Client(Connection(proxy.cluster, plane.user))


@pytest.fixture
def space(plane):
    return new_namespace(plane.client)


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which pass on a clock of its own."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken))
    monkeypatch.setattr(client_module, "time", clock)
    return taken


def ours(client, space, **options):
    return [each.name for each in client.each(CONFIG_MAP, space, labels="ours", **options)]


def fill(client, space, names):
    for name in names:
        client.create(config_map(name, space, {"ours": "yes"}))


@pytest.mark.parametrize("write", ["create", "apply", "patch"])
def test_an_unknown_field_is_refused_at_once(client, proxy, space, write):
    existing = client.create(config_map("there", space))
    proxy.seen.clear()
    with pytest.raises(ApiError, match="datum"):
        if write == "patch":
            client.patch(existing, {"datum": {}})
        else:
            getattr(client, write)(config_map("new", space) | {"datum": {"a": "b"}})
    assert len(proxy.requests) == 1
    assert client.find(CONFIG_MAP, "new", space) is None


def test_apply_keeps_any_text(plane, space):
    @settings(max_examples=40)
    @given(st.text())
    @example("\U0001f680 \x7f \x85 \u2028 \ufffe a: {b} # \\u0041")
    def check(text):
        applied = plane.client.apply(config_map("text", space, text=text))
        assert applied.get("data", "text") == text

    check()


def test_a_dry_run_stores_nothing(client, space):
    assert client.create(config_map("dry", space), dry_run=True).name == "dry"
    assert client.find(CONFIG_MAP, "dry", space) is None


def test_a_namesake_is_neither_deleted_nor_patched(client, space):
    old = client.create(config_map("same", space))
    assert client.delete(old)
    assert not client.delete(old)
    new = client.create(config_map("same", space, owner="someone else"))
    assert not client.delete(old)
    with pytest.raises(ApiError, match=r"(?i)uid"):
        client.patch(old, {"data": {"owner": "us"}})
    assert client.find(CONFIG_MAP, "same", space).raw == new.raw


def test_a_locked_write_spares_an_object_that_has_changed(client, space):
    old = client.create(config_map("map", space))
    new = client.patch(old, {"data": {"a": "1"}}, locked=True)
    with pytest.raises(ApiError) as refusal:
        client.patch(old, {"data": {"a": "2"}}, locked=True)
    assert (refusal.value.status, refusal.value.reason) == (409, "Conflict")
    assert not client.delete(old, locked=True)
    assert client.delete(new, locked=True)


def test_a_list_comes_in_pages(client, proxy, space):
    fill(client, space, "abcde")
    proxy.seen.clear()
    assert ours(client, space, limit=2) == list("abcde")
    assert ["continue" in request.query for request in proxy.seen][:3] == [False, True, True]
    assert client.first(CONFIG_MAP, space, labels="ours").name == "a"
    assert client.first(CONFIG_MAP, space, labels="theirs") is None


def test_an_expired_continue_token_restarts_the_list_without_repeats(client, proxy, space):
    fill(client, space, "abcde")
    proxy.trouble = in_turn(PASS, Refuse(410), when=lambda request: "continue" in request.query)
    assert ours(client, space, limit=2) == list("abcde")


def test_a_list_that_always_expires_fails(client, proxy, space):
    fill(client, space, "abc")
    proxy.trouble = lambda request: Refuse(410) if "continue" in request.query else PASS
    with pytest.raises(ApiError, match="410"):
        ours(client, space, limit=2)


def test_kinds_are_discovered(client, space):
    quota = {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"name": "a", "namespace": space},
    }
    assert client.create(quota).path == f"/api/v1/namespaces/{space}/limitranges/a"
    with pytest.raises(KubevetError, match=r"no LimitRnage in v1\. Did you mean 'LimitRange'"):
        client.create(quota | {"kind": "LimitRnage"})
    with pytest.raises(KubevetError, match="needs an apiVersion and a kind"):
        client.create({"metadata": {"name": "a"}})
    assert client.serves(kinds.BUDGET)
    assert not client.serves(replace(kinds.BUDGET, api_version="example.com/v1"))
    assert list(client.each(GPU_POLICY)) == []


def test_throttling_and_server_errors_are_waited_out(client, proxy, space, pauses):
    proxy.trouble = in_turn(*map(Refuse, (500, 502, 503, 504)), Refuse(429, retry_after=7))
    assert client.create(config_map("late", space)).name == "late"
    assert pauses == [0.05, 0.1, 0.2, 0.4, 7]


def test_a_request_for_a_kubelet_waits_out_the_api_servers_troubles_alone(client, proxy, pauses):
    proxy.trouble = in_turn(Refuse(429), LOSE_REPLY, Refuse(500))
    with pytest.raises(ApiError) as raised:
        client.send("GET", "/version", relayed=True)
    assert raised.value.status == 500


def test_patience_ends(client, proxy, pauses):
    proxy.trouble = lambda request: UNAVAILABLE
    with pytest.raises(ApiError, match="503"):
        client.send("GET", "/api")
    assert client.patience - 2 < sum(pauses) <= client.patience
    proxy.trouble = lambda request: LOSE_REPLY
    with pytest.raises(Unreachable, match="closed connection without response"):
        client.send("GET", "/api", patience=0)


@pytest.mark.parametrize("status", [400, 403, 404, 409, 422])
def test_a_refusal_is_not_retried(client, proxy, status):
    proxy.trouble = in_turn(Refuse(status))
    with pytest.raises(ApiError, match=str(status)):
        client.send("GET", "/api")


def test_a_403_is_waited_out_only_just_after_a_restart(client, proxy, pauses):
    client.lost(ConnectionRefusedError())
    proxy.trouble = in_turn(Refuse(403), Refuse(403))
    assert client.request("GET", "/api")["versions"] == ["v1"]
    proxy.trouble = lambda request: Refuse(403)
    with pytest.raises(ApiError, match="403"):
        client.send("GET", "/api")
    assert sum(pauses) < 2 * client_module.WARM_UP_SECONDS


def test_a_restarted_server_warms_up_from_its_first_answer(client, proxy, pauses):
    client.lost(ConnectionRefusedError())
    pauses.append(30)  # its port is open long before it serves
    proxy.trouble = in_turn(Refuse(403), Refuse(403))
    assert client.request("GET", "/api")["versions"] == ["v1"]


def test_a_401_is_retried_once(client, proxy):
    proxy.trouble = in_turn(UNAUTHORIZED)
    assert client.request("GET", "/api")["versions"] == ["v1"]
    proxy.trouble = in_turn(UNAUTHORIZED, UNAUTHORIZED)
    with pytest.raises(ApiError, match="credentials are wrong or have expired"):
        client.send("GET", "/api")


def test_lost_replies(client, proxy, space):
    proxy.trouble = in_turn(LOSE_REPLY)
    with pytest.raises(ApiError) as refusal:
        client.create(config_map("map", space))
    assert refusal.value.reason == "AlreadyExists"
    proxy.trouble = in_turn(LOSE_REPLY)
    applied = client.apply(config_map("map", space, a="1"))
    assert applied.get("data") == {"a": "1"}
    proxy.trouble = in_turn(LOSE_REPLY)
    assert not client.delete(applied)
    assert client.find(CONFIG_MAP, "map", space) is None


@pytest.mark.parametrize(
    "body", [b"", b"<html>", b"[]", b'{"message": null}', b'{"message": "no", "details": ["x"]}']
)
def test_any_error_body_is_understood(body):
    error = ApiError("GET /api", 502, body, retry_after="Wed, 21 Oct 2015 07:28:00 GMT")
    assert (error.retryable, error.causes, error.retry_after) == (True, [], 0)


def test_a_budget_refuses_an_eviction_as_a_result(plane, client, proxy, space):
    def budget(name):
        spec = {"minAvailable": 1, "selector": {}}
        made = client.create(manifest(kinds.BUDGET, name, space, spec=spec))
        counted = lambda: plane.client.find(kinds.BUDGET, name, space).status  # noqa: E731
        plane.wait(lambda: counted().get("observedGeneration"), "disruption controller")
        return made

    client.apply(manifest(kinds.SERVICE_ACCOUNT, "default", space))
    spec = {"containers": [{"name": "main", "image": "none"}], "schedulerName": "none"}
    pod = client.create(manifest(kinds.POD, "pod", space, spec=spec))
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    client.patch(pod, {"status": running}, part="status")

    first = budget("first")
    assert "disruption budget" in client.evict(pod).message
    second = budget("second")
    with pytest.raises(ApiError, match="more than one PodDisruptionBudget"):
        client.evict(pod)
    assert proxy.requests.count(("POST", f"{pod.path}/eviction")) == 2

    assert client.delete(first) and client.delete(second)
    assert client.evict(pod) is None
    assert client.find(kinds.POD, "pod", space) is None
    assert client.evict(pod) is None


def test_threads_share_a_client(plane, space):
    names = [f"map-{number:02}" for number in range(48)]
    with ThreadPoolExecutor(16) as pool:
        made = pool.map(lambda name: plane.client.create(config_map(name, space)).name, names)
    assert list(made) == names


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_go_on(plane, space):
    client = Client(Connection(plane.cluster, plane.user), patience=0).contact()
    with client.connection._lock:  # as if another thread were renewing the credentials
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(30)
                fill(client, space, "ab")
            finally:
                os._exit(0)
    fill(client, space, "cd")
    os.waitpid(child, 0)
    assert ours(client, space) == list("abcd")


def test_the_servers_refusal_does_not_repeat_a_variables_value(client, space):
    container = {"name": "c", "image": "c", "env": [{"name": "A", "value": "Tr0ub4dor"}]}
    pod = manifest(kinds.POD, "p", space, spec={"containers": [container]})
    pod["spec"]["hostname"] = "PW=Tr0ub4dor"
    with pytest.raises(ApiError, match=r'"PW=\(left out\)"'):
        client.create(pod)


def test_a_refusal_does_not_repeat_a_line_of_user_data():
    sent = {"spec": {"userData": "#!/bin/sh\nJOIN=Tr0ub4dor\n"}}
    split = {"stringData": {"password": "abc", "Tail$!": None}}
    assert without_echoes('Invalid value: "Tail$!"', split) == 'Invalid value: "(left out)"'
    assert without_echoes("line 2: JOIN=Tr0ub4dor", sent) == "line 2: (left out)"
