"""Turning a failed step into a message: the promise, the first broken link, the next move."""

import re
from datetime import datetime
from itertools import dropwhile, takewhile

from kubevet.cluster import kinds
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.diagnosis.leads import loose_leads, with_leads
from kubevet.diagnosis.links import Finding
from kubevet.errors import Absent, Inconclusive, KubevetError
from kubevet.report import record
from kubevet.scenario import evidence
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.waits import Unmet
from kubevet.settings import format_duration

LONGEST_EVIDENCE = 600
MOST_EVIDENCE = 18
SPOT_INTERRUPTED = "SpotInterrupted"
"""Karpenter's providers write an event with this reason about the Node, or its NodeClaim."""


def explain(
    box: Sandbox, result: record.Scenario, steps: list[record.Step], failure: AssertionError
) -> tuple[str, Absent | None]:
    """Diagnose, save the evidence, and fill in the result.

    Return the whole message, and the reason to skip if the cluster is not at fault.
    """
    how, chain = (failure.how, failure.chain) if isinstance(failure, Unmet) else ("", WORKLOAD)
    result.diagnosis = diagnosis = record.Diagnosis(
        headline=scrubbed(what_failed(steps, how)), mismatch=scrubbed(str(failure))
    )
    result.objects = (
        sorted(set(map(scrubbed, failure.objects))) if isinstance(failure, Unmet) else []
    )
    closing, excuse, unexplained = [], None, "Cause not found in the cluster's objects."
    try:
        box.client.send("GET", "/version")  # fail once if the server is down, not once per kind
        snapshot = evidence.collect(box)
        findings = box.diagnose(chain, snapshot)
        if findings and not findings[-1].ok:
            findings[-1] = with_leads(findings[-1], snapshot, box.client, scrubbed)
        elif leads := loose_leads(snapshot, box.client, scrubbed):
            lines = (f"  {_one_line(str(each))}" for each in leads)
            unexplained = "\n".join([f"{unexplained} These are out of order, though:", *lines])
        began = min((pod.created for pod in snapshot.pods), default=None)
        diagnosis.links = [_link(finding, began) for finding in findings]
        if diagnosis.broken:
            diagnosis.advice, diagnosis.cloud_refused = str(findings[-1].advice), findings[-1].cloud
            diagnosis.platform_default, excuse = findings[-1].default, findings[-1].excuse
        if isinstance(failure, Unmet) and not excuse:
            excuse = box.node_set.excuse(diagnosis.broken.name if diagnosis.broken else "")
        excuse = _spot_interruption(box) or excuse or box.budget.excuse(box.all_pods())
        slug = re.sub(r"[^a-z0-9]+", "-", result.name.lower()).strip("-")[:70]
        folder = box.session.reports / "evidence" / f"{slug}-{box.name.removeprefix('kubevet-')}"
        files = evidence.save(box, snapshot, folder)
        result.evidence += [path.relative_to(box.session.reports).as_posix() for path in files]
        closing = [f"Evidence: {folder}/"] if files else []
    except (KubevetError, OSError) as error:
        closing = [f"The evidence is incomplete: {error}"]
    parts = [diagnosis.headline, "\n".join(map(_lines, diagnosis.links)), diagnosis.mismatch]
    verdict = f"Next: {diagnosis.advice}" if diagnosis.broken else unexplained
    if diagnosis.platform_default:
        parts.append(f"This is the platform's default: {diagnosis.platform_default}.")
    diagnosis.closing = scrubbed("\n".join([verdict, *closing]))
    return scrubbed("\n\n".join(filter(None, [*parts, diagnosis.closing]))), excuse


def _spot_interruption(box: Sandbox) -> Absent | None:
    """The loss of a node can break any link, so this excuses whichever one is broken."""
    ours = {(kinds.NODE.name, pod.node) for pod in box.all_pods(ever=True) if pod.node}
    ours |= {(kinds.NODE_CLAIM.name, each.name) for each in box.node_set.node_claims(ever=True)}
    if not ours:
        return None
    for event in box.client.each(kinds.EVENT, "default", fields=f"reason={SPOT_INTERRUPTED}"):
        kind, name = event.subject.get("kind"), event.subject.get("name")
        if (kind, name) in ours:
            return Inconclusive(f"the cloud took back the spot instance of {kind} {name} ({event})")
    return None


def what_failed(steps: list[record.Step], how: str) -> str:
    """Describe the last step in a sentence. A `Then` often makes sense only after its `When`."""
    step, how = steps[-1], how and f" ({how})"
    if step.type != "then":
        return f'The scenario did not get past "{step.type.capitalize()} {step.text}"{how}.'
    before = list(dropwhile(lambda each: each.type != "when", reversed(steps)))
    whens = [each.text for each in takewhile(lambda each: each.type == "when", before)]
    when = f"when {' and '.join(reversed(whens))}, " if whens else ""
    return f"This promise was not kept{how}: {when}{step.text}."


def _link(finding: Finding, began: datetime | None) -> record.Link:
    after = (finding.at - began).total_seconds() if finding.at and began else None
    return record.Link(
        name=finding.link,
        ok=finding.ok,
        text=scrubbed(finding.text),
        evidence=[_one_line(each) for each in finding.evidence[:MOST_EVIDENCE]],
        after=after if after is not None and after >= 0 else None,
    )


def _one_line(text: str) -> str:
    return scrubbed(" ".join(text.split()))[:LONGEST_EVIDENCE]


def _lines(link: record.Link) -> str:
    head = f"  {'ok' if link.ok else 'BROKEN':8}{link.text}"
    if link.after is not None:
        head = f"{head:66} after {format_duration(link.after)}"
    return "\n".join([head, *(" " * 10 + line for line in link.evidence)])
