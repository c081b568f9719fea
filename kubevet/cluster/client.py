"""API requests as raw JSON, each with a timeout, and retried after transient errors.

The typed client is slow and refuses valid values, and DynamicClient drops `fieldValidation`.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

import urllib3

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.connection import Connection
from kubevet.cluster.errors import ApiError, UnknownKind, Unreachable
from kubevet.cluster.kubeconfig import kubeconfig_entry
from kubevet.cluster.objects import Json, Kind, Obj, Pod, T, api_root
from kubevet.errors import KubevetError, nearest

V = TypeVar("V", bound=Obj)
PAGE = 500
READ_SECONDS = 30
PATIENCE_SECONDS = 60
FIRST_CONTACT_SECONDS = 5
WARM_UP_SECONDS = 5
"""A server that has just come back refuses everyone until it has read its roles.

The warm-up counts from its first answer, since it opens its port long before it serves.
"""
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_STRICT = {"fieldManager": "kubevet", "fieldValidation": "Strict"}


def connect(context: str) -> "Client":
    """Connect to the named context, and check that it answers. The current context is not used."""
    if not context.strip():
        raise KubevetError("The context's name is empty. Name the cluster to use.")
    return Client(Connection(*kubeconfig_entry(context))).contact()


class Client:
    def __init__(self, connection: Connection, patience: float = PATIENCE_SECONDS) -> None:
        self.connection = connection
        self.patience = patience
        self.version = ""
        self._served: dict[str, list[Json]] = {}
        self._warm_at = 0.0
        self._clock_offset: float | None = None
        self._latest_time = 0.0

    def contact(self) -> "Client":
        """Read the server's version. Fail within seconds if it is unreachable or refuses us."""
        not_kubernetes = f"{self.connection.server} is not a Kubernetes API server"
        try:
            answer = self.request("GET", "/version", patience=FIRST_CONTACT_SECONDS)
            self.version = answer["gitVersion"]
            # Anyone may read the version, but only a user whom the server knows may read this.
            self.send("GET", "/api", patience=FIRST_CONTACT_SECONDS)
        except (KeyError, TypeError):
            raise Unreachable(f"{not_kubernetes}: it tells no version.") from None
        except ApiError as error:
            if error.status in (401, 403) or error.retryable:
                raise
            raise Unreachable(f"{not_kubernetes}: it answers {error.status}.") from None
        return self

    def now(self) -> datetime:
        """Return the server's time, at most about a second behind. It never goes backwards."""
        if self._clock_offset is None:
            self.send("GET", "/version")
        if self._clock_offset is None:
            raise KubevetError(f"{self.connection.server} tells no time: it sends no Date header.")
        self._latest_time = max(self._latest_time, time.monotonic() + self._clock_offset)
        return datetime.fromtimestamp(self._latest_time, UTC)

    def _set_clock(self, date: str) -> None:
        with suppress(ValueError):
            self._clock_offset = parsedate_to_datetime(date).timestamp() - time.monotonic()

    @interrupts.deferred()
    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        accept: str = "application/json, */*",
        patience: float | None = None,
        relayed: bool = False,
        **query: object,
    ) -> bytes:
        """Return the body. Lost connections, 429 and 5xx are retried for `patience` seconds.

        If the request is `relayed` to a kubelet, a 5xx may be the kubelet's, and is raised at once.
        """
        url, data = _url(path, query), None if body is None else _encoded(body)
        headers = {"Content-Type": content_type, "Accept": accept}
        read = min(READ_SECONDS, patience or READ_SECONDS)
        deadline = time.monotonic() + (self.patience if patience is None else patience)
        pause = 0.05
        while True:
            trouble: KubevetError
            try:
                answer = self.connection.send(method, url, data, headers, read)
                content = answer.read()
            except (urllib3.exceptions.HTTPError, OSError) as error:
                trouble = self.lost(error)
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise trouble from None
            else:
                self._warm_at = min(self._warm_at, time.monotonic() + WARM_UP_SECONDS)
                if answer.status < 300:
                    self._set_clock(answer.headers.get("Date", ""))
                    return content
                after = answer.headers.get("Retry-After", "")
                trouble = ApiError(f"{method} {path}", answer.status, content, after, body)
                warming = answer.status == 403 and time.monotonic() < self._warm_at
                if not (trouble.retryable or warming) or (relayed and answer.status >= 500):
                    raise trouble
                pause = max(pause, trouble.retry_after)
            if time.monotonic() + pause > deadline:
                raise trouble
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def lost(self, error: BaseException) -> Unreachable:
        """Take note of a broken connection, and put it in words, without urllib3's wrapping."""
        via = " through its proxy" if isinstance(error, urllib3.exceptions.ProxyError) else ""
        while isinstance(error, urllib3.exceptions.HTTPError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, urllib3.exceptions.HTTPError):
            error = next((each for each in error.args if isinstance(each, Exception)), error)
        if isinstance(error, ConnectionRefusedError):
            self._warm_at = math.inf
        cause = re.sub(r"_ssl\.c:\d+: ", "", str(getattr(error, "strerror", None) or error))
        return Unreachable(f"Cannot reach {self.connection.server}{via}: {cause}")

    def request(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        try:
            answer: Json = json.loads(self.send(method, path, body, **options))
        except ValueError:
            raise Unreachable(f"{self.connection.server} did not answer {path} in JSON.") from None
        return answer

    def find(self, kind: Kind[T], name: str, namespace: str | None = None) -> T | None:
        try:
            return kind(self.request("GET", kind.path(namespace, name)))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def pages(
        self,
        kind: Kind[Obj],
        namespace: str | None = None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        limit: int = PAGE,
        accept: str = "application/json",
        patience: float | None = None,
    ) -> Iterator[Json]:
        """Yield one consistent list, a page at a time. A list left too long ends in a 410."""
        query: Json = {"labelSelector": labels, "fieldSelector": fields, "limit": limit}
        while True:
            page = self.request(
                "GET", kind.path(namespace), accept=accept, patience=patience, **query
            )
            for item in page.get("items") or []:  # A list leaves these out of a built-in kind.
                item.setdefault("apiVersion", kind.api_version)
                item.setdefault("kind", kind.name)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def each(self, kind: Kind[T], namespace: str | None = None, **options: Any) -> Iterator[T]:
        """Yield each object once, with one page in memory; none if the cluster lacks the kind."""
        given: set[str] = set()
        while True:
            before = len(given)
            try:
                for page in self.pages(kind, namespace, **options):
                    for obj in map(kind, page.get("items") or []):
                        if obj.uid not in given:
                            given.add(obj.uid)
                            yield obj
                return
            except ApiError as error:
                if error.status == 404:
                    return
                if error.status != 410 or len(given) == before:
                    raise

    def first(self, kind: Kind[T], namespace: str | None = None, **options: Any) -> T | None:
        return next(self.each(kind, namespace, limit=1, **options), None)

    def create(
        self, manifest: Json, *, dry_run: bool = False, patience: float | None = None
    ) -> Obj:
        """A retry after a lost reply finds the object already there, and so raises a 409."""
        kind = self.kind_of(manifest)
        path = kind.path(manifest["metadata"].get("namespace"))
        dry = "All" if dry_run else None
        return kind(self.request("POST", path, manifest, dryRun=dry, patience=patience, **_STRICT))

    def apply(self, manifest: Json, *, dry_run: bool = False) -> Obj:
        kind, metadata = self.kind_of(manifest), manifest["metadata"]
        path = kind.path(metadata.get("namespace"), metadata["name"])
        options = {"content_type": "application/apply-patch+yaml", "force": "true", **_STRICT}
        dry = "All" if dry_run else None
        return kind(self.request("PATCH", path, manifest, dryRun=dry, **options))

    def try_replacement(self, manifest: Json) -> None:
        """Dry-run a change of the stored object that replaces parts such as `spec` whole."""
        kind, metadata = self.kind_of(manifest), manifest["metadata"]
        parts = sorted(manifest.keys() - {"apiVersion", "kind", "metadata"})
        steps = [{"op": "add", "path": f"/{part}", "value": manifest[part]} for part in parts]
        path = kind.path(metadata.get("namespace"), metadata["name"])
        self.send("PATCH", path, steps, content_type="application/json-patch+json", dryRun="All")

    def patch(
        self, obj: Obj, change: Json, *, part: str = "", locked: bool = False, dry_run: bool = False
    ) -> Obj:
        """Merge-patch the object with this uid; if `locked`, only at this resourceVersion."""
        body = change | {"metadata": change.get("metadata", {}) | _preconditions(obj, locked)}
        path = f"{obj.path}/{part}".rstrip("/")
        options = {"content_type": "application/merge-patch+json", **_STRICT}
        dry = "All" if dry_run else None
        return obj.kind(self.request("PATCH", path, body, dryRun=dry, **options))

    def rewrite(self, obj: V, change: Callable[[V], Json], *, part: str = "") -> None:
        """Patch with a change made from the object's latest version, if it is not empty."""
        while patch := change(obj):
            try:
                self.patch(obj, patch, part=part, locked=True)
                return
            except ApiError as error:
                latest = self.find(obj.kind, obj.name, obj.namespace)
                if (
                    error.status != 409
                    or not isinstance(latest, type(obj))
                    or latest.uid != obj.uid
                ):
                    raise
                obj = latest

    def delete(
        self, obj: Obj, *, grace: int | None = None, locked: bool = False, dry_run: bool = False
    ) -> bool:
        """Delete by uid. Return False if the object is gone, replaced or, if `locked`, changed."""
        body = {"preconditions": _preconditions(obj, locked), "propagationPolicy": "Background"}
        # The server ignores the query of a DELETE that has a body, but a proxy may drop the body.
        options = {"gracePeriodSeconds": grace, "dryRun": ["All"] if dry_run else None}
        try:
            self.send("DELETE", obj.path, body | options, dryRun="All" if dry_run else None)
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        return True

    def evict(self, pod: Pod, patience: float | None = None) -> ApiError | None:
        """Evict the pod, and return a PodDisruptionBudget's refusal if there is one."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        try:
            self.send("POST", f"{pod.path}/eviction", eviction, patience=patience)
        except ApiError as error:
            if error.by_budget:
                return error
            if error.status not in (404, 409):
                raise
        return None

    def log(self, pod: Pod, container: str, **options: Any) -> str:
        data = self.send("GET", f"{pod.path}/log", container=container, tailLines=200, **options)
        return data[-100_000:].decode(errors="replace")

    def served(self, api_version: str) -> list[Json]:
        """List the resources of one API version; none if the cluster lacks it."""
        if not (served := self._served.get(api_version)):
            try:
                resources = self.request("GET", api_root(api_version))["resources"]
            except ApiError as error:
                if error.status != 404:
                    raise
                resources = []
            served = [each for each in resources if "/" not in each["name"]]
            self._served[api_version] = served
        return served

    def serves(self, kind: Kind[Obj]) -> bool:
        return any(each["kind"] == kind.name for each in self.served(kind.api_version))

    def kind_of(self, manifest: Json) -> Kind[Obj]:
        api_version, name = manifest.get("apiVersion"), manifest.get("kind")
        if not (api_version and name):
            raise KubevetError("A manifest needs an apiVersion and a kind.")
        if known := kinds.KNOWN.get((api_version, name)):
            return known
        if not any(each["kind"] == name for each in self.served(api_version)):
            self._served.pop(api_version, None)  # its definition may be newer than our list
        served = {each["kind"]: each for each in self.served(api_version)}
        if name not in served:
            hint = nearest(name, served) if served else "It does not serve that API version."
            raise UnknownKind(f"The cluster has no {name} in {api_version}. {hint}")
        return Kind(api_version, name, served[name]["name"], served[name]["namespaced"], Obj)

    def watch(self, path: str, seconds: int, **query: object) -> urllib3.BaseHTTPResponse:
        """Open a watch. The read timeout ends a silent stall, which the server's cannot."""
        url = _url(path, {"watch": "true", "timeoutSeconds": seconds, **query})
        answer = self.connection.send("GET", url, None, {"Accept": "application/json"}, seconds + 2)
        if answer.status >= 300:
            after = answer.headers.get("Retry-After", "")
            raise ApiError(f"a watch of {path}", answer.status, answer.read(), after)
        return answer


def _preconditions(obj: Obj, locked: bool) -> Json:
    return {"uid": obj.uid} | ({"resourceVersion": str(obj.version)} if locked else {})


def _url(path: str, query: dict[str, object]) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def _encoded(body: object) -> bytes:
    """Encode JSON that is also YAML, for an apply: no surrogate pairs or raw control codes."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub(r"[\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text).encode()
