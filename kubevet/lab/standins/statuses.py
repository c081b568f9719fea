"""Pod statuses, in the shapes that kubelet 1.34.3 writes."""

from kubevet.cluster.objects import Json, Pod, timestamp
from kubevet.lab.standins.world import with_conditions


def waiting(reason: str, message: str = "") -> Json:
    return {"waiting": {"reason": reason} | ({"message": message} if message else {})}


def running() -> Json:
    return {"running": {"startedAt": timestamp()}}


def terminated(code: int, message: str = "", reason: str = "") -> Json:
    state = {"exitCode": code, "reason": reason or ("Error" if code else "Completed")}
    times = {"startedAt": timestamp(), "finishedAt": timestamp()}
    return {"terminated": state | times | ({"message": message} if message else {})}


def container(spec: Json, state: Json, *, ready: bool = False, restarts: int = 0) -> Json:
    return {
        "name": spec["name"],
        "image": spec["image"],
        "imageID": "",
        "state": state,
        "lastState": {},
        "ready": ready,
        "started": "running" in state,
        "restartCount": restarts,
    }


def status(
    pod: Pod,
    phase: str,
    first: list[Json],
    main: list[Json],
    *,
    sandbox: bool = True,
    **more: object,
) -> Json:
    """`first` and `main` are the statuses of the init containers and of the others."""
    ready = phase == "Running" and all(each["ready"] for each in main)
    initialized = all(each["ready"] for each in first)
    why = (
        ""
        if ready
        else {"Failed": "PodFailed", "Succeeded": "PodCompleted"}.get(phase, "ContainersNotReady")
    )
    conditions = with_conditions(
        pod,
        ("PodReadyToStartContainers", str(sandbox and phase in ("Pending", "Running")), "", ""),
        ("Initialized", str(initialized), "", ""),
        ("Ready", str(ready), why, ""),
        ("ContainersReady", str(ready), why, ""),
        ("PodScheduled", "True", "", ""),
    )
    return {
        "phase": phase,
        "startTime": pod.status.get("startTime") or timestamp(),
        "conditions": conditions or pod.status["conditions"],
        "initContainerStatuses": first,
        "containerStatuses": main,
        **more,
    }


def initializing(spec: Json) -> Json:
    return container(spec, waiting("PodInitializing"))


def held_up(
    pod: Pod, reason: str, message: str = "", *, sandbox: bool = True, at: Json | None = None
) -> Json:
    """The container `at` waits for that reason, and the init containers before it have ended.

    By default that is its first init container, or all its containers if it has none.
    """
    first, main = pod.spec.get("initContainers", []), pod.spec["containers"]
    done = first[: pod.containers.index(at)] if at else []
    held = first[len(done) :][:1] or main

    def report(spec: Json) -> Json:
        if spec in done:
            return container(spec, terminated(0), ready=True)
        return container(spec, waiting(reason, message)) if spec in held else initializing(spec)

    return status(pod, "Pending", [*map(report, first)], [*map(report, main)], sandbox=sandbox)


def without_sandbox(pod: Pod) -> Json:
    reason = "PodInitializing" if pod.spec.get("initContainers") else "ContainerCreating"
    return held_up(pod, reason, sandbox=False)


def orphaned(pod: Pod) -> Json:
    """As the garbage collector marks a pod whose node is gone, before it deletes it."""
    target = "DisruptionTarget", "True", "DeletionByPodGC", "PodGC: node no longer exists"
    return {"phase": "Failed", "conditions": with_conditions(pod, target)}


def rejected(reason: str, message: str) -> Json:
    words = f"Pod was rejected: {message}"
    return {"phase": "Failed", "reason": reason, "message": words, "startTime": timestamp()}


def killed(pod: Pod, *, evicted: str = "", for_pressure: bool = False, oom: bool = False) -> Json:
    """`evicted` is the kubelet's message. Exit code 137 is the same for an OOM kill."""
    state = terminated(137, reason="OOMKilled" if oom else "")
    main = [container(spec, state) for spec in pod.spec["containers"]]
    ended = status(pod, "Failed", pod.status.get("initContainerStatuses", []), main)
    if for_pressure:
        target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
        said = {"message": evicted, "lastTransitionTime": timestamp()}
        ended["conditions"] = [target | said, *ended["conditions"]]
    return ended | ({"reason": "Evicted", "message": evicted} if evicted else {})


def outlasted(pod: Pod, seconds: int) -> Json:
    """The status of a pod that counted the seconds after SIGTERM until it was killed."""
    state = terminated(137, "\n".join(map(str, range(seconds))))
    return status(pod, "Failed", [], [container(spec, state) for spec in pod.spec["containers"]])
