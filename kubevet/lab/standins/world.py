"""The stand-ins' shared view of the API, and the loop that runs each of them."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, Unreachable
from kubevet.cluster.informer import Informer
from kubevet.cluster.objects import Json, Kind, Node, Obj, Pod, timestamp
from kubevet.lab.standins.inventory import Inventory

T = TypeVar("T", bound=Obj)
Verdict = tuple[str, str, str, str]
"""A condition's type, status, reason and message."""
PAUSE_SECONDS = 0.02
LOG_SECONDS = 15
"""A real node outlives its last pod by at least this long, so the pod's log can still be read."""
SCENERY = "lab.kubevet.dev/scenery"
"""The stand-ins do not see objects with this label, so any number of them costs no time here."""
WATCHED = (
    kinds.POD,
    kinds.NODE,
    kinds.DAEMON_SET,
    kinds.SERVICE_ACCOUNT,
    kinds.BUDGET,
    kinds.VOLUME_CLAIM,
    kinds.VOLUME,
    kinds.ATTACHMENT,
    kinds.STORAGE_CLASS,
)


class Controller:
    """Reads the current state, never events, and writes only differences."""

    watches: tuple[Kind[Obj], ...] = ()
    period = 0.25
    """The controller also runs this often, for what depends on time."""

    def __init__(self, world: "World") -> None:
        self.world = world

    def catch_up(self) -> None:
        """Runs once before the lab opens, to bring the first nodes up to date."""

    def reconcile(self) -> None:
        raise NotImplementedError


class World:
    def __init__(self, client: Client, launch_delay: float, custom: Iterable[Kind[Any]]) -> None:
        self.client = client
        self.launch_delay = launch_delay
        self.inventory = Inventory()
        self.disks: dict[str, str] = {}
        """What is written on each volume."""
        self._wakers: dict[Kind[Any], list[threading.Event]] = defaultdict(list)
        self._closed = False
        self._said: dict[tuple[str, str, str], float] = {}
        self._informers: dict[Kind[Any], Informer[Any]] = {
            kind: Informer(
                client,
                kind,
                labels=f"!{SCENERY}",
                changed=partial(self._wake, kind),
                remember=False,
            )
            for kind in (*WATCHED, *custom)
        }
        drivers = (each.raw["provisioner"] for each in self.all(kinds.STORAGE_CLASS))
        self.storage_driver: str = next((each for each in drivers if "csi" in each), "")
        """The platform's own CSI driver. The driver of a later StorageClass runs on no node."""

    def _wake(self, kind: Kind[Any]) -> None:
        for waker in self._wakers[kind]:
            waker.set()

    def all(self, kind: Kind[T]) -> list[T]:
        """Every object of the kind; empty if the platform lacks the kind."""
        return self._informers[kind]() if kind in self._informers else []

    def by_name(self, kind: Kind[T]) -> dict[str, T]:
        return {obj.qualified: obj for obj in self.all(kind)}

    def pods_by_node(self) -> dict[str, list[Pod]]:
        """Unfinished pods; those not yet scheduled are under the empty name."""
        placed = defaultdict(list)
        for pod in self.all(kinds.POD):
            if not pod.finished:
                placed[pod.node].append(pod)
        return placed

    def create(self, manifest: Json) -> Obj:
        return self._noted(self.client.create(manifest))

    def patch(self, obj: T, change: Json, *, part: str = "", locked: bool = True) -> T:
        patched = self._noted(self.client.patch(obj, change, part=part, locked=locked))
        assert isinstance(patched, type(obj))
        return patched

    def set_status(self, obj: T, status: Json, *, locked: bool = True) -> T:
        return self.patch(obj, {"status": status}, part="status", locked=locked)

    def set_finalizer(self, obj: T, name: str, present: bool) -> T:
        if (name in obj.finalizers) == present:
            return obj
        others = [each for each in obj.finalizers if each != name]
        return self.patch(obj, {"metadata": {"finalizers": others + [name] * present}})

    def say(
        self,
        source: str,
        obj: Obj,
        reason: str,
        message: str,
        warning: bool = False,
        again_after: float = float("inf"),
        notes: Json | None = None,
    ) -> None:
        """Record an event, at most once in `again_after` seconds. `notes` annotate it."""
        key, now = (obj.uid, reason, message), time.monotonic()
        if key in self._said and now - self._said[key] < again_after:
            return
        self._said[key] = now
        metadata = {
            "name": f"{obj.name}.{time.time_ns():x}",
            "namespace": obj.namespace or "default",
        }
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": metadata | {"annotations": notes or {}},
            "involvedObject": obj.reference | {"namespace": obj.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": source},
            "count": 1,
            "firstTimestamp": timestamp(),
            "lastTimestamp": timestamp(),
        }
        with self.tolerant():
            self.client.create(event)

    def _noted(self, obj: Obj) -> Obj:
        if informer := self._informers.get(obj.kind):
            informer.note(obj)
        return obj

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """Ignore API errors, such as a conflict or a denial, since the next pass tries again."""
        try:
            yield
        except ApiError as error:
            if error.status not in (404, 409) and "being terminated" not in error.message:
                print(error, flush=True)
        except Unreachable as error:
            print(error, flush=True)

    def run(self, controllers: Iterable[Controller]) -> None:
        for controller in controllers:
            controller.catch_up()
            waker = threading.Event()
            for kind in controller.watches:
                self._wakers[kind].append(waker)
            threading.Thread(target=self._loop, args=(controller, waker), daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for informer in self._informers.values():
            informer.stop()

    def _loop(self, controller: Controller, waker: threading.Event) -> None:
        while not self._closed:
            waker.clear()
            began = time.thread_time()
            with self.tolerant():
                controller.reconcile()
            # Lets changes gather, and keeps a costly pass from taking the whole processor.
            time.sleep(max(PAUSE_SECONDS, 4 * (time.thread_time() - began)))
            waker.wait(controller.period)


def vacated(client: Client, node: Node) -> bool:
    """Whether the node may be removed now. It asks the API, since a pod may just have landed."""

    def long_over(pod: Pod) -> bool:
        ended = pod.condition("Ready").since or pod.created
        return pod.finished and time.time() - ended.timestamp() > LOG_SECONDS

    there = client.each(kinds.POD, fields=f"spec.nodeName={node.name}")
    return all(pod.daemon or long_over(pod) for pod in there)


def with_conditions(obj: Obj, *changes: Verdict) -> list[Json] | None:
    """The object's conditions after those changes; None if they change nothing."""
    conditions = {each["type"]: each for each in obj.status.get("conditions", [])}
    differs = False
    for type, status, reason, message in changes:
        old = obj.conditions.get(type)
        if not old or (old.status, old.reason, old.message) != (status, reason, message):
            differs = True
            new = {"type": type, "status": status, "reason": reason, "message": message}
            conditions[type] = new | {"lastTransitionTime": timestamp()}
    return list(conditions.values()) if differs else None


def holds(type: str) -> Verdict:
    return type, "True", type, ""
