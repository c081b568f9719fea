"""The kubelet: it makes each node Ready, and starts and stops the pods that are bound to it."""

import json
import time

from kubevet.accelerators.names import NVIDIA_GPU
from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.quantities import GI
from kubevet.cluster.selectors import untolerated
from kubevet.lab import catalog
from kubevet.lab.components import NOT_MODELLED
from kubevet.lab.standins import (
    auto_groups,
    claim_driver,
    cloud,
    lifecycle,
    programs,
    references,
    statuses,
    volumes,
    vpc,
)
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.lifecycle import Run
from kubevet.lab.standins.programs import NotModelled, Surroundings
from kubevet.lab.standins.world import Controller, Verdict, World, with_conditions
from kubevet.platforms.eks.names import POD_ENI

NO_PRESSURE = (
    "MemoryPressure",
    "False",
    "KubeletHasSufficientMemory",
    "kubelet has sufficient memory available",
)


@decision
def readiness(node: Node) -> Verdict:
    return "Ready", "True", "KubeletReady", "kubelet is posting ready status"


@decision
def rejection(pod: Pod, node: Node) -> tuple[str, str] | None:
    """The reason and message with which the kubelet refuses a pod."""
    taint = {"key": names.MEMORY_PRESSURE, "effect": "NoSchedule"}
    pressed = node.condition("MemoryPressure").true and untolerated(pod.spec, [taint])
    if pressed and pod.status.get("qosClass") == "BestEffort":
        return "Evicted", "The node had condition: [MemoryPressure]. "
    return None


@decision
def pull_error(image: str, node: Node) -> str | None:
    if not catalog.is_published(image):
        return f'failed to resolve reference "{image}": {image}: not found'
    disk = node.capacity.get("ephemeral-storage", 0)
    if image == catalog.LARGE_IMAGE and disk < catalog.LARGE_IMAGE_GI * GI:
        return "failed to extract layer: no space left on device"
    return None


@decision
def address_of(interface: Json, neighbours: list[Pod]) -> str:
    """With ENABLE_POD_ENI off, the CNI ignores the pod's own interface."""
    built_in = any(map(auto_groups.policy_of, neighbours))
    own = interface and (built_in or vpc.cni_takes_interfaces(neighbours))
    return str(interface["privateIp"]) if own else cloud.next_address()


@decision
def probe_failure(probe: Json, given: Surroundings, seconds: float) -> str | None:
    own_interface = POD_ENI in given.pod.annotations
    if own_interface and "exec" not in probe and vpc.drops_tcp_probes(given.neighbours):
        return "dial tcp: i/o timeout"
    command = dig(probe, "exec", "command", default=[])
    if command == ["false"]:
        return "exit code 1"
    asks_for_gpus = any("nvidia-smi" in word for word in command)
    return "No devices were found" if asks_for_gpus and not given.devices else None


@decision
def grace_given(pod: Pod) -> int:
    return int(pod.metadata["deletionGracePeriodSeconds"])


def attended(node: Node) -> bool:
    """Whether the stand-in kubelet serves the node. One without a providerID is a bare object."""
    return bool(node.spec.get("providerID")) and not cloud.has_real_kubelet(node)


class Kubelet(Controller):
    watches = (kinds.POD, kinds.NODE, kinds.ATTACHMENT)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.runs: dict[str, Run] = {}
        self._attended: set[str] = set()

    def reconcile(self) -> None:
        world = self.world
        pods = world.all(kinds.POD)
        nodes = {node.name: node for node in world.all(kinds.NODE) if attended(node)}
        self._attended |= nodes.keys()
        for node in nodes.values():
            # As on a real node, this taint goes first. A pod that landed just as it went could
            # be deleted by the taint controller, whose view of nodes may lag behind that of pods.
            if node.tainted(names.UNREGISTERED):
                continue
            is_starting = node.condition("Ready").message == cloud.STARTING["message"]
            if is_starting or "Ready" not in node.conditions:
                with world.tolerant():
                    self._introduce(node)
            elif behind := vpc.not_yet_allocatable(node):
                with world.tolerant():
                    world.set_status(node, {"allocatable": behind}, locked=False)
        for uid in self.runs.keys() - {pod.uid for pod in pods}:
            del self.runs[uid]
        for pod in pods:
            if pod.node not in self._attended:
                continue
            with world.tolerant():
                # The garbage collector does the same, but takes most of a minute.
                if pod.node not in nodes:
                    if not pod.finished:
                        world.set_status(pod, statuses.orphaned(pod))
                    world.client.delete(pod, grace=0)
                elif pod.terminating:
                    self._stop(pod)
                elif pod.phase == "Pending":
                    self._start(pod, nodes[pod.node], [p for p in pods if p.node == pod.node])
                elif pod.phase == "Running" and pod.uid in self.runs and nodes[pod.node].ready:
                    self._probe(pod, self.runs[pod.uid])

    def _introduce(self, node: Node) -> None:
        status = {
            "conditions": with_conditions(node, NO_PRESSURE, readiness(node)),
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "addresses": node.status.get("addresses")
            or [{"type": "InternalIP", "address": cloud.next_address()}],
        }
        if not cloud.hardware(node):  # Karpenter's kwok provider reports only what was requested
            status["capacity"] = node.status.get("allocatable")
            self.world.patch(node, {"metadata": {"annotations": cloud.ATTACHABLE}}, locked=False)
        self.world.set_status(node, status, locked=False)
        if self.world.storage_driver:
            self.world.client.apply(volumes.declaration(node, self.world.storage_driver))

    def _write(self, pod: Pod, status: Json) -> Pod:
        def gist(of: Json) -> object:
            every = [*of.get("initContainerStatuses", []), *of.get("containerStatuses", [])]
            ready = [c["status"] for c in of.get("conditions", []) if c["type"] == "Ready"]
            states = [
                (s["ready"], s["restartCount"], dig(s, "state", "waiting", "reason")) for s in every
            ]
            return of["phase"], ready, states

        return pod if gist(status) == gist(pod.status) else self.world.set_status(pod, status)

    def _report(self, pod: Pod, run: Run) -> None:
        pod = self._write(pod, lifecycle.status_of(pod, run, _probe_failures(pod, run)))
        for reason, message in lifecycle.warnings(pod, run):
            self.world.say("kubelet", pod, reason, message, True)

    def _start(self, pod: Pod, node: Node, neighbours: list[Pod]) -> None:
        world = self.world
        if run := self.runs.get(pod.uid):
            self._report(pod, run)
            return
        if not node.ready:
            return
        if refusal := rejection(pod, node):
            world.say("kubelet", pod, *refusal, True)
            world.set_status(pod, statuses.rejected(*refusal))
            return
        started = [each for each in neighbours if each.uid in self.runs and not each.finished]
        if not vpc.has_address_for(pod, node, neighbours, started):
            message = (
                "failed to setup network for sandbox: failed to assign an IP address to container"
            )
            world.say("kubelet", pod, "FailedCreatePodSandBox", message, True)
            return
        attached = self._attached_volumes(pod)
        error = volumes.mount_error(world, node, attached or [])
        error = error or references.mount_error(world.client, pod)
        if error:
            world.say("kubelet", pod, "FailedMount", error, True)
        if error or attached is None:
            self._write(pod, statuses.without_sandbox(pod))
            return
        interface = json.loads(pod.annotations.get(POD_ENI, "[{}]"))[0]
        claimed: list[str] | None = []
        if auto_groups.policy_of(pod):
            interface = auto_groups.interface_of(world, pod)
            claimed = [] if interface else None
        elif pod.resource_claims:
            claimed = claim_driver.prepare(world, pod, node, neighbours)
        if claimed is None:
            self._write(pod, statuses.without_sandbox(pod))
            return
        for container, image in zip(pod.containers, pod.images, strict=True):
            if error := pull_error(image, node):
                message = f'Failed to pull image "{image}": {error}'
                world.say("kubelet", pod, "Failed", message, True)
                state = "ErrImagePull", error
                if "ErrImagePull" in pod.summary:
                    backing_off = f'Back-off pulling image "{image}": ErrImagePull: {error}'
                    state = "ImagePullBackOff", backing_off
                self._write(pod, statuses.held_up(pod, *state, at=container))
                return
            if error := references.variable_error(world.client, pod, container):
                world.say("kubelet", pod, "Failed", f"Error: {error}", True)
                reason = "CreateContainerConfigError"
                self._write(pod, statuses.held_up(pod, reason, error, at=container))
                return
        run = self._allocate(pod, node, neighbours, started)
        run.given.devices |= {NVIDIA_GPU: claimed} if claimed else {}
        run.given.groups = vpc.groups_on(world, interface)
        run.given.peer = self._at
        run.given.policies = lambda: world.client.each(kinds.NETWORK_POLICY, pod.namespace)
        run.given.volume, run.given.disks = "".join(attached), world.disks
        try:
            run.behaviours = {
                c["name"]: programs.behaviour(c, run.given.of(c)) for c in pod.containers
            }
        except NotModelled as refused:
            world.say("kubelet", pod, "NotModelled", str(refused), True)
            self._write(pod, statuses.held_up(pod, "CreateContainerError", str(refused)))
            return
        self.runs[pod.uid] = run
        run.address = address_of(interface, neighbours)
        self._report(pod, run)

    def _at(self, address: str) -> Surroundings | None:
        return next((run.given for run in self.runs.values() if run.address == address), None)

    def _stop(self, pod: Pod) -> None:
        run, now = self.runs.get(pod.uid), time.monotonic()
        if run and not pod.finished and any(each.lingers for each in run.behaviours.values()):
            run.told_to_stop = run.told_to_stop or now
            run.lingered = now - run.told_to_stop
            if run.lingered < grace_given(pod):
                return
            self.world.set_status(pod, statuses.outlasted(pod, grace_given(pod)))
        self.world.client.delete(pod, grace=0)

    def _attached_volumes(self, pod: Pod) -> list[str] | None:
        """The names of the pod's PersistentVolumes; None while one is not attached to its node."""
        if not pod.volume_claims:
            return []
        volume_claims = self.world.by_name(kinds.VOLUME_CLAIM)
        wanted = [volume_claims.get(f"{pod.namespace}/{name}") for name in pod.volume_claims]
        bound = [each.spec.get("volumeName", "") if each else "" for each in wanted]
        here = {
            each.get("spec", "source", "persistentVolumeName")
            for each in self.world.all(kinds.ATTACHMENT)
            if each.spec["nodeName"] == pod.node
            and each.status.get("attached")
            and not each.terminating
        }
        here |= {each.name for each in self.world.all(kinds.VOLUME) if "local" in each.spec}
        return bound if here.issuperset(bound) else None

    def _allocate(self, pod: Pod, node: Node, neighbours: list[Pod], started: list[Pod]) -> Run:
        others = [self.runs[each.uid] for each in started]
        run = Run(Surroundings(pod, node, neighbours), {})
        for resource, count in pod.requests.items():
            if "/" in resource and resource != POD_ENI:
                # The watch of nodes may lag behind the one that showed this pod's binding.
                node = self.world.client.find(kinds.NODE, node.name) or node
                taken = {slot for other in others for slot in other.slots.get(resource, [])}
                free = (s for s in range(int(node.allocatable.get(resource, 0))) if s not in taken)
                run.slots[resource] = list(free)[: int(count)]
                device = programs.device_behind(resource, node)
                run.given.devices[device] = [
                    cloud.device_id(node, device, s) for s in run.slots[resource]
                ]
        return run

    def _probe(self, pod: Pod, run: Run) -> None:
        if pod.spec.get("ephemeralContainers"):
            self.world.say("kubelet", pod, "NotModelled", f"{NOT_MODELLED} a pod's traffic", True)
        failures = [*filter(None, _probe_failures(pod, run).values())]
        for failure in failures:
            self.world.say("kubelet", pod, "Unhealthy", f"Readiness probe failed: {failure}", True)
        if failures or not pod.healthy or any(each.lasts for each in run.behaviours.values()):
            self._report(pod, run)


def _probe_failures(pod: Pod, run: Run) -> dict[str, str | None]:
    return {
        each["name"]: probe_failure(each["readinessProbe"], run.given, run.age)
        for each in pod.containers
        if "readinessProbe" in each
    }
