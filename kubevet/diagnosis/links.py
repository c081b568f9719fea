"""What a chain is made of, and how it is walked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto

from kubevet.cluster.objects import Kind, Node, Obj, Pod
from kubevet.diagnosis.abnormal import abnormal
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.errors import Absent

MOST_QUOTED = 6
ONE_MORE_LOOK = 20
"""As `final_after`, this outlasts a reinstall or a retry that is under way."""
_NOT_PERMITTED = re.compile(
    r"AccessDenied|UnauthorizedOperation|not authorized|AuthorizationFailed|PermissionDenied"
    r"|PERMISSION_DENIED"
)
_NOT_POSSIBLE = re.compile(r"code = (InvalidArgument|Unimplemented)")
"""The CSI specification does not let a caller repeat a request that ended with these codes."""


class OperatorAdvice(str):
    """Advice that needs access to the autoscaler, a plugin, a kubelet or a node's image.

    A platform whose vendor runs those gives its own advice instead.
    """


@dataclass(frozen=True)
class Finding:
    ok: bool
    text: str
    evidence: tuple[str, ...] = ()
    at: datetime | None = None
    final: bool = False
    """Whether waiting cannot fix it. Set only on positive evidence, never on an absence."""
    final_after: float | None = None
    """It is final once it has stood for so many seconds, which a passing state would not."""
    cloud: bool = False
    excuse: Absent | None = None
    """Why this is no verdict on the cluster, so that the scenario skips."""
    advice: str = ""
    """What to do about a cause that the evidence shows. Otherwise it says where to look."""
    cause_is_known: bool | None = None
    """If this is None, `link` sets it by whether the finding has advice of its own."""
    node: Node | None = None
    """The node that the finding is about, if a platform's default could be the cause."""
    pods: tuple[Pod, ...] = ()
    """The pods that the finding is about. No other pod's conditions or events are quoted."""
    default: str = ""
    """The platform's default behaviour that caused the finding, if any."""
    link: str = ""
    path: tuple[Kind[Obj], ...] = ()


Findings = Iterator[Finding]
Link = Callable[[Snapshot], Findings]


class Stage(Enum):
    """A place in a chain for the links of platforms and accelerators."""

    NODES = auto()
    ADMITTED = auto()
    POOL = auto()
    LAUNCH = auto()
    DEVICES_OFFERED = auto()
    SCHEDULED = auto()
    NETWORK = auto()
    DEVICES_USED = auto()
    PROBES = auto()
    TRAFFIC = auto()


Chain = Sequence[Link | Stage]
StageLinks = Mapping[Stage, Sequence[Link]]


def ok(text: str, at: datetime | None = None) -> Finding:
    return Finding(True, text, at=at)


def broken(
    text: str,
    *evidence: object,
    final: bool = False,
    node: Node | None = None,
    pods: Sequence[Pod] = (),
) -> Finding:
    quoted = tuple(str(each) for each in evidence if each)
    return Finding(False, text, quoted, final=final, node=node, pods=tuple(pods))


def final_if_refused(finding: Finding) -> Finding:
    """Use this where the evidence is a cloud's or a driver's answer to a controller's request."""
    said = " ".join(finding.evidence)
    if _NOT_PERMITTED.search(said):
        advice = "Give that controller's role in the cloud the right that the error names."
        return replace(finding, final=True, advice=advice)
    if _NOT_POSSIBLE.search(said):
        advice = "The driver cannot do that. Change the StorageClass or the node's instance type."
        return replace(finding, final=True, advice=advice)
    return finding


def pointing(finding: Finding, advice: str) -> Finding:
    """Give advice that says where to look, so that a lead behind the link still comes first."""
    return replace(finding, advice=advice, cause_is_known=False)


def link(name: str, advice: str, *path: Kind[Obj]) -> Callable[[Link], Link]:
    """Name a link, and say where to look when it is broken for an unknown cause.

    A link with no findings does not apply to this scenario. When it is broken, what the cluster
    says of objects of the kinds on its `path` joins the evidence.
    """

    def decorate(inspect: Link) -> Link:
        def named(snapshot: Snapshot) -> Findings:
            for finding in inspect(snapshot):
                stated = finding.cause_is_known
                is_known = bool(finding.advice) if stated is None else stated
                finding = replace(finding, advice=finding.advice or advice, cause_is_known=is_known)
                yield replace(finding, link=name, path=path)

        return named

    return decorate


def walk(
    chain: Chain,
    snapshot: Snapshot,
    added: Sequence[StageLinks] = (),
    interpret: Callable[[Finding], Finding] = lambda finding: finding,
) -> list[Finding]:
    """The links that hold, then the first broken one, if any is.

    A link that is broken for good outranks an earlier one that may merely be under way. Within a
    link, a fault outranks a platform's default, which `interpret` can tell from it.
    """
    links: list[Link] = []
    for part in chain:
        if isinstance(part, Stage):
            links += [each for source in added for each in source.get(part, ())]
        else:
            links.append(part)
    verdicts = [
        min(findings, key=lambda f: (f.ok, not f.final, bool(f.default), bool(f.excuse)))
        for inspect in links
        if (findings := [each if each.ok else interpret(each) for each in inspect(snapshot)])
    ]
    failed = [each for each in verdicts if not each.ok]
    if not failed:
        return verdicts
    culprit = next((each for each in failed if each.final), failed[0])
    return [
        *(each for each in verdicts[: verdicts.index(culprit)] if each.ok),
        _with_quotes(culprit, snapshot),
    ]


def _with_quotes(finding: Finding, snapshot: Snapshot) -> Finding:
    quoted = " ".join(finding.evidence)
    said = [
        f"{obj}: {words}"
        for kind in finding.path
        for obj in snapshot.of(kind)
        if not isinstance(obj, Pod) or obj.uid in {pod.uid for pod in finding.pods}
        for words in abnormal(obj, snapshot.events(obj))
        if words not in quoted
    ]
    return replace(finding, evidence=(*finding.evidence, *said[:MOST_QUOTED]))
