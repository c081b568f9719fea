"""What machines ask of the cloud over HTTP: images, and addresses for their pods."""

import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from kubevet.cluster import kinds
from kubevet.cluster.objects import Node
from kubevet.errors import KubevetError
from kubevet.lab import catalog
from kubevet.lab.standins import cloud
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.world import World
from real_cluster import images
from real_cluster.network import ROUTER, Vpc
from real_cluster.registry import MANIFEST, Registry
from real_cluster.setup import Setup

PORT = 5000
REGISTRY = f"http://{ROUTER}:{PORT}"
ADDRESSES = f"{REGISTRY}/addresses"


@decision
def pull_status(image: str) -> HTTPStatus:
    return HTTPStatus.OK if catalog.is_published(image) else HTTPStatus.NOT_FOUND


class Services(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, world: World, setup: Setup) -> None:
        super().__init__((ROUTER, PORT), _Request)
        self.world, self.setup = world, setup
        self.vpc, self.registry = Vpc(world, setup.programs), Registry(setup.programs / "busybox")
        self.loaded = {name: self.registry.load(each) for name, each in setup.layouts.items()}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self) -> None:
        """Bind without looking up the server's own name, since the lab has no resolver for it."""
        self.socket.bind(self.server_address)

    def handle_error(self, *request: Any) -> None:
        """A machine may be terminated in the middle of a request."""
        if not isinstance(sys.exception(), OSError | KubevetError):
            super().handle_error(*request)


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Services

    def do_GET(self) -> None:
        url, address = urlsplit(self.path), self.client_address[0]
        node = cloud.node_at(address, self.server.world.all(kinds.NODE))
        match url.path.strip("/").split("/"):
            case ["addresses", uid] if node:
                given = self.server.vpc.address_for(uid, address)
                self._answer(given.encode() if given else None)
            case ["v2", *_, "blobs", digest]:
                self._answer(self.server.registry.blobs.get(digest))
            case ["v2", *path, "manifests", tag] if node:
                registry = parse_qs(url.query).get("ns", [""])[0]
                self._send_manifest("/".join([registry, *path]), tag, node)
            case _:
                self._answer(None)

    do_HEAD = do_GET

    def _send_manifest(self, repository: str, tag: str, node: Node) -> None:
        registry, image = self.server.registry, f"{repository}:{tag}"
        if (status := pull_status(image)) != HTTPStatus.OK:
            self._answer(None, missing=status)
            return
        digest = self.server.loaded.get(image, tag)
        if not digest.startswith("sha256:"):
            digest = registry.manifest_of(images.contents(image, node, self.server.setup))
        headers = {"Content-Type": MANIFEST, "Docker-Content-Digest": digest}
        self._answer(registry.blobs.get(digest), headers)

    def _answer(
        self,
        body: bytes | None,
        headers: dict[str, str] | None = None,
        missing: HTTPStatus = HTTPStatus.NOT_FOUND,
    ) -> None:
        self.send_response(missing if body is None else HTTPStatus.OK)
        for name, value in {**(headers or {}), "Content-Length": len(body or b"")}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    def log_message(self, *_: Any) -> None:
        pass
