"""A live copy of some objects: list, watch, and list again when the watch has expired.

The official client's `SharedInformer` fails on custom resources, and its `Watch` neither
reconnects nor notices a stall.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import urllib3

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, Unreachable
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.errors import KubevetError

WATCH_SECONDS = 20
REFUSALS = 12
"""A restarting server answers 403 and 404 until it has read its roles and definitions."""
T = TypeVar("T", bound=Obj)


class Informer(Generic[T]):
    """Call it for the objects as they are now. It has listed once by the time it is made."""

    def __init__(
        self,
        client: Client,
        kind: Kind[T],
        namespace: str | None = None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        changed: Callable[[], None] = lambda: None,
        remember: bool = True,
    ) -> None:
        self.kind = kind
        self.gaps = 0
        """How often the watch expired, so that changes in between went unseen."""
        self._client, self._namespace = client, namespace
        self._labels, self._fields = labels, fields
        self._changed, self._remember = changed, remember
        self._objects: dict[str, T] = {}
        self._history: dict[tuple[int, str], tuple[T, bool]] = {}
        self._known_until = 0
        self._failure: KubevetError | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._stream: urllib3.BaseHTTPResponse | None = None
        self._refusals = 0
        self._position = self.refresh()
        threading.Thread(target=self._follow, daemon=True).start()

    def __call__(self) -> list[T]:
        if self._failure:
            raise self._failure
        with self._lock:
            return list(self._objects.values())

    def history(self) -> list[tuple[T, bool]]:
        """Every version seen, oldest first, each with whether it marks the object's removal."""
        with self._lock:
            return [self._history[key] for key in sorted(self._history)]

    def ever(self) -> list[T]:
        """The last version of every object seen, deleted ones included."""
        return list({obj.uid: obj for obj, _ in self.history()}.values())

    def refresh(self) -> int:
        """List now, whatever the watch is doing. Returns the list's version."""
        pages = list(
            self._client.pages(self.kind, self._namespace, labels=self._labels, fields=self._fields)
        )
        version = int(pages[0]["metadata"]["resourceVersion"])
        listed = {obj.uid: obj for page in pages for obj in map(self.kind, page["items"] or [])}
        with self._lock:
            for uid, obj in list(self._objects.items()):
                if uid not in listed and obj.version <= version:
                    del self._objects[uid]
                    self._log(version, obj, gone=True)
            for obj in listed.values():
                self._take(obj, gone=False)
            self._known_until = max(self._known_until, version)
        self._changed()
        return version

    def note(self, obj: T) -> None:
        """Take in the answer to our own write, so that we never read what came before it."""
        with self._lock:
            self._take(obj, gone=False)
        self._changed()

    def stop(self) -> None:
        self._stopped.set()
        # close() would block behind the reading thread.
        with suppress(OSError, ValueError, RuntimeError):
            if stream := self._stream:
                stream.shutdown()

    def _log(self, version: int, obj: T, gone: bool) -> None:
        if self._remember:
            self._history[version, obj.uid] = obj, gone

    def _take(self, obj: T, gone: bool) -> None:
        self._log(obj.version, obj, gone)
        held = self._objects.get(obj.uid)
        if obj.version > max(self._known_until, held.version if held else 0):
            if gone:
                self._objects.pop(obj.uid, None)
            else:
                self._objects[obj.uid] = obj

    def _follow(self) -> None:
        expired = False
        while not self._stopped.is_set():
            try:
                if expired:
                    self._position, expired = self.refresh(), False
                self._watch()
                continue
            except ApiError as error:
                if error.status == 410:
                    expired = True
                    self.gaps += 1
                elif not error.passing:
                    self._refusals += 1
                    if self._refusals > REFUSALS:
                        self._failure = error
            except (Unreachable, urllib3.exceptions.HTTPError, OSError, ValueError):
                pass
            except KubevetError as error:
                self._failure = error
            if self._failure:
                self._changed()
                return
            self._stopped.wait(0.25)

    def _watch(self) -> None:
        stream = self._stream = self._client.watch(
            self.kind.path(self._namespace),
            WATCH_SECONDS,
            labelSelector=self._labels,
            fieldSelector=self._fields,
            resourceVersion=self._position,
            allowWatchBookmarks="true",
        )
        self._refusals = 0
        try:
            if self._stopped.is_set():
                return
            rest = b""
            for chunk in stream.stream(None):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._handle(json.loads(line))
                self._changed()
        finally:
            self._stream = None
            stream.close()
            stream.release_conn()

    def _handle(self, event: Json) -> None:
        raw = event["object"]
        if event["type"] == "ERROR":
            raise ApiError("a watch", raw.get("code", 500), json.dumps(raw).encode())
        obj = self.kind(raw)
        with self._lock:
            if event["type"] != "BOOKMARK":
                self._take(obj, gone=event["type"] == "DELETED")
            self._position = obj.version
            self._known_until = max(self._known_until, obj.version)
