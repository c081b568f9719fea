"""A live copy of some objects: list, watch, and list again when the watch has expired.

The official client's `SharedInformer` fails on custom resources, and its `Watch` neither
reconnects nor notices a stall.
"""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

import urllib3

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, Unreachable
from kubevet.cluster.objects import Json, Kind, Obj
from kubevet.errors import KubevetError

WATCH_SECONDS = 20
PAUSE_SECONDS = 0.25
REFUSALS = 12
"""A restarting server answers 403 and 404 until it has read its roles and definitions."""
OUTAGE_SECONDS = 5
"""A watch that is down for longer has met an outage, and not just a broken connection."""
T = TypeVar("T", bound=Obj)


class Informer(Generic[T]):
    """A watched list of objects; call it to get them. The constructor does the first list.

    A stale copy is no evidence, so the call raises once the watch is refused permanently, and while
    the watch has been down for longer than the client's patience.
    """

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
        """How often the watch expired or met an outage, so that changes may have gone unseen."""
        self.reads = 0
        """Counts reads, so that a wait can tell which informers it depends on."""
        self._client, self._namespace = client, namespace
        self._labels, self._fields = labels, fields
        self._changed, self._remember = changed, remember
        self._objects: dict[str, T] = {}
        self._history: dict[tuple[int, str], tuple[T, bool]] = {}
        self._missed: dict[str, tuple[int, T]] = {}
        self._known_until = 0
        self._pinned: int | None = None
        self._listed_ahead: dict[tuple[str, bool], int] = {}
        """The versions of changes that a list showed before the watch did, by (uid, deleted)."""
        self._failure: Exception | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._stream: urllib3.BaseHTTPResponse | None = None
        self._refusals = 0
        self._down_since: float | None = None
        self._position = self.refresh()
        self._listed_ahead.clear()
        threading.Thread(target=self._follow, name=f"watch {kind.plural}", daemon=True).start()

    def __call__(self) -> list[T]:
        if self._failure:
            raise self._failure
        if self._pinned is not None:
            latest = {obj.uid: (obj, gone) for obj, gone in self.history()}
            return [obj for obj, gone in latest.values() if not gone]
        self.reads += 1
        with self._lock:
            return list(self._objects.values())

    @property
    def version(self) -> int:
        return self._known_until

    @property
    def behind(self) -> bool:
        """Whether the watch has yet to deliver changes that a list has shown."""
        return bool(self._listed_ahead)

    @property
    def in_outage(self) -> bool:
        since = self._down_since
        return since is not None and time.monotonic() - since > OUTAGE_SECONDS

    @contextmanager
    def as_of(self, version: int) -> Iterator[None]:
        """Inside the block, the informer answers as it would have just after that version."""
        self._pinned = version
        try:
            yield
        finally:
            self._pinned = None

    def history(self) -> list[tuple[T, bool]]:
        """Every version seen, oldest first, each with whether it marks the object's removal."""
        self.reads += 1
        with self._lock:
            history, missed = dict(self._history), dict(self._missed)
        # An object that a list lacked was deleted after the last version that the watch delivered.
        for (_, uid), (obj, gone) in sorted(history.items()):
            if gone:
                missed.pop(uid, None)
            elif uid in missed and obj.version <= missed[uid][0]:
                missed[uid] = missed[uid][0], obj
        history |= {(version, uid): (obj, True) for uid, (version, obj) in missed.items()}
        until = math.inf if self._pinned is None else self._pinned
        return [history[key] for key in sorted(history) if key[0] <= until]

    def ever(self) -> list[T]:
        """The last version of every object seen, deleted ones included."""
        return list({obj.uid: obj for obj, _ in self.history()}.values())

    def refresh(self) -> int:
        """List now, whatever the watch is doing. Returns the list's version."""
        try:
            return self._list(patience=None)
        except ApiError as error:
            if error.status != 410:
                raise
        return self._list(patience=None)

    def _list(self, patience: float | None) -> int:
        options: Json = {"labels": self._labels, "fields": self._fields, "patience": patience}
        pages = list(self._client.pages(self.kind, self._namespace, **options))
        version = int(pages[0]["metadata"]["resourceVersion"])
        listed = {obj.uid: obj for page in pages for obj in map(self.kind, page["items"] or [])}
        with self._lock:
            for uid, obj in list(self._objects.items()):
                if uid not in listed and obj.version <= version:
                    del self._objects[uid]
                    self._listed_ahead[uid, True] = version
                    if self._remember:
                        self._missed[uid] = version, obj
            for obj in listed.values():
                if obj.version > self._known_until:
                    self._listed_ahead[obj.uid, False] = obj.version
                self._take(obj, gone=False)
            self._known_until = max(self._known_until, version)
        self._changed()
        return version

    def note(self, obj: T) -> None:
        """Store the answer to our own write, so that no later read returns an older version."""
        with self._lock:
            self._take(obj, gone=False)
        self._changed()

    def stop(self) -> None:
        self._stopped.set()
        # close() would block behind the reading thread.
        with suppress(OSError, ValueError, RuntimeError):
            if stream := self._stream:
                stream.shutdown()

    def _take(self, obj: T, gone: bool) -> None:
        if self._remember and (gone or (obj.version, obj.uid) not in self._history):
            self._history[obj.version, obj.uid] = obj, gone
        held = self._objects.get(obj.uid)
        if obj.version > max(self._known_until, held.version if held else 0):
            if gone:
                self._objects.pop(obj.uid, None)
            else:
                self._objects[obj.uid] = obj

    def _follow(self) -> None:
        expired = broken = False
        while not self._stopped.is_set() and self._refusals <= REFUSALS:
            # Counted from the start, so a watch that ran its course is renewed without a pause.
            resume = time.monotonic() + PAUSE_SECONDS
            try:
                if expired:
                    self._position, expired = self._list(patience=0), False
                    self._listed_ahead.clear()
                elif broken:  # list, so that the copy stays current even if no watch gets through
                    self._list(patience=0)
                broken = False
                self._watch()
                self._refusals = 0
                broken = time.monotonic() < resume
                if broken:
                    resume += 3 * PAUSE_SECONDS
            except ApiError as error:
                resume += error.retry_after
                if error.status == 410 and not expired:
                    expired = True
                    self.gaps += 1
                else:
                    self._refusals += not (error.retryable or error.status == 410)
                    self._down(error)
            except Unreachable as error:
                self._down(error)
            except (urllib3.exceptions.HTTPError, OSError, json.JSONDecodeError) as error:
                broken = True
                self._down(self._client.lost(error))
            except KubevetError as error:  # a credential plugin, which may answer next time
                resume += 4 * PAUSE_SECONDS
                self._down(error)
            except Exception as error:  # a bug, which ends the watch
                self._refusals = REFUSALS + 1
                self._down(error)
            self._stopped.wait(resume - time.monotonic())

    def _down(self, error: Exception) -> None:
        self._down_since = self._down_since or time.monotonic()
        too_long = time.monotonic() - self._down_since >= self._client.patience
        if (too_long or self._refusals > REFUSALS) and not self._stopped.is_set():
            self._failure = error
            self._changed()

    def _watch(self) -> None:
        stream = self._stream = self._client.watch(
            self.kind.path(self._namespace),
            WATCH_SECONDS,
            labelSelector=self._labels,
            fieldSelector=self._fields,
            resourceVersion=self._position,
            allowWatchBookmarks="true",
        )
        try:
            if self._stopped.is_set():
                return
            self.gaps += self.in_outage
            failure, self._failure, self._down_since = self._failure, None, None
            if failure:
                self._changed()
            rest = b""
            while chunk := stream.read1(2**16):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._handle(json.loads(line))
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
            if self._listed_ahead:
                deletion = (obj.uid, True) if event["type"] == "DELETED" else None
                self._listed_ahead = {
                    key: version
                    for key, version in self._listed_ahead.items()
                    if version > obj.version and key != deletion
                }
            self._position = obj.version
            self._known_until = max(self._known_until, obj.version)
        self._refusals = 0
        if event["type"] != "BOOKMARK":
            self._changed()
