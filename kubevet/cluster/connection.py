"""From kubeconfig entries to authenticated HTTP, through the official client's loader and pool.

Where that client differs from kubectl (proxies, impersonation, failing plugins), kubectl wins.
"""

import base64
import os
import ssl
import tempfile
import threading
import weakref
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3

from kubevet import __version__
from kubevet.cluster.credentials import current_credentials, impersonation
from kubevet.cluster.errors import NoCredentials
from kubevet.cluster.objects import Json
from kubevet.cluster.proxies import set_proxy
from kubevet.errors import KubevetError

CONNECT_SECONDS = 5
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class Connection:
    """One server and one identity; safe to share between threads, and across a fork."""

    def __init__(self, cluster: Json, user: Json) -> None:
        url = _server_url(cluster.get("server"))
        self.server: str = url._replace(auth=None).url.rstrip("/")
        """The server's URL without any login, so that messages can quote it."""
        self.authority = b""
        """The server's CA certificates, as PEM; empty if the system's are used."""
        self._login = unquote(url.auth or "")
        self._cluster = _with_absolute_paths(cluster, *_FILES)
        self._cluster["server"] = self.server
        self._user = _with_absolute_paths(user, *_FILES)
        self._folder = Path(user.get("folder", "."))
        self._lock = threading.Lock()
        self._renewals = 0
        self._failure: KubevetError | None = None
        self._load()
        _connections.add(self)

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], read: float
    ) -> urllib3.BaseHTTPResponse:
        """One request with its body unread. A refused credential is loaded afresh, once."""

        def attempt(refused: object = None) -> tuple[urllib3.BaseHTTPResponse, object]:
            pool, identity = self.current(refused)
            identity.update(headers)
            timeout = urllib3.Timeout(connect=min(CONNECT_SECONDS, read), read=read)
            options: dict[str, Any] = {"retries": False, "preload_content": False}
            answer = pool.request(
                method, self.server + url, body=body, headers=identity, timeout=timeout, **options
            )
            return answer, pool

        answer, pool = attempt()
        if answer.status == 401:
            answer.drain_conn()
            answer, _ = attempt(refused=pool)
        return answer

    def current(self, refused: object = None) -> tuple[urllib3.PoolManager, urllib3.HTTPHeaderDict]:
        """Threads that wait for a renewal share its outcome, so a plugin runs once for all."""
        before = self._renewals
        with self._lock:
            if self._pool is refused or datetime.now(UTC) >= self._expires:
                if self._renewals == before:
                    self._failure = None
                    try:
                        self._load()
                    except KubevetError as error:
                        self._failure = NoCredentials(str(error))
                    self._renewals += 1
                if self._failure:
                    raise self._failure
            return self._pool, self._identity.copy()

    def _load(self) -> None:
        from kubernetes.config.config_exception import ConfigException

        try:
            user: Json = {}
            expires = datetime.max.replace(tzinfo=UTC)
            if self.server.startswith("https:"):  # credentials never travel in the clear
                user, expires = current_credentials(self._user, self._cluster, self._folder)
            configuration = self._configured(user)
            identity = urllib3.HTTPHeaderDict(impersonation(self._user))
        except (ConfigException, OSError, ValueError) as error:
            self._require_files()
            hint = "a certificate or key is unusable: " if isinstance(error, ssl.SSLError) else ""
            raise KubevetError(f"Cannot load the context's credentials: {hint}{error}") from None
        except (TypeError, KeyError, AttributeError):
            raise KubevetError("The context's user or cluster entry is malformed.") from None
        identity["User-Agent"] = f"kubevet/{__version__}"
        if self._login:
            identity.update(urllib3.make_headers(basic_auth=self._login))
        identity.update({s["key"]: s["value"] for s in configuration.auth_settings().values()})
        self._configuration, self._identity, self._expires = configuration, identity, expires
        self._start_pool()

    def _require_files(self) -> None:
        """A file's name is not quoted, since the key or token itself may stand in its place."""
        for entry in (self._user, self._cluster):
            for field in (each for each in _FILES if entry.get(each)):
                if not os.access(entry[field], os.F_OK):
                    raise KubevetError(
                        f"Cannot load the context's credentials: its `{field}` in the kubeconfig "
                        "must name a file, and there is no such file."
                    ) from None

    def _configured(self, user: Json) -> Any:
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader

        configuration = Configuration()
        # Python's ssl reads keys only from files, which are gone again before any request.
        with tempfile.TemporaryDirectory() as private:
            cluster = _with_pem_files(self._cluster, Path(private))
            document = {
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": "it", "user": _with_pem_files(user, Path(private))}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            }
            KubeConfigLoader(document, "it").load_and_set(configuration)
            self._tls = _tls_context(configuration)
            if configuration.ssl_ca_cert:
                self.authority = Path(configuration.ssl_ca_cert).read_bytes()
        configuration.refresh_api_key_hook = None  # it would name those files again
        configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
        configuration.connection_pool_maxsize = 32
        set_proxy(configuration, self._cluster.get("proxy-url"))
        return configuration

    def _start_pool(self) -> None:
        from kubernetes.client.rest import RESTClientObject

        self._pool: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
        if self.server.startswith("https:"):
            self._pool.connection_pool_kw["ssl_context"] = self._tls


def _server_url(server: object) -> urllib3.util.Url:
    try:
        url = urllib3.util.parse_url(str(server).strip())
    except ValueError:
        url = urllib3.util.Url()
    if not url.host or url.scheme not in ("http", "https"):
        # Not quoted: it may hold a password.
        raise KubevetError("The context's server is not a URL like https://host:6443.")
    return url


def _with_absolute_paths(entry: Json, *path_keys: str) -> Json:
    """The entry with its file names made absolute, and its blank values dropped."""
    folder = Path(entry.get("folder", "."))
    return {
        key: str(folder / str(value)) if key in path_keys else value
        for key, value in entry.items()
        if key != "folder" and value not in (None, "")
    }


def _with_pem_files(entry: Json, folder: Path) -> Json:
    """The entry with its embedded PEM data in files. The loader's own files would stay behind."""
    entry = dict(entry)
    for key in ("certificate-authority", "client-certificate", "client-key"):
        if data := entry.pop(f"{key}-data", None):
            try:
                (folder / key).write_bytes(base64.b64decode(data))
            except ValueError:
                raise KubevetError(f"The context's {key}-data is not base64.") from None
            entry[key] = str(folder / key)
    return entry


def _tls_context(configuration: Any) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses some older clusters' authorities.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in kubectl, an intermediate authority is trusted without the root above it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    else:
        context.load_default_certs()
    if configuration.cert_file:
        # Without a password OpenSSL would prompt for one, if the key is encrypted.
        context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
    return context


def _after_fork() -> None:
    """The parent keeps its sockets, and its locks may be held by threads that the child lacks."""
    for connection in _connections:
        connection._lock = threading.Lock()
        connection._start_pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
