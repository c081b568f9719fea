"""The `kubernetes` package's own ApiClient, over one of our connections."""

import base64
from functools import cache
from typing import Any

import urllib3

from kubevet.cluster.connection import CONNECT_SECONDS, Connection
from kubevet.errors import KubevetError

HANDSHAKE_SECONDS = 30


class _Pool:
    """Replaces the client's own pool, so that each request has our current credentials."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def request(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        pool, headers = self._connection.current()
        headers.update(options.pop("headers", None) or {})
        options["timeout"] = options.get("timeout") or urllib3.Timeout(
            connect=CONNECT_SECONDS, read=None
        )
        return pool.request(method, url, headers=headers, **options)

    def clear(self) -> None:
        """Do nothing, since the connection outlives the client."""


def official_client(connection: Connection) -> Any:
    from kubernetes.client import ApiClient, Configuration

    _reroute_streams()
    configuration = Configuration(host=connection.server)
    configuration.proxy, configuration.kubevet_connection = None, connection
    client = ApiClient(configuration)
    client.rest_client.pool_manager = _Pool(connection)
    return client


@cache
def _reroute_streams() -> None:
    """Patch `kubernetes.stream`, which reads keys from files and silently drops impersonation."""
    from kubernetes.stream import ws_client

    theirs = ws_client.create_websocket

    def create_websocket(configuration: Any, url: str, headers: Any = None) -> Any:
        if not (connection := getattr(configuration, "kubevet_connection", None)):
            return theirs(configuration, url, headers)
        usual = f"{ws_client.V5_CHANNEL_PROTOCOL},{ws_client.V4_CHANNEL_PROTOCOL}"
        return _websocket(connection, url, (headers or {}).get("sec-websocket-protocol", usual))

    ws_client.create_websocket = create_websocket


def _websocket(connection: Connection, url: str, protocols: str) -> Any:
    from websocket import WebSocket

    pool, identity = connection.current()
    given = pool.connection_pool_kw
    tls = {"context": given.get("ssl_context"), "server_hostname": given.get("server_hostname")}
    socket: Any = WebSocket(sslopt={key: value for key, value in tls.items() if value})
    socket.connect(
        url,
        header=[f"{name}: {value}" for name, value in identity.items()],
        subprotocols=protocols.split(","),
        suppress_origin=True,
        timeout=HANDSHAKE_SECONDS,
        **_proxy_of(pool),
    )
    socket.settimeout(None)
    return socket


def _proxy_of(pool: urllib3.PoolManager) -> dict[str, Any]:
    """The proxy options for websocket-client, which reads NO_PROXY unless given its own list."""
    if type(pool) is urllib3.PoolManager:
        return {"http_no_proxy": ["*"]}
    if not (isinstance(pool, urllib3.ProxyManager) and pool.proxy and pool.proxy.scheme == "http"):
        raise KubevetError("A stream to a pod can go through an http:// proxy, and no other kind.")
    place = {"http_proxy_host": pool.proxy.host, "http_proxy_port": pool.proxy.port}
    login = pool.proxy_headers.get("proxy-authorization", "").removeprefix("Basic ")
    credentials = tuple(base64.b64decode(login).decode("latin-1").split(":", 1)) if login else None
    return place | {"http_proxy_auth": credentials, "http_no_proxy": ["none.invalid"]}
