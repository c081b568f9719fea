"""etcd, kube-apiserver, kube-scheduler and kube-controller-manager, in a private folder."""

import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.errors import KubevetError
from kubevet.lab.certificates import write_certificates

CONTEXT = "kubevet-lab"
NODE_SOCKET = "nodes.sock"
START_SECONDS = 120
# About a tenth less processor time under load, for some more memory.
GO_RUNTIME = {"GOGC": "400", "GOMEMLIMIT": "1GiB"}

# Sockets are named relative to the folder, which avoids the limit on their path's length.
# Both of etcd's are files in that folder: a plain peer port would serve keys to any local user.
FLAGS = {
    "etcd": """
        --data-dir=data --unsafe-no-fsync --heartbeat-interval=25 --election-timeout=125
        --listen-client-urls=unix://etcd.sock:0 --advertise-client-urls=unix://etcd.sock:0
        --listen-peer-urls=unix://peer.sock:0 --initial-advertise-peer-urls=unix://peer.sock:0
        --initial-cluster=default=unix://peer.sock:0
        --experimental-watch-progress-notify-interval=5s""",
    "kube-apiserver": """
        --etcd-servers=unix://etcd.sock:0 --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
        --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
        --anonymous-auth=false --authorization-mode=RBAC --allow-privileged
        --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
        --service-account-issuer=https://kubernetes.default.svc
        --kubelet-preferred-address-types=InternalIP --egress-selector-config-file=egress.json""",
    "kube-scheduler": """
        --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
        --kube-api-qps=1000 --kube-api-burst=2000""",
    # With the long grace period, the stand-in nodes need to send no heartbeats.
    "kube-controller-manager": """
        --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
        --kube-api-qps=1000 --kube-api-burst=2000 --flex-volume-plugin-dir=flex
        --service-account-private-key-file=sa.key --root-ca-file=ca.pem
        --node-monitor-grace-period=24h --node-monitor-period=1s --node-eviction-rate=1000
        --secondary-node-eviction-rate=1000 --large-cluster-size-threshold=0""",
}

# The API server reaches nodes and webhooks through one socket in the folder, and so never
# dials the made-up addresses that they have.
EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": "cluster",
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": NODE_SOCKET}},
            },
        }
    ],
}


class ControlPlane:
    """The folder, its credentials and its supervisor. Programs run once they are started."""

    def __init__(self, binaries: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kubevet-lab-"))
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("supervisor.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd=self.folder,
            start_new_session=True,
        )
        assert self._supervisor.stdin
        self._orders = self._supervisor.stdin
        os.register_at_fork(after_in_child=self._orders.close)
        # Held, but never listened on, so that no other lab is given this port meanwhile.
        self._port = socket.socket()
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))
        port, token = self._port.getsockname()[1], secrets.token_urlsafe()

        write_certificates(self.folder)
        authority = base64.b64encode((self.folder / "ca.pem").read_bytes()).decode()
        self.cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority-data": authority,
        }
        self.user = {"token": token}
        self.kubeconfig = self.folder / "kubeconfig"
        self.write("tokens.csv", f"{token},admin,admin,system:masters\n")
        self.write("egress.json", EGRESS)
        self.write(
            "kubeconfig",
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": CONTEXT,
                "clusters": [{"name": CONTEXT, "cluster": self.cluster}],
                "users": [{"name": CONTEXT, "user": self.user}],
                "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            },
        )
        self._commands = {name: [str(binaries / name), *FLAGS[name].split()] for name in FLAGS}
        self._commands["kube-apiserver"].append(f"--secure-port={port}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def client(self) -> Client:
        """A client with administrator rights."""
        return Client(Connection(self.cluster, self.user))

    def write(self, name: str, content: str | Mapping[str, Any]) -> None:
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (self.folder / name).write_text(text)

    def start(self, program: str, *flags: str) -> None:
        """Start one of the four programs, or kill it and start it again."""
        self._commands[program] += flags
        self.spawn(program, self._commands[program], GO_RUNTIME)

    def spawn(self, name: str, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Run any program in the folder, for as long as the lab lives; it logs to NAME.log."""
        (self.folder / f"{name}.exited").unlink(missing_ok=True)
        with suppress(BrokenPipeError):  # `check` explains it
            self._orders.write(json.dumps([name, argv, env]).encode() + b"\n")

    def start_api(self, *flags: str) -> None:
        self.start("etcd")
        # A first connection that fails costs the API server a second of back-off.
        self.wait(lambda: (self.folder / "etcd.sock:0").exists(), "etcd")
        self.start("kube-apiserver", *flags)

    def wait_for_api(self) -> None:
        self.wait(lambda: self.client.send("GET", "/readyz", patience=0), "API server")

    def wait(self, ready: Callable[[], object], what: str) -> None:
        """Wait until `ready` is true; it may raise meanwhile. Fail as soon as a program exits."""
        deadline = time.monotonic() + START_SECONDS
        last = ""
        while time.monotonic() < deadline:
            self.check()
            try:
                if ready():
                    return
            except KubevetError as error:
                last = f" {error}"
            time.sleep(0.02)
        raise KubevetError(f"The lab's {what} did not start within {START_SECONDS}s.{last}")

    def check(self) -> None:
        self.check_programs()
        if self._supervisor.poll() is not None:
            raise KubevetError("The lab's supervisor was killed.")

    def check_programs(self) -> None:
        """Unlike `check`, this works in a forked process too."""
        if mark := next(self.folder.glob("*.exited"), None):
            last = mark.with_suffix(".log").read_text(errors="replace").strip()[-1500:]
            raise KubevetError(f"The lab's {mark.stem} stopped. Its log ends:\n{last}")

    def close(self) -> None:
        self._orders.close()
        self._supervisor.wait()
        self._port.close()
        shutil.rmtree(self.folder, ignore_errors=True)
