"""From a named context to authenticated HTTP, through the official client's loaders and pool.

Where that client differs from kubectl (proxies, impersonation, failing plugins), kubectl wins.
"""

import ipaddress
import os
import ssl
import tempfile
import threading
import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies_environment

import urllib3
import yaml

from kubevet import __version__
from kubevet.cluster.credentials import expiry, run_plugin
from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError, nearest

IN_CLUSTER = "in-cluster"
ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CONNECT_SECONDS = 5
_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def kubeconfig_entry(context: str) -> tuple[Json, Json]:
    """The named context's cluster and user, from the files that kubectl would read."""
    if context == IN_CLUSTER:
        return _in_cluster()
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    documents = []
    for path in (Path(name).expanduser() for name in listed.split(os.pathsep) if name):
        try:
            documents.append((parse_kubeconfig(path.read_bytes(), str(path)), path.parent))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise KubevetError(f"Cannot read the kubeconfig {path}: {error.strerror}.") from None
    return find_context(documents, context, listed)


def parse_kubeconfig(data: bytes, origin: str) -> Json:
    try:
        document = yaml.safe_load(data) or {}
    except yaml.YAMLError as error:
        # PyYAML quotes the offending line, which may hold a credential.
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise KubevetError(f"The kubeconfig {origin} is not valid YAML{where}.") from None
    if not isinstance(document, dict):
        raise KubevetError(f"{origin} is not a kubeconfig.")
    return document


def find_context(documents: list[tuple[Json, Path]], name: str, origin: str) -> tuple[Json, Json]:
    def entries(kind: str) -> dict[str, Json]:
        try:
            return {  # the first file that has a name wins
                entry["name"]: {**(entry.get(kind) or {}), "folder": str(folder.resolve())}
                for document, folder in reversed(documents)
                for entry in document.get(f"{kind}s") or []
            }
        except (KeyError, TypeError, AttributeError):
            raise KubevetError(
                f"The kubeconfig {origin} has a malformed list of {kind}s."
            ) from None

    contexts, users = entries("context"), entries("user")
    if name not in contexts:
        raise KubevetError(f"There is no context {name!r} in {origin}. {nearest(name, contexts)}")
    cluster = entries("cluster").get(contexts[name].get("cluster", ""), {})
    if not cluster.get("server"):
        raise KubevetError(f"Context {name!r} in {origin} names no cluster with a server.")
    if (user := contexts[name].get("user")) and user not in users:
        raise KubevetError(f"Context {name!r} names the user {user!r}, which {origin} lacks.")
    return cluster, users.get(user or "", {})


def _in_cluster() -> tuple[Json, Json]:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (ACCOUNT_FOLDER / "token").exists()):
        raise KubevetError(
            f"Context {IN_CLUSTER!r} works only in a pod that has a service account token."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    authority = str(ACCOUNT_FOLDER / "ca.crt")
    user = {"tokenFile": str(ACCOUNT_FOLDER / "token")}
    return {"server": server, "certificate-authority": authority}, user


class Connection:
    """One server and one identity; safe to share between threads, and across a fork."""

    def __init__(self, cluster: Json, user: Json) -> None:
        self._cluster = _anchored(cluster, "certificate-authority")
        self._user = _anchored(user, "client-certificate", "client-key", "tokenFile")
        self._folder = Path(user.get("folder", "."))
        self._lock = threading.Lock()
        self._load()
        _open.add(self)

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], read: float
    ) -> urllib3.BaseHTTPResponse:
        """One request with its body unread. A refused credential is loaded afresh, once."""

        def attempt(stale: object = None) -> tuple[urllib3.BaseHTTPResponse, object]:
            with self._lock:
                if self._pool is stale or datetime.now(UTC) >= self._expires:
                    self._load()
                pool, identity = self._pool, self._identity()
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
            answer, _ = attempt(stale=pool)
        return answer

    def _load(self) -> None:
        from kubernetes.client import Configuration
        from kubernetes.client.rest import RESTClientObject
        from kubernetes.config.config_exception import ConfigException
        from kubernetes.config.kube_config import KubeConfigLoader

        user = dict(self._user)
        plugin = user.pop("exec", None)
        issued = run_plugin(plugin, self._cluster, self._folder) if plugin else {}
        if issued.get("token"):
            user["token"] = issued["token"]
        document = {
            "clusters": [{"name": "it", "cluster": self._cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        configuration = Configuration()
        # Keys touch the disk only until they are loaded, so no signal can leave them behind.
        with tempfile.TemporaryDirectory() as private:
            try:
                KubeConfigLoader(document, "it", temp_file_path=private).load_and_set(configuration)
                if issued.get("clientKeyData"):
                    pem = Path(private, "issued.pem")
                    pem.write_text(f"{issued['clientCertificateData']}\n{issued['clientKeyData']}")
                    configuration.cert_file = configuration.key_file = str(pem)
                tls = _tls_context(configuration)
                authority = configuration.ssl_ca_cert
                self.authority: bytes = Path(authority).read_bytes() if authority else b""
            except (ConfigException, OSError, ValueError) as error:
                raise KubevetError(f"Cannot load the context's credentials: {error}") from None
        self.server: str = configuration.host
        configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
        configuration.connection_pool_maxsize = 32
        configuration.proxy = self._cluster.get("proxy-url") or _environment_proxy(self.server)
        if "proxy-url" in self._cluster:
            configuration.no_proxy = ""
        if configuration.proxy and (login := urllib3.util.parse_url(configuration.proxy).auth):
            configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
        self._pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
        if self.server.startswith("https"):
            self._pool.connection_pool_kw["ssl_context"] = tls
        self._auth: Callable[[], Json] = configuration.auth_settings
        self._expires = expiry(issued)

    def _identity(self) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"User-Agent": f"kubevet/{__version__}"})
        for setting in self._auth().values():
            headers[setting["key"]] = setting["value"].strip()
        user = self._user
        impersonation = {
            "User": [user.get("as")],
            "Uid": [user.get("as-uid")],
            "Group": user.get("as-groups") or [],
        } | {f"Extra-{quote(k, safe='')}": v for k, v in (user.get("as-user-extra") or {}).items()}
        for name, values in impersonation.items():
            for value in filter(None, values):
                headers.add(f"Impersonate-{name}", value)
        return headers


def _anchored(entry: Json, *path_keys: str) -> Json:
    """The entry with its file names made absolute, and its blank values dropped."""
    folder = Path(entry.get("folder", "."))
    return {
        key: str(folder / value) if key in path_keys else value
        for key, value in entry.items()
        if key != "folder" and value not in (None, "")
    }


def _tls_context(configuration: Any) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses older EKS authorities.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    else:
        context.load_default_certs()
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context


def _environment_proxy(server: str) -> str | None:
    """As Go chooses it: by scheme, never ALL_PROXY, and never for loopback."""
    url = urlsplit(server)
    try:
        local = ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        local = url.hostname == "localhost"
    proxy = None if local else getproxies_environment().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _forget_sockets() -> None:
    for connection in _open:
        connection._pool.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_sockets)
