"""What a cluster's admission would make of a run's objects, by dry runs that store nothing."""

from collections.abc import Iterator

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, is_rule
from kubevet.cluster.objects import Json, timestamp
from kubevet.diagnosis.pods import SATISFY_THE_RULE
from kubevet.discovery.platform import edition_behind
from kubevet.scenario.ownership import stamp
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.session import Session

NAME = "kubevet-rehearsal"
NAMESPACE = "default"
"""A dry run needs a namespace that already exists."""


class AdmissionCheck:
    def __init__(self, session: Session) -> None:
        self._box = Sandbox(session, 1)

    def warnings(self) -> Iterator[str]:
        render = self._box.render
        (namespace,) = render("namespace", name=NAME, privileged=False)
        (job,), (pod,) = render("expiry", seconds=1), render("pod", name=NAME)
        job["metadata"]["name"] = NAME
        for manifest in (namespace, job, *render("workload", name=NAME), pod):
            refusal, additions = self._try(manifest)
            what = f"kubevet's {manifest['kind']}"
            what += "" if manifest is namespace else f" in the namespace {NAMESPACE}"
            if refusal:
                yield f"A rule refuses {what}: {refusal.rstrip('.')}. {SATISFY_THE_RULE}"
                return
            if additions:
                yield f"The cluster adds {', '.join(additions)} to {what}."

    def edition(self) -> str:
        """Name the platform's edition. Each known one names itself as it refuses a hostPath."""
        facts = self._box.facts
        if not any(each.editions for each in facts.present):
            return ""
        (pod,) = self._box.render("pod", name=NAME, volume={"hostPath": {"path": "/tmp"}})
        return edition_behind(facts.platforms, self._try(pod)[0])

    def _try(self, manifest: Json) -> tuple[str, list[str]]:
        """Return the admission rule's refusal, if any, and what admission adds to a pod."""
        box = self._box
        if box.client.kind_of(manifest).namespaced:
            manifest["metadata"]["namespace"] = NAMESPACE
        stamp(manifest, box.labels, timestamp(box.expires), box.settings.workloads)
        box.admission.sent(manifest)
        try:
            made = box.client.create(manifest, dry_run=True)
        except ApiError as error:  # a missing right is listed with the others
            return error.message if is_rule(error.message) else "", []
        return "", box.admission.additions(kinds.POD(made.raw)) if made.kind is kinds.POD else []
