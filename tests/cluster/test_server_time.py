from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import proxy as proxy_module
import pytest
from proxy import TroubleProxy
from sites import SHARES_A_PLANE

from kubevet.cluster import client as client_module
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.errors import KubevetError

pytestmark = SHARES_A_PLANE

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def server(plane, monkeypatch):
    """A client whose server says `date`, and whose monotonic clock reads `seconds`."""
    state = SimpleNamespace(date="Wed, 01 Jan 2020 12:00:00 GMT", seconds=5)
    reply = proxy_module._Handler.reply

    def dated(handler, status, headers, body):
        others = [each for each in headers if each[0] != "Date"]
        reply(handler, status, others + ([("Date", state.date)] if state.date else []), body)

    monkeypatch.setattr(proxy_module._Handler, "reply", dated)
    monkeypatch.setattr(client_module, "time", SimpleNamespace(monotonic=lambda: state.seconds))
    with TroubleProxy(plane) as proxy:
        state.client = Client(Connection(proxy.cluster, plane.user))
        yield state


def test_the_time_is_the_servers_and_advances_between_answers(server):
    assert server.client.now() == NOON
    server.seconds += 90
    assert server.client.now() == NOON + timedelta(seconds=90)


def test_the_time_follows_the_server_but_never_backwards(server):
    assert server.client.now() == NOON
    server.date = "Wed, 01 Jan 2020 11:00:00 GMT"
    server.client.contact()
    assert server.client.now() == NOON
    server.date = "Wed, 01 Jan 2020 14:00:00 GMT"
    server.client.contact()
    assert server.client.now() == NOON + timedelta(hours=2)


def test_the_local_clock_never_stands_in_for_a_server_that_tells_no_time(server):
    server.date = None
    with pytest.raises(KubevetError, match="no Date header"):
        server.client.now()
