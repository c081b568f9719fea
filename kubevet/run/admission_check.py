"""What a cluster's admission would make of a run's objects, by dry runs that store nothing."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

from kubevet.accelerators.serving import runtime_class
from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError, policy_behind
from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Json, Obj, Pod, timestamp
from kubevet.diagnosis.pods import SATISFY_THE_RULE
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.platform import edition_behind
from kubevet.scenario import queues
from kubevet.scenario.ownership import stamp
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.session import Session

NAME = "kubevet-rehearsal"
PATIENCE_SECONDS = 5
NAMESPACE = "default"
"""A dry run needs a namespace that already exists."""
MOST_CONTROLS = 5
MIRROR_IT = "Allow it, or copy what `kubevet doctor --images` lists and set images.mirror."


@dataclass(frozen=True)
class Obstacle:
    """What would stop each scenario that starts a pod."""

    will: Literal["skip", "fail"]
    reason: str


class AdmissionCheck:
    def __init__(self, session: Session) -> None:
        client = copy(session.client)
        client.patience = PATIENCE_SECONDS
        self._box = Sandbox(replace(session, client=client), 1)
        self.warnings: list[str] = []

    def obstacle(self) -> Obstacle | None:
        render = self._box.render
        (namespace,) = render("namespace", name=NAME, privileged=False)
        (job,), (pod,) = render("expiry", seconds=1), render("pod", name=NAME)
        job["metadata"]["name"] = NAME
        manifests = (namespace, job, *render("workload", name=NAME), pod)
        return next(filter(None, map(self._obstacle_to, manifests)), None)

    def obstacle_on(self, accelerator: Accelerator) -> Obstacle | None:
        """Its pods have the RuntimeClass of its device plugin, which may not exist."""
        box = self._box
        if not (name := runtime_class(box.facts, box.settings, accelerator)):
            return None
        return self._obstacle_to(*box.render("pod", name=NAME, runtime_class=name))

    def refused_images(self, images: Sequence[str]) -> dict[str, Obstacle]:
        """An image is to blame for a refusal only if the same pod is admitted with another one.

        The images that the cluster's own DaemonSets run serve as that control too.
        """
        found = {image: self._refusal_of(image) for image in images}
        refused = {image: obstacle for image, obstacle in found.items() if obstacle}
        if len(refused) < len(found) or not refused:
            return refused
        theirs = {
            image for each in self._box.facts.daemon_sets for image in pod_template(each).images
        }
        return {} if all(map(self._refusal_of, sorted(theirs)[:MOST_CONTROLS])) else refused

    def _refusal_of(self, image: str) -> Obstacle | None:
        (pod,) = self._box.render("pod", name=NAME)
        pod["spec"]["containers"][0]["image"] = image
        try:
            self._dry_run(pod)
        except ApiError as error:
            words = error.message.rstrip(".")
            if policy := policy_behind(words):
                return Obstacle("skip", f"{policy} refuses the image {image}: {words}. {MIRROR_IT}")
        return None

    def _obstacle_to(self, manifest: Json) -> Obstacle | None:
        what, box = f"kubevet's {manifest['kind']}", self._box
        if manifest["kind"] != kinds.NAMESPACE.name:
            what += f" in the namespace {NAMESPACE}"
        try:
            made = self._dry_run(manifest)
        except ApiError as error:  # A missing right is listed with the others.
            words = error.message.rstrip(".")
            if policy := policy_behind(words):
                return Obstacle("skip", f"{policy} refuses {what}: {words}. {SATISFY_THE_RULE}")
            is_fault = error.shows_a_fault
            return Obstacle("fail", f"the cluster refuses {what}: {words}") if is_fault else None
        if (how := queues.how_held(made)) and not box.settings.workloads.cluster_queue:
            return Obstacle("skip", f"{what} {how}; {queues.CURE}")
        if isinstance(made, Pod) and (additions := box.admission.additions(made)):
            self.warnings.append(f"The cluster adds {', '.join(additions)} to {what}.")
        return None

    def edition(self) -> str:
        """Name the platform's edition. Each known one names itself as it refuses a hostPath."""
        facts = self._box.facts
        if any(each.editions for each in facts.present):
            (pod,) = self._box.render("pod", name=NAME, volume={"hostPath": {"path": "/tmp"}})
            try:
                self._dry_run(pod)
            except ApiError as error:
                return edition_behind(facts.platforms, error.message)
        return ""

    def _dry_run(self, manifest: Json) -> Obj:
        box = self._box
        if box.client.kind_of(manifest).namespaced:
            manifest["metadata"]["namespace"] = NAMESPACE
        stamp(manifest, box.labels, timestamp(box.expires), box.settings.workloads)
        box.admission.sent(manifest)
        return box.client.create(manifest, dry_run=True)
