"""From `connect(context)` to a request that the server accepts, or to one clear message."""

import base64
import json
import select
import socket
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes.client import ApiException, CoreV1Api
from kubernetes.stream import stream
from proxy import PASS, UNAUTHORIZED, TroubleProxy, write_kubeconfig
from samples import Watched, account_token, config_map, new_namespace, reader, whoami

from kubevet.cluster import client as client_module
from kubevet.cluster import connection, credentials, kinds, kubeconfig
from kubevet.cluster.client import Client, connect
from kubevet.cluster.connection import Connection
from kubevet.cluster.official import official_client
from kubevet.errors import KubevetError
from kubevet.lab.binaries import binaries
from kubevet.lab.certificates import write_certificates
from kubevet.lab.control_plane import ControlPlane

SECRET = "s3cr3t"
NAMED_HOST = "api.cluster.test"
PLUGIN = """\
#!/bin/sh
cd "$(dirname "$0")"
echo "$KUBERNETES_EXEC_INFO" >> runs
echo "$GREETING $*" > given
"""


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture(scope="module")
def certificate():
    """A self-signed client certificate for carol, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=carol"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    return (
        builder.sign(key, hashes.SHA256()).public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )


@pytest.fixture(scope="module")
def plane(certificate):
    """An API server that, like a real one, lets anyone in and takes client certificates."""
    with ControlPlane(binaries("1.34")) as plane:
        plane.write("clients.pem", certificate[0].decode())
        plane.start_api("--anonymous-auth=true", "--client-ca-file=clients.pem")
        plane.wait_for_api()
        yield plane


@pytest.fixture(scope="module")
def tokens(plane):
    return {name: account_token(plane.client, "default", name) for name in ("ann", "bob")}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """NAMED_HOST is this machine, and no name reaches a resolver."""
    resolve = socket.getaddrinfo

    def loopback(host, *args, **options):
        assert host in ("127.0.0.1", "localhost", NAMED_HOST)
        return resolve("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def enter(plane, tmp_path, monkeypatch):
    """Connects through a kubeconfig with this user, and these changes to the cluster."""

    def enter(user=plane.user, cluster=None):
        path = write_kubeconfig(tmp_path / "config", plane.cluster | (cluster or {}), user, "it")
        monkeypatch.setenv("KUBECONFIG", str(path))
        return connect("it")

    return enter


@pytest.fixture
def plugin(tmp_path):
    """A credential plugin beside the kubeconfig, which counts its runs."""

    def does(script, **config):
        (tmp_path / "plugin").write_text(PLUGIN + script)
        (tmp_path / "plugin").chmod(0o700)
        version = "client.authentication.k8s.io/v1"
        usual = {"apiVersion": version, "command": "./plugin", "interactiveMode": "Never"}
        return {"exec": usual | config}

    def issues(config=None, **status):
        (tmp_path / "answer").write_text(json.dumps({"kind": "ExecCredential", "status": status}))
        return does("cat answer", **config or {})

    def runs():
        return [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]

    return SimpleNamespace(does=does, issues=issues, runs=runs)


@contextmanager
def refused(words):
    with pytest.raises(KubevetError, match=words) as caught:
        yield
    error = caught.value.with_traceback(None)
    assert SECRET not in "".join(traceback.format_exception(error))


@contextmanager
def serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(client_module, "FIRST_CONTACT_SECONDS", 0)


def name_of(client):
    return whoami(client)["username"].rpartition(":")[2]


class TestTokens:
    def test_a_token(self, enter):
        client = enter()
        assert (name_of(client), client.version[:6]) == ("admin", "v1.34.")

    def test_a_wrong_token(self, enter):
        with refused(r"\(401\).*credentials are wrong or have expired"):
            enter({"token": SECRET})

    def test_no_credentials_at_all(self, enter):
        with refused("system:anonymous"):
            enter({})

    @pytest.mark.parametrize("token", [f"{SECRET}\nmore", f"{SECRET}\u2026", " "])
    def test_a_token_that_cannot_be_a_header(self, enter, token):
        with refused("token is empty, or is not one line"):
            enter({"token": token})

    def test_a_token_file_wins_and_is_read_again_when_refused(self, plane, enter, tokens, tmp_path):
        (tmp_path / "token").write_text(f"{tokens['ann']}\n")
        with TroubleProxy(plane) as proxy:
            client = enter({"tokenFile": "token", "token": "outdated"}, proxy.cluster)
            assert name_of(client) == "ann"
            (tmp_path / "token").write_text(tokens["bob"])
            proxy.trouble = revoking(tokens["ann"])
            assert name_of(client) == "bob"

    def test_a_missing_token_file(self, enter):
        with refused("`tokenFile`.*no such file"):
            enter({"tokenFile": "absent"})

    def test_auth_providers(self, enter, tokens):
        oidc = {"name": "oidc", "config": {"id-token": tokens["ann"]}}
        assert name_of(enter({"auth-provider": oidc})) == "ann"
        with refused("auth-provider 'gcp' holds no id-token"):
            enter({"auth-provider": {"name": "gcp"}})

    def test_impersonation(self, plane, enter):
        other = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"]}
        extra = {"example.com/team": ["ml", "ops"]}
        assert whoami(enter(plane.user | other | {"as-user-extra": extra})) == {
            "username": "zoë",
            "uid": "7",
            "groups": ["a", "b", "system:authenticated"],
            "extra": extra,
        }

    def test_in_cluster(self, plane, tokens, tmp_path, monkeypatch):
        monkeypatch.setattr(kubeconfig, "ACCOUNT_FOLDER", tmp_path)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", plane.cluster["server"].rpartition(":")[2])
        with refused("works only in a pod"):
            connect("in-cluster")
        (tmp_path / "token").write_text(tokens["ann"])
        (tmp_path / "ca.crt").write_bytes((plane.folder / "ca.pem").read_bytes())
        assert name_of(connect("in-cluster")) == "ann"


def revoking(token):
    return lambda request: UNAUTHORIZED if token in request.headers["Authorization"] else PASS


class Turnstile:
    """A lock that opens only once 16 threads have come to it."""

    def __init__(self):
        self.lock, self.open = threading.Lock(), threading.Event()
        self.queue = threading.Barrier(16, self.open.set, timeout=60)

    def __enter__(self):
        if not self.open.is_set():
            self.queue.wait()
        self.lock.acquire()

    def __exit__(self, *_):
        self.lock.release()


def from_16_threads(client):
    client.connection._lock = Turnstile()
    with ThreadPoolExecutor(16) as pool:
        futures = [pool.submit(name_of, client) for _ in range(16)]
    return {str(future.exception() or future.result()) for future in futures}


class TestPlugins:
    @pytest.fixture
    def in_an_hour(self, monkeypatch):
        """An hour from now as a timestamp, and a way to move the connection's clock past it."""

        class Later(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) + timedelta(hours=2)

        return SimpleNamespace(
            text=(datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ"),
            has_passed=lambda: monkeypatch.setattr(connection, "datetime", Later),
        )

    def test_what_it_is_given(self, plane, enter, plugin, tokens, tmp_path):
        config = {
            "args": ["get", 1],
            "env": [{"name": "GREETING", "value": 42}],
            "provideClusterInfo": True,
        }
        cluster = {
            "certificate-authority-data": None,
            "certificate-authority": str(plane.folder / "ca.pem"),
            "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"a": 1}}],
        }
        assert name_of(enter(plugin.issues(config, token=tokens["ann"]), cluster)) == "ann"
        assert (tmp_path / "given").read_text() == "42 get 1\n"
        (run,) = plugin.runs()
        assert run["spec"] == {
            "interactive": False,
            "cluster": plane.cluster | {"config": {"a": 1}},
        }

    def test_a_fixed_token_wins(self, plane, enter, plugin):
        assert name_of(enter(plane.user | plugin.does("exit 1"))) == "admin"

    @pytest.mark.parametrize(
        ("script", "config", "words"),
        [
            (f"echo {SECRET}; echo SSO expired >&2; exit 3", {}, "exit code 3. SSO expired"),
            ("", {"command": "no-such-plugin", "installHint": "Get it."}, "be started.*Get it"),
            ("", {"command": None}, "names no command"),
            ("", {"interactiveMode": "Always"}, "needs a terminal"),
            ("", {"env": ["A=b"]}, "malformed"),
            (f"echo {SECRET}", {}, "printed no ExecCredential"),
            ("echo '{\"status\": {}}'", {}, "printed no ExecCredential"),
            ("echo '{\"status\": 1}'", {}, "printed no ExecCredential"),
            (f'echo \'{{"status": {{"clientKeyData": "{SECRET}"}}}}\'', {}, "printed no"),
            (f'echo \'{{"status": {{"token": "{SECRET}"}}}}\'', {}, "401"),
        ],
    )
    def test_one_that_fails(self, enter, plugin, monkeypatch, script, config, words):
        monkeypatch.setattr("os.isatty", lambda _: False)
        with refused(words):
            enter(plugin.does(script, **config))

    def test_one_that_hangs(self, enter, plugin, monkeypatch):
        monkeypatch.setattr(credentials, "UNATTENDED_SECONDS", 0.2)
        with refused(r"did not finish within 0\.2s"):
            enter(plugin.does(f"exec {sys.executable} -c 'import signal; signal.pause()'"))

    def test_an_expired_token_is_renewed_once(self, enter, plugin, tokens, in_an_hour):
        client = enter(plugin.issues(token=tokens["ann"], expirationTimestamp=in_an_hour.text))
        plugin.issues(token=tokens["bob"], expirationTimestamp=in_an_hour.text)
        assert name_of(client) == "ann"
        in_an_hour.has_passed()
        assert from_16_threads(client) == {"bob"}
        assert len(plugin.runs()) == 2

    def test_a_refused_token_is_renewed_once(self, plane, enter, plugin, tokens):
        with TroubleProxy(plane) as proxy:
            client = enter(plugin.issues(token=tokens["ann"]), proxy.cluster)
            plugin.issues(token=tokens["bob"])
            proxy.trouble = revoking(tokens["ann"])
            assert from_16_threads(client) == {"bob"}
        assert len(plugin.runs()) == 2

    def test_a_failed_renewal_is_shared_and_not_final(self, enter, plugin, tokens, in_an_hour):
        client = enter(plugin.issues(token=tokens["ann"], expirationTimestamp=in_an_hour.text))
        plugin.does("exit 1")
        in_an_hour.has_passed()
        failure = "The credential plugin './plugin' failed with exit code 1."
        assert from_16_threads(client) == {failure}
        assert len(plugin.runs()) == 2
        plugin.issues(token=tokens["bob"])
        assert name_of(client) == "bob"


class TestCertificates:
    @pytest.mark.parametrize("source", ["data", "files", "plugin"])
    def test_no_key_stays_on_disk(self, enter, plugin, certificate, tmp_path, monkeypatch, source):
        public, key = certificate
        (tmp_path / "crt").write_bytes(public)
        (tmp_path / "key").write_bytes(key)
        (scratch := tmp_path / "scratch").mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(scratch))
        user = {
            "data": {"client-certificate-data": encoded(public), "client-key-data": encoded(key)},
            "files": {"client-certificate": "crt", "client-key": "key"},
            "plugin": plugin.issues(
                clientCertificateData=public.decode(), clientKeyData=key.decode()
            ),
        }[source]
        client = enter(user)
        assert list(scratch.iterdir()) == []
        assert name_of(client) == "carol"

    @pytest.mark.parametrize(
        ("key", "words"), [(SECRET, "not base64"), (encoded(SECRET.encode()), "key is unusable")]
    )
    def test_a_broken_key(self, enter, certificate, key, words):
        with refused(words):
            enter({"client-certificate-data": encoded(certificate[0]), "client-key-data": key})

    def test_a_wrong_authority(self, enter, tmp_path):
        write_certificates(tmp_path)
        with refused("certificate verify failed"):
            enter(cluster={"certificate-authority-data": None, "certificate-authority": "ca.pem"})

    def test_skipping_verification(self, enter):
        insecure = {"certificate-authority-data": None, "insecure-skip-tls-verify": True}
        assert name_of(enter(cluster=insecure)) == "admin"

    def test_tls_server_name(self, plane, enter):
        named = {"server": plane.cluster["server"].replace("127.0.0.1", NAMED_HOST)}
        with refused("Hostname mismatch"):
            enter(cluster=named)
        client = enter(cluster=named | {"tls-server-name": "localhost"})
        assert name_of(client) == "admin"
        assert client.connection.authority == (plane.folder / "ca.pem").read_bytes()


class TestProxies:
    @pytest.fixture
    def tunnel(self, plane):
        """A CONNECT proxy that leads to the API server, whatever host it is asked for."""
        port, asked = int(plane.cluster["server"].rpartition(":")[2]), []

        class Handler(BaseHTTPRequestHandler):
            def do_CONNECT(self):
                asked.append((self.path, self.headers["Proxy-Authorization"]))
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    other = {server: self.connection, self.connection: server}
                    while data := (end := select.select(other, [], [])[0][0]).recv(2**16):
                        other[end].sendall(data)

        with serving(Handler) as address:
            yield SimpleNamespace(address=address, asked=asked, port=port)

    def test_the_official_client_is_the_same_user_by_the_same_way(self, plane, enter, tunnel):
        proxied = {"proxy-url": f"http://me:p%40ss@{tunnel.address}"}
        api = CoreV1Api(official_client(enter(plane.user | {"as": "zoe"}, proxied).connection))
        for call in (
            api.list_namespace,
            partial(stream, api.connect_get_namespaced_pod_exec, "p", "n"),
        ):
            with pytest.raises(ApiException, match=r"zoe\W+ cannot"):
                call()
        assert len(tunnel.asked) >= 2
        assert {login for _, login in tunnel.asked} == {f"Basic {encoded(b'me:p@ss')}"}

    def test_proxy_url_with_a_login(self, enter, tunnel, monkeypatch):
        monkeypatch.setenv("NO_PROXY", "*")
        assert (
            name_of(enter(cluster={"proxy-url": f"http://me:p%40ss@{tunnel.address}"})) == "admin"
        )
        assert set(tunnel.asked) == {(f"127.0.0.1:{tunnel.port}", f"Basic {encoded(b'me:p@ss')}")}

    @pytest.mark.parametrize(
        ("variable", "host", "no_proxy", "used"),
        [
            ("HTTPS_PROXY", NAMED_HOST, "", True),
            ("https_proxy", NAMED_HOST, "other.test,10.0.0.0/8", True),
            ("HTTP_PROXY", NAMED_HOST, "", False),
            ("ALL_PROXY", NAMED_HOST, "", False),
            ("HTTPS_PROXY", NAMED_HOST, f"other.test, {NAMED_HOST}", False),
            ("HTTPS_PROXY", NAMED_HOST, ".cluster.test", False),
            ("HTTPS_PROXY", NAMED_HOST, "*.cluster.test", False),
            ("HTTPS_PROXY", NAMED_HOST, "*", False),
            ("HTTPS_PROXY", "127.0.0.1", "", False),
            ("HTTPS_PROXY", "localhost", "", False),
        ],
    )
    def test_the_shells_proxy(self, enter, tunnel, monkeypatch, variable, host, no_proxy, used):
        monkeypatch.setenv(variable, tunnel.address)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        cluster = {"server": f"https://{host}:{tunnel.port}", "tls-server-name": "localhost"}
        assert name_of(enter(cluster=cluster)) == "admin"
        assert set(tunnel.asked) == ({(f"{host}:{tunnel.port}", None)} if used else set())

    @pytest.mark.parametrize(
        ("url", "words"),
        [
            ("http://me:{secret}@127.0.0.1:{port}", "through its proxy: Connection refused"),
            ("socks5://me:{secret}@127.0.0.1:{port}", "PySocks|Cannot reach"),
            ("http://me:{secret}@127.0.0.1:port", "proxy-url is not a URL"),
            ("ftp://me:{secret}@127.0.0.1:{port}", "proxy-url is not a URL"),
        ],
    )
    def test_a_broken_proxy(self, enter, closed_port, impatient, url, words):
        with refused(words):
            enter(
                cluster={"proxy-url": url.format(secret=SECRET, port=closed_port.getsockname()[1])}
            )


class TestServers:
    def test_one_that_is_not_there(self, enter, closed_port, impatient):
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        with refused(f"^Cannot reach https://{address}: Connection refused$"):
            enter(cluster={"server": f"https://me:{SECRET}@{address}/"})

    def test_the_cause_is_not_taken_from_an_error_being_handled(
        self, enter, closed_port, impatient
    ):
        try:
            raise OSError("unrelated")
        except OSError:
            with refused("Connection refused"):
                enter(cluster={"server": f"https://127.0.0.1:{closed_port.getsockname()[1]}"})

    def test_a_silent_one(self, enter, closed_port, monkeypatch):
        monkeypatch.setattr(client_module, "FIRST_CONTACT_SECONDS", 0.2)
        closed_port.listen()
        with refused("Cannot reach .* timed out"):
            enter(cluster={"server": f"https://127.0.0.1:{closed_port.getsockname()[1]}"})

    @pytest.mark.parametrize("server", ["127.0.0.1:1", f"https://me:{SECRET}@127.0.0.1:x", 7])
    def test_no_url(self, enter, server):
        with refused("server is not a URL"):
            enter(cluster={"server": server})

    @pytest.mark.parametrize(
        ("status", "body", "words"),
        [
            (200, b"<html>", "did not answer /version in JSON"),
            (200, b"[]", "not a Kubernetes API server"),
            (302, b"", "not a Kubernetes API server: it answers 302"),
            (404, b"<html>", "not a Kubernetes API server: it answers 404"),
        ],
    )
    def test_a_plain_web_server_gets_no_token(self, enter, status, body, words):
        given = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                given.append(self.headers["Authorization"])
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

        with serving(Handler) as address, refused(words):
            enter({"token": SECRET}, {"server": f"http://{address}"})
        assert given == [None]

    def test_a_restart_goes_unnoticed(self, plane):
        space = new_namespace(plane.client)
        client = Client(Connection(plane.cluster, reader(plane, space, "list", "watch", "create")))
        maps = Watched(client, kinds.CONFIG_MAP, space)
        try:
            client.create(config_map("before", space))
            maps.until(lambda: maps.names() == ["before"])
            watch = plane.client.watch(kinds.CONFIG_MAP.path(space), 60, resourceVersion=0)
            plane.start("kube-apiserver")
            watch.drain_conn()
            client.create(config_map("after", space))
            maps.until(lambda: maps.names() == ["after", "before"])
        finally:
            maps.stop()
        plane.wait_for_api()


def test_an_intermediate_authority_is_enough(plane, enter, tmp_path):
    pem, now, day = serialization.Encoding.PEM, datetime.now(UTC), timedelta(days=1)
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("root", "a", "b", "server")}

    def issued(name, by, use):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (by, name))
        draft = x509.CertificateBuilder(
            issuer, subject, keys[name].public_key(), 1, now - day, now + day
        )
        return draft.add_extension(use, False).sign(keys[by], hashes.SHA256()).public_bytes(pem)

    def trusting(name):
        authority = issued(name, "root", x509.BasicConstraints(ca=True, path_length=0))
        return {"server": server, "certificate-authority-data": encoded(authority)}

    (tmp_path / "serving.pem").write_bytes(
        issued("server", "a", x509.SubjectAlternativeName([x509.DNSName(NAMED_HOST)]))
        + keys["server"].private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    with TroubleProxy(plane) as proxy:
        proxy._serving.load_cert_chain(tmp_path / "serving.pem")
        server = proxy.cluster["server"].replace("127.0.0.1", NAMED_HOST)
        assert enter(cluster=trusting("a")).version.startswith("v1.")
        with pytest.raises(KubevetError, match="CERTIFICATE_VERIFY_FAILED"):
            enter(cluster=trusting("b"))


def test_a_plugin_gets_a_minute(monkeypatch, tmp_path):
    def too_slow(command, *, timeout, **_):
        raise credentials.subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr(credentials.subprocess, "run", too_slow)
    with pytest.raises(KubevetError, match="did not finish within 60s"):
        credentials.run_plugin({"command": "login", "interactiveMode": "Never"}, {}, tmp_path)


@pytest.mark.parametrize("field", ["client-key", "client-certificate", "tokenFile"])
@pytest.mark.parametrize("length", [1, 200])
def test_a_credential_in_the_place_of_its_files_name_is_not_quoted(field, length):
    with pytest.raises(KubevetError, match=f"`{field}`") as refusal:
        Connection({"server": "https://cluster.invalid"}, {field: "c2Vj//cmV0" * length})
    assert "cmV0" not in str(refusal.value)
