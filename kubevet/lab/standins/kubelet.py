"""The kubelet: it readies each machine, and starts and stops the pods that are bound to it."""

import json
import time
from dataclasses import dataclass, field

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.quantities import GI
from kubevet.cluster.selectors import untolerated
from kubevet.devices.names import NVIDIA_GPU
from kubevet.lab import catalog
from kubevet.lab.components import NOT_MODELLED
from kubevet.lab.standins import auto_groups, claim_driver, cloud, programs, statuses, vpc
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.programs import Behaviour, NotModelled, Surroundings
from kubevet.lab.standins.world import Controller, World, with_conditions
from kubevet.platforms.eks.names import POD_ENI

CRASH_LOOP = 3
RELIST_SECONDS = 1
"""A kubelet notices that the init containers have ended, and starts the others a second later."""
NO_PRESSURE = (
    "MemoryPressure",
    "False",
    "KubeletHasSufficientMemory",
    "kubelet has sufficient memory available",
)


@dataclass
class Run:
    """A pod that has started."""

    given: Surroundings
    slots: dict[str, list[int]]
    behaviours: dict[str, Behaviour] = field(default_factory=dict)
    address: str = ""
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0
    """How long it has run on the eviction manager's quickened clock."""
    told_to_stop: float | None = None

    @property
    def memory(self) -> int:
        return sum(each.memory(self.seconds) for each in self.behaviours.values())


@decision
def readiness(node: Node) -> tuple[str, str, str, str]:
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
    asks_gpu = "nvidia-smi" in dig(probe, "exec", "command", default=[])
    return "No devices were found" if asks_gpu and not given.devices else None


@decision
def grace_given(pod: Pod) -> int:
    return int(pod.metadata["deletionGracePeriodSeconds"])


def attended(node: Node) -> bool:
    """A node with no provider is a bare object, which no kubelet stands behind."""
    return bool(node.spec.get("providerID"))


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
            if "Ready" not in node.conditions:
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
                # The pods of a node that is gone would otherwise linger for most of a minute.
                if pod.node not in nodes:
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

    def _write(self, pod: Pod, status: Json) -> None:
        def gist(of: Json) -> object:
            every = [*of.get("initContainerStatuses", []), *of.get("containerStatuses", [])]
            ready = [c["status"] for c in of.get("conditions", []) if c["type"] == "Ready"]
            states = [(s["ready"], dig(s, "state", "waiting", "reason")) for s in every]
            return of["phase"], ready, states

        if gist(status) != gist(pod.status):
            self.world.set_status(pod, status)

    def _start(self, pod: Pod, node: Node, neighbours: list[Pod]) -> None:
        world = self.world
        if run := self.runs.get(pod.uid):
            self._write(pod, _status_of(pod, run))
            return
        if not node.ready:
            return
        if refusal := rejection(pod, node):
            world.say("kubelet", pod, *refusal, True)
            world.set_status(pod, statuses.rejected(*refusal))
            return
        if POD_ENI in pod.requests and POD_ENI not in pod.annotations:
            message = (
                "failed to setup network for sandbox: failed to assign an IP address to container"
            )
            world.say("kubelet", pod, "FailedCreatePodSandBox", message, True)
            return
        if (volumes := self._attached_volumes(pod)) is None:
            self._write(pod, statuses.held_up(pod, "ContainerCreating"))
            return
        interface = json.loads(pod.annotations.get(POD_ENI, "[{}]"))[0]
        claimed: list[str] | None = []
        if auto_groups.policy_of(pod):
            claimed = [] if (interface := auto_groups.interface_of(world, pod)) else None
        elif pod.resource_claims:
            claimed = claim_driver.prepare(world, pod, node, neighbours)
        if claimed is None:
            self._write(pod, statuses.held_up(pod, "ContainerCreating"))
            return
        for image in pod.images:
            if error := pull_error(image, node):
                message = f'Failed to pull image "{image}": {error}'
                world.say("kubelet", pod, "Failed", message, True)
                self._write(pod, statuses.held_up(pod, "ImagePullBackOff", message))
                return
        run = self._allocate(pod, node, neighbours)
        run.given.devices |= {NVIDIA_GPU: claimed} if claimed else {}
        run.given.groups = vpc.groups_on(world, interface)
        run.given.peer = self._at
        run.given.volume, run.given.disks = "".join(volumes), world.disks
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
        self._write(pod, _status_of(pod, run))

    def _at(self, address: str) -> Surroundings | None:
        return next((run.given for run in self.runs.values() if run.address == address), None)

    def _stop(self, pod: Pod) -> None:
        run, now = self.runs.get(pod.uid), time.monotonic()
        if run and not pod.finished and any(each.lingers for each in run.behaviours.values()):
            run.told_to_stop = run.told_to_stop or now
            if now - run.told_to_stop < grace_given(pod):
                return
            self.world.set_status(pod, statuses.outlasted(pod, grace_given(pod)))
        self.world.client.delete(pod, grace=0)

    def _attached_volumes(self, pod: Pod) -> list[str] | None:
        """None while one is not attached here."""
        if not pod.claims:
            return []
        claims = self.world.by_name(kinds.VOLUME_CLAIM)
        wanted = [claims.get(f"{pod.namespace}/{name}") for name in pod.claims]
        volumes = [claim.spec.get("volumeName", "") if claim else "" for claim in wanted]
        here = {
            each.get("spec", "source", "persistentVolumeName")
            for each in self.world.all(kinds.ATTACHMENT)
            if each.spec["nodeName"] == pod.node
            and each.status.get("attached")
            and not each.terminating
        }
        here |= {each.name for each in self.world.all(kinds.VOLUME) if "local" in each.spec}
        return volumes if here.issuperset(volumes) else None

    def _allocate(self, pod: Pod, node: Node, neighbours: list[Pod]) -> Run:
        others = [
            self.runs[p.uid]
            for p in neighbours
            if p.uid in self.runs and p is not pod and not p.finished
        ]
        run = Run(Surroundings(pod, node, neighbours), {})
        for resource, count in pod.requests.items():
            if "/" in resource and resource != POD_ENI:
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
        if failures or not pod.healthy:
            self._write(pod, _status_of(pod, run))


def _probe_failures(pod: Pod, run: Run) -> dict[str, str | None]:
    return {
        each["name"]: probe_failure(each["readinessProbe"], run.given, time.monotonic() - run.began)
        for each in pod.containers
        if "readinessProbe" in each
    }


def _status_of(pod: Pod, run: Run) -> Json:
    """Init containers run in order; one that keeps running is taken to have finished."""
    policy, failures = pod.spec["restartPolicy"], _probe_failures(pod, run)

    def report(spec: Json, init: bool) -> Json:
        does = run.behaviours[spec["name"]]
        code = 0 if init and does.exit_code is None else does.exit_code
        if code is None:
            return statuses.container(
                spec, statuses.running(), ready=not failures.get(spec["name"])
            )
        ended = statuses.terminated(code, does.output if code or init else "")
        if (code and policy != "Never") or (policy == "Always" and not init):
            backing_off = statuses.waiting("CrashLoopBackOff", does.output)
            return statuses.container(spec, backing_off, restarts=CRASH_LOOP) | {"lastState": ended}
        return statuses.container(spec, ended, ready=init and not code)

    first = [report(spec, True) for spec in pod.spec.get("initContainers", [])]
    address = {"podIP": run.address, "podIPs": [{"ip": run.address}]}
    failed = not all(each["ready"] for each in first)
    if failed or (first and time.monotonic() - run.began < RELIST_SECONDS):
        main = statuses.held_up(pod, "PodInitializing")["containerStatuses"]
        phase = "Failed" if failed and policy == "Never" else "Pending"
        return statuses.status(pod, phase, first, main, **address)
    main = [report(spec, False) for spec in pod.spec["containers"]]
    codes = [dig(each, "state", "terminated", "exitCode") for each in main]
    phase = "Running" if None in codes else "Failed" if any(codes) else "Succeeded"
    return statuses.status(pod, phase, first, main, **address)
