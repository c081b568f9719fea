import threading
from types import SimpleNamespace

import pytest
from proxy import (
    EXPIRE,
    HANG_UP,
    LOSE_REPLY,
    PASS,
    STALL,
    UNAUTHORIZED,
    UNAVAILABLE,
    Refuse,
    TroubleProxy,
    in_turn,
)
from samples import Watched, config_map, new_namespace, reader
from sites import SHARES_A_PLANE

from kubevet.cluster import informer as informer_module
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.errors import ApiError
from kubevet.cluster.kinds import CONFIG_MAP

pytestmark = SHARES_A_PLANE


def is_watch(request):
    return request.watch


def stalls(request):
    return STALL if request.watch else PASS


@pytest.fixture
def proxy(plane):
    with TroubleProxy(plane) as proxy:
        yield proxy


@pytest.fixture
def space(plane):
    return new_namespace(plane.client)


@pytest.fixture
def put(plane, space):
    return lambda name, **data: plane.client.apply(config_map(name, space, {"ours": ""}, **data))


@pytest.fixture
def watch(plane, proxy, space, request, monkeypatch):
    monkeypatch.setattr(informer_module, "PAUSE_SECONDS", 0.02)

    def start(user=plane.user, patience=60, **options):
        client = Client(Connection(proxy.cluster, user), patience)
        maps = Watched(client, CONFIG_MAP, space, labels="ours", **options)
        request.addfinalizer(maps.stop)
        return maps

    return start


def story(maps):
    return [(obj.name, obj.get("data", "n"), gone) for obj, gone in maps.history()]


def test_it_lists_and_then_follows(plane, space, put, watch):
    first = put("a", n="1")
    maps = watch()
    assert maps.names() == ["a"]
    plane.client.create(config_map("theirs", space))
    put("a", n="2")
    plane.client.delete(first)
    put("b", n="x" * 300_000)
    maps.until(lambda: maps.names() == ["b"])
    assert story(maps)[:3] == [("a", "1", False), ("a", "2", False), ("a", "2", True)]
    assert [obj.name for obj in maps.ever()] == ["a", "b"]
    assert maps.gaps == 0


def test_an_object_that_loses_its_label_leaves(plane, put, watch):
    obj = put("a")
    maps = watch(remember=False)
    plane.client.patch(obj, {"metadata": {"labels": None}})
    maps.until(lambda: maps() == [])
    assert maps.history() == []


@pytest.mark.parametrize(
    "trouble", [Refuse(429, 0), UNAVAILABLE, UNAUTHORIZED, LOSE_REPLY, HANG_UP]
)
def test_no_change_is_missed_across_trouble(plane, proxy, put, watch, trouble):
    proxy.trouble = stalls
    maps = watch()
    proxy.wait(lambda: proxy.watches)
    plane.client.delete(put("brief", n="1"))
    proxy.trouble = in_turn(trouble, trouble, trouble, when=is_watch)
    proxy.cut_watches()
    maps.until(lambda: story(maps) == [("brief", "1", False), ("brief", "1", True)])
    assert (maps(), maps.gaps) == ([], 0)


def test_a_silent_stall_is_noticed(proxy, put, watch, monkeypatch):
    monkeypatch.setattr(informer_module, "WATCH_SECONDS", 1)
    proxy.trouble = in_turn(STALL, when=is_watch)
    maps = watch()
    put("a", n="1")
    put("a", n="2")
    maps.until(lambda: story(maps) == [("a", "1", False), ("a", "2", False)])
    assert maps.gaps == 0


@pytest.mark.parametrize("expiry", [EXPIRE, Refuse(410)])
def test_an_expired_watch_is_a_gap_and_lists_again(plane, proxy, put, watch, expiry):
    old = put("old", n="1")
    proxy.trouble = stalls
    maps = watch()
    proxy.wait(lambda: proxy.watches)
    plane.client.delete(old)
    plane.client.delete(put("unseen"))
    proxy.trouble = in_turn(expiry, when=is_watch)
    proxy.cut_watches()
    proxy.wait(lambda: sum(map(is_watch, proxy.seen)) == 3)
    put("new", n="2")
    maps.until(lambda: maps.names() == ["new"])
    assert story(maps) == [("old", "1", False), ("old", "1", True), ("new", "2", False)]
    assert maps.gaps == 1


def test_a_list_whose_pages_expire_is_started_again(proxy, put, watch):
    put("a")
    proxy.trouble = in_turn(Refuse(410))
    assert watch().names() == ["a"]


def test_it_pauses_and_polls_where_watches_end_at_once(proxy, put, watch, monkeypatch):
    monkeypatch.setattr(informer_module, "time", SimpleNamespace(monotonic=lambda: 1.0))
    proxy.trouble = lambda request: HANG_UP
    maps = watch()
    pauses, wait = [], maps._stopped.wait
    monkeypatch.setattr(maps._stopped, "wait", lambda pause: pauses.append(pause) or wait(pause))
    proxy.wait(lambda: len(pauses) > 2)
    assert min(pauses) >= informer_module.PAUSE_SECONDS
    put("a")
    maps.until(lambda: maps.names() == ["a"])


def test_a_forbidden_watch_fails_in_the_servers_words(plane, space, watch):
    maps = watch(reader(plane, space, "list"))
    with pytest.raises(ApiError, match='cannot watch resource "configmaps"'):
        maps.until(lambda: maps() is None)


def test_a_forbidden_list_fails_at_once(plane, watch):
    with pytest.raises(ApiError, match='cannot list resource "configmaps"'):
        watch(plane.user | {"as": "nobody"})


def test_a_stale_copy_is_withheld_until_the_server_is_back(proxy, put, watch):
    proxy.trouble = lambda request: UNAVAILABLE if request.watch else PASS
    maps = watch(patience=0)
    with pytest.raises(ApiError, match="503"):
        maps.until(lambda: maps() is None)
    put("a")
    proxy.trouble = lambda request: PASS
    maps.until(maps.history)
    assert maps.names() == ["a"]


def test_a_failing_callback_is_not_silent(put, watch):
    failures = [RuntimeError("a bug")]

    def fail_once():
        if failures:
            raise failures.pop()

    maps = watch()
    maps.also = fail_once
    put("a")
    with pytest.raises(RuntimeError, match="a bug"):
        maps.until(lambda: maps() is None)


def test_notes_and_lists_never_go_backwards(plane, proxy, put, watch):
    proxy.trouble = stalls
    maps = watch()
    proxy.wait(lambda: proxy.watches)
    old, new = put("a", n="1"), put("a", n="2")
    maps.note(new)
    maps.note(old)
    assert [obj.version for obj in maps()] == [new.version]

    put("a", n="3")
    plane.client.delete(new)
    maps.refresh()
    maps.note(new)
    assert maps() == []

    # The watch now tells what came before that list.
    seen = []
    maps.also = lambda: seen.append(maps.names())
    proxy.trouble = lambda request: PASS
    proxy.cut_watches()
    put("b", n="4")
    maps.until(lambda: ("a", "3", True) in story(maps) and maps.names() == ["b"])
    assert not any("a" in names for names in seen)
    assert story(maps) == [
        *(("a", n, False) for n in "123"),
        ("a", "3", True),
        ("b", "4", False),
    ]


def test_stop_ends_the_thread_and_the_connection(proxy, watch, monkeypatch):
    monkeypatch.setattr(informer_module, "WATCH_SECONDS", 3600)
    before = set(threading.enumerate())
    maps = watch()
    (thread,) = (each for each in set(threading.enumerate()) - before if "configmaps" in each.name)
    proxy.wait(lambda: proxy.watches)
    maps.stop()
    thread.join(30)
    assert not thread.is_alive()
    proxy.wait(lambda: not proxy.watches)
    assert maps() == []
