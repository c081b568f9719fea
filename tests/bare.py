"""kubevet's rules, called directly, on a control plane where the test writes every object."""

import secrets
import threading
from contextlib import ExitStack, contextmanager

import yaml
from written import READY, Cluster

from kubevet.accelerators.names import GPU_POLICY
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.informer import Informer
from kubevet.discovery.inventory import ApiInventory
from kubevet.lab.definitions import definitions, established, minimal
from kubevet.lab.platforms import named
from kubevet.planning.plan import Plan
from kubevet.scenario import Sandbox
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.session import Session
from kubevet.scenario.templates import Templates
from kubevet.settings import validate


class Bare(Cluster):
    def __init__(self, plane, undo):
        self.client, self._undo = plane.client, undo

    def add(self, manifest):
        """An object of the team's, with its status, until the test ends."""
        manifest = yaml.safe_load(manifest) if isinstance(manifest, str) else manifest
        made = self.client.create({k: v for k, v in manifest.items() if k != "status"})
        self._undo.callback(self.client.delete, made, grace=0)
        if "status" in manifest:
            made = self.client.patch(made, {"status": manifest["status"]}, part="status")
        return made

    def inventory(self):
        return ApiInventory(Client(self.client.connection).contact())

    def sandbox(self, node_limit=1, **settings):
        client, templates = (
            Client(self.client.connection).contact(),
            Templates([ROOT / "templates"]),
        )
        session = Session(secrets.token_hex(4), client, validate(settings), self.facts(), templates)
        box = Sandbox(session, 1, Plan(node_count=node_limit))
        self._undo.callback(box.stop_watching)
        return box


def serve_the_custom_kinds(plane):
    for each in [*definitions(named("mixed").kinds, None), minimal(GPU_POLICY)]:
        plane.client.create(each)
        plane.wait(lambda: established(plane.client, each["metadata"]["name"]), "kinds")  # noqa: B023
    plane.wait(lambda: plane.client.find(kinds.SERVICE_ACCOUNT, "default", "default"), "accounts")


@contextmanager
def bare_cluster(plane):
    """All that stands in for Karpenter here is that a pool of kubevet's becomes Ready."""
    changed, over = threading.Event(), threading.Event()
    pools = Informer(plane.client, kinds.NODE_POOL, labels="kubevet.dev/run", changed=changed.set)

    def approve():
        while changed.wait() and not over.is_set():
            changed.clear()
            for pool in (each for each in pools() if not each.status):
                plane.client.patch(pool, {"status": READY}, part="status")

    threading.Thread(target=approve, daemon=True).start()
    try:
        with ExitStack() as undo:
            yield Bare(plane, undo)
    finally:
        over.set()
        changed.set()
        pools.stop()
