"""Waiting on informers for a matcher, under a named deadline."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from hamcrest.core.matcher import Matcher

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.informer import OUTAGE_SECONDS, WATCH_SECONDS, Informer
from kubevet.cluster.objects import Kind, Obj, Pod
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.diagnosis.links import Chain, Finding, walk
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Inconclusive
from kubevet.notes import Note, NoteKind, from_text
from kubevet.scenario.hold_window import Window, gap_in
from kubevet.scenario.interpretation import interpret
from kubevet.scenario.matchers import Final, mismatch
from kubevet.scenario.scrubbing import scrubbed
from kubevet.settings import Settings, format_duration
from kubevet.settings.schema import literal_duration

T = TypeVar("T")
V = TypeVar("V", bound=Obj)
GLANCE_SECONDS = 0.25
CLOSER_LOOK_SECONDS = 25.0
"""A wait this long also reads what it does not watch, such as the device plugin's pods."""
CANNOT_HELP = "as waiting cannot help"


class Unmet(AssertionError):
    """A promise was not kept."""

    def __init__(
        self, how: str, expected: object, seen: str, chain: Chain, *, hopeless: bool = False
    ) -> None:
        """`hopeless` says that the wait ended early, since waiting cannot help."""
        self.how, self.seen, self.chain = how, seen, chain
        self.final = isinstance(seen, Final)
        self.hopeless = hopeless
        self.objects: list[str] = []
        """The team's objects that are at fault, if the promise is about a list of them."""
        super().__init__(f"Expected: {expected}\n     but: {seen}")


@contextmanager
def blaming(objects: Callable[[], Iterable[object]]) -> Iterator[None]:
    """Name all that is at fault if the check inside fails. An acceptance must then name each."""
    try:
        yield
    except Unmet as unmet:
        unmet.objects = list(map(str, objects()))
        raise


def _has_no_hope(finding: Finding, stood_for: float) -> bool:
    has_lasted = finding.final_after is not None and stood_for >= finding.final_after
    return has_lasted or bool(finding.final and finding.cause_is_known)


class Progress:
    """Prints progress lines at growing intervals, so that a CI log stays short."""

    def __init__(self, label: str, limit: float) -> None:
        self._label, self.limit = label, limit
        self._start, self._due = time.monotonic(), 30.0 if label else 10.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def pause(self) -> float:
        """The seconds between two checks of a source that has announced no change."""
        return min(5, 0.5 + self.elapsed / 4)

    def report(self, text: str) -> None:
        if self.elapsed >= self._due:
            self._due = self.elapsed + min(2 * self._due, 120)
            words = "".join(c if c.isprintable() else " " for c in scrubbed(text))[:240]
            times = f"{format_duration(self.elapsed)} of {format_duration(self.limit)}"
            interrupts.tell(f"    ... {self._label}{times}, {words}")


class Waiter:
    """The informers of one scenario, and the waits over them."""

    def __init__(self, client: Client, settings: Settings, facts: ClusterFacts) -> None:
        self.client = client
        self.settings = settings
        self.facts = facts
        self.extensions = facts.extensions
        self.gave_way_before = False
        """This is a second try, and the pods of the first had to leave their node."""
        self.namespaces: list[str] = []
        self.notes: list[Note] = []
        self.upkeep: list[Callable[[], None]] = []
        """These are called at each change during a wait. One may end the wait by raising."""
        self.polled: list[Obj] = []
        """The latest versions of objects that a diagnosis reads, and no informer can watch."""
        self.look_closer: Callable[[], Snapshot] = self.snapshot
        """This reads all that a diagnosis needs, which takes several requests."""
        self.progress_label = ""
        self._informers: dict[tuple[object, ...], Informer[Any]] = {}
        self._private: set[tuple[object, ...]] = set()
        self._changed = threading.Event()
        # The cluster counts in whole seconds, and so may begin a little early.
        self._ends = time.time() + settings.lifetime - 2

    def note(self, text: str | Note, kind: NoteKind | None = None, *, caveat: bool = False) -> None:
        """Qualify the scenario's result in the reports, and with `caveat` the whole run's."""
        if isinstance(text, Note):
            note = text
        else:
            note = replace(Note(text, kind) if kind else from_text(text), caveat=caveat)
        if note not in self.notes:
            self.notes.append(note)

    def informer(
        self,
        kind: Kind[V],
        namespace: str | None = None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        private: bool = False,
    ) -> Informer[V]:
        """A `private` informer also sees other teams' objects, so no diagnosis reads it."""
        key = (kind, namespace, labels, fields)
        if private:
            self._private.add(key)
        if key not in self._informers:
            self._informers[key] = Informer(
                self.client,
                kind,
                namespace,
                labels=labels,
                fields=fields,
                changed=self._changed.set,
            )
        return self._informers[key]

    def named(self, kind: Kind[V], name: str, namespace: str | None = None) -> Informer[V]:
        return self.informer(kind, namespace, fields=f"metadata.name={name}")

    def all_pods(self, *, ever: bool = False) -> list[Pod]:
        informers = [self.informer(kinds.POD, namespace) for namespace in self.namespaces]
        return [pod for each in informers for pod in (each.ever() if ever else each())]

    def diagnose(self, chain: Chain, snapshot: Snapshot) -> list[Finding]:
        return walk(chain, snapshot, [each.links for each in self.extensions], self._interpret)

    def _interpret(self, finding: Finding) -> Finding:
        return interpret(self.facts, finding)

    def snapshot(self, *more: Obj) -> Snapshot:
        informers = [each for key, each in self._informers.items() if key not in self._private]
        history = [entry for each in informers for entry in each.history()]
        now = [obj for each in informers for obj in each()]
        return Snapshot(self.namespaces, [*now, *self.polled, *more], history)

    def ever(self, kind: Kind[V]) -> list[V]:
        """Return the last version of every object of that kind that was watched.

        What a private informer saw in other namespaces is left out.
        """
        seen = (
            obj
            for key, each in self._informers.items()
            if each.kind == kind
            for obj in each.ever()
            if not (key in self._private and obj.namespace) or obj.namespace in self.namespaces
        )
        return list({obj.uid: obj for obj in sorted(seen, key=lambda o: o.version)}.values())

    def refresh(self, kind: Kind[Obj] | None = None) -> None:
        for informer in list(self._informers.values()):
            if kind in (None, informer.kind):
                informer.refresh()

    def stop_watching(self) -> None:
        for informer in self._informers.values():
            informer.stop()

    @interrupts.deferred()
    def eventually(
        self,
        source: Callable[[], T],
        expected: Matcher[Any],
        *,
        within: str,
        plus: float = 0,
        chain: Chain = WORKLOAD,
        every: float | None = None,
        patient: bool = False,
        postponed_by: Callable[[], object] = tuple,
    ) -> T:
        """Wait until what `source` gives matches, and return that.

        `within` names a deadline under [timeouts], and `plus` adds seconds to it. A source that
        reads no informer is asked again `every` so many seconds. The wait ends as soon as a link
        of the chain is broken for good, unless it is `patient`: that may be what it waits for.
        The deadline starts over whenever `postponed_by` gives a new value.
        """
        limit = self.settings.timeouts.seconds(within, plus)
        progress = Progress(self.progress_label, limit)
        due, closer_look = progress.pause, CLOSER_LOOK_SECONDS
        stuck_on, stuck_since = "", 0.0
        postponements = postponed_by()
        for _ in self._glances(progress, every):
            if (latest := postponed_by()) != postponements:
                postponements, progress.limit = latest, progress.elapsed + limit
            value = source()
            self._require_evidence()
            if (seen := mismatch(expected, value)) is None:
                return value
            doomed = False
            # A diagnosis reads every object and its past, which is too much for each change.
            if not patient and progress.elapsed >= due:
                due = progress.elapsed + progress.pause
                doomed = any(each.final for each in self.diagnose(chain, self.snapshot()))
            if (
                chain
                and not (patient or doomed)
                and closer_look <= progress.elapsed < progress.limit
            ):
                closer_look = progress.elapsed + max(CLOSER_LOOK_SECONDS, progress.elapsed / 4)
                stuck = [each for each in self.diagnose(chain, self.look_closer()) if not each.ok]
                if stuck_on != (text := stuck[0].text if stuck else ""):
                    stuck_on, stuck_since = text, progress.elapsed
                doomed = any(_has_no_hope(each, progress.elapsed - stuck_since) for each in stuck)
            if doomed or isinstance(seen, Final):
                how = f"stopped after {format_duration(progress.elapsed)}, {CANNOT_HELP}"
                raise Unmet(how, expected, seen, chain, hopeless=True)
            progress.report(f"waiting for {expected}; so far {stuck_on or seen}")
        capped = "max" if limit == self.settings.timeouts.max else within
        setting = "" if capped[0].isdigit() else f", timeouts.{capped}"
        raise Unmet(f"waited {format_duration(limit)}{setting}", expected, seen or "", chain)

    @interrupts.deferred()
    def consistently(
        self,
        source: Callable[[], T],
        expected: Matcher[Any],
        *,
        during: str = "quiet",
        chain: Chain = WORKLOAD,
        every: float | None = None,
    ) -> None:
        """Check that the source keeps matching for a window under [hold], or one such as `30s`.

        Every version that the source's informers see is judged, however briefly it stood.
        """
        seconds = getattr(self.settings.hold, during, None) or literal_duration(during)
        self.refresh()  # A watch may have yet to deliver what the last step did.
        progress, window = Progress(self.progress_label, seconds), Window(self._informers)

        def judge() -> None:
            seen = window.objection(lambda: mismatch(expected, source()))
            self._require_evidence()
            if seen is not None:
                held = format_duration(min(progress.elapsed, seconds))
                raise Unmet(f"held for {held} of {format_duration(seconds)}", expected, seen, chain)

        for _ in self._glances(progress, every):
            judge()
            progress.report(f"checking that it stays so: {expected}")
        self.catch_up(*window.read)
        judge()
        window.require_no_gap()

    @interrupts.deferred()
    def catch_up(self, *informers: Informer[Any]) -> None:
        """After a `refresh`, wait until the watches have delivered every earlier change."""
        deadline = time.monotonic() + WATCH_SECONDS + OUTAGE_SECONDS
        while behind := [each for each in informers if each.behind]:
            interrupts.check()
            if time.monotonic() > deadline:
                raise Inconclusive(f"the watch of {behind[0].kind.plural} fell behind")
            self._changed.wait(GLANCE_SECONDS)
            self._changed.clear()

    def history(self, informer: Informer[V]) -> list[tuple[V, bool]]:
        """Return the history up to now, to check that something never happened.

        Call `note_gaps` afterwards.
        """
        informer.refresh()
        self.catch_up(informer)
        return informer.history()

    def note_gaps(self, *informers: Informer[Any]) -> None:
        """A gap in their watches makes the scenario inconclusive."""
        for informer in informers:
            if informer.gaps or informer.in_outage:
                raise gap_in(informer)

    def now(self, value: T, expected: Matcher[Any], *, chain: Chain = WORKLOAD) -> None:
        self._require_evidence()
        if (seen := mismatch(expected, value)) is not None:
            raise Unmet("", expected, seen, chain)

    def _glances(self, progress: Progress, every: float | None) -> Iterator[None]:
        """Yield at each change, and a last time on fresh lists, in case a watch has stalled."""
        while progress.elapsed < progress.limit:
            interrupts.check()
            self._changed.clear()
            began = time.thread_time()
            self._keep_up()
            yield
            # A costly matcher takes a burst of changes as one.
            time.sleep(min(20 * (time.thread_time() - began), GLANCE_SECONDS))
            until = min(progress.limit, progress.elapsed + (every or progress.pause))
            while not interrupts.received and (left := until - progress.elapsed) > 0:
                if every:
                    time.sleep(min(left, GLANCE_SECONDS))
                elif self._changed.wait(min(left, GLANCE_SECONDS)):
                    break
        interrupts.check()
        self.refresh()
        self._keep_up()
        yield

    def _require_evidence(self) -> None:
        """After the scenario's lifetime its objects expire, so a deletion proves nothing."""
        if self.namespaces and time.time() >= self._ends:
            lifetime = format_duration(self.settings.lifetime)
            raise Inconclusive(f"its objects expired after {lifetime}; raise the setting lifetime")

    def _keep_up(self) -> None:
        for task in self.upkeep:
            task()
