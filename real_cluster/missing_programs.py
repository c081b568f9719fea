"""Says when a team's pod needs a program that the lab's copy of its image does not have.

The run then skips that scenario, as it does on the plain lab, instead of blaming the manifest.
"""

from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Json, Node, Pod
from kubevet.lab import catalog
from kubevet.lab.components import NOT_MODELLED
from real_cluster import images
from real_cluster.agents import Agent

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def needs_its_own_program(pod: Pod, container: Json) -> bool:
    """The lab's copy of an unknown image only sleeps: it never exits, and answers no probe."""
    is_init = container in pod.spec.get("initContainers", [])
    is_sidecar = bool(container.get("restartPolicy"))
    must_end = (is_init and not is_sidecar) or pod.controller.get("kind") == "Job"
    return must_end or any(container.get(key) for key in ("command", "args", *_PROBES))


class MissingPrograms(Agent):
    watches = (kinds.POD,)

    def reconcile(self) -> None:
        placed = self.world.pods_by_node()
        for node, _ in self.machines.running():
            for pod in placed[node.name]:
                if RUN in pod.labels and not pod.daemon:
                    self._tell(pod, node)

    def _tell(self, pod: Pod, node: Node) -> None:
        for container in pod.containers:
            image = container["image"]
            # busybox is real here, and an image that is not published fails by itself.
            if "busybox" in image or not catalog.is_published(image):
                continue
            is_empty = images.contents(image, node, self.setup) == images.Contents()
            if is_empty and needs_its_own_program(pod, container):
                text = f"{NOT_MODELLED} the programs of the image {image}"
                self.world.say("lab", pod, "NotModelled", text, warning=True)
