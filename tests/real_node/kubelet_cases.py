"""One table of what a kubelet makes of a pod, and of what kubevet then says.

Both the stand-in and the real kubelet are held to it. A shape is what `shape_of` makes of a status.
"""

from dataclasses import dataclass, field

from sites import ROOT

from kubevet.lab import catalog
from kubevet.scenario.templates import Templates
from kubevet.settings import Settings

BUSYBOX = Settings().images.busybox
script = Templates([ROOT / "templates"]).script
START = 'When the manifest "manifests/{}.json" is started as the workload'
RUNS = f"{START}\nThen the workload keeps running"
GPU = """Given NVIDIA GPU machines
    When a workload asks for 1 NVIDIA GPU and computes on it
    Then the workload runs"""
FILLED = """Given a Linux machine that may be filled, where a modest pod uses less than its 500 MiB
    When a greedy pod of low priority takes more and more memory
    Then the machine reports memory pressure"""
NEVER_READY = {"readinessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 2}}


@dataclass
class Case:
    name: str
    shape: str
    """That of a status which one of its pods has at some time."""
    warnings: set[str]
    """The reasons of all Warning events that the kubelet sends about that pod."""
    link: str
    """The broken one; empty if the scenario passes."""
    words: tuple[str, ...] = ()
    """They are in kubevet's message."""
    container: dict = field(default_factory=dict)
    pod: dict = field(default_factory=dict)
    objects: tuple = ()
    kind: str = "Deployment"
    steps: str = RUNS
    tags: str = ""
    fault: str = ""

    @property
    def slug(self):
        return self.name.lower().replace(" ", "-").replace(",", "")

    @property
    def manifest(self):
        main = {"name": "main", "image": BUSYBOX, "command": ["sleep", "86400"]} | self.container
        pod = {"terminationGracePeriodSeconds": 1, "containers": [main]} | self.pod
        labels = {"app": "case"}
        spec = {"template": {"metadata": {"labels": labels}, "spec": pod}}
        if self.kind == "Job":
            version, pod["restartPolicy"], spec["backoffLimit"] = "batch/v1", "Never", 0
        else:
            version, spec["selector"] = "apps/v1", {"matchLabels": labels}
        workload = {"apiVersion": version, "kind": self.kind, "metadata": {"name": "case"}}
        items = [*self.objects, workload | {"spec": spec}]
        return {"apiVersion": "v1", "kind": "List", "items": items}


def shape_of(pod):
    """All of a status that kubevet reads, but for times, counts and the words of messages."""

    def state(of):
        for kind, details in (of or {}).items():
            message = "with a message" if details.get("message") else None
            parts = kind, details.get("reason"), details.get("exitCode"), message
            return " ".join(str(each) for each in parts if each is not None)
        return ""

    def container(status):
        last = state(status.get("lastState"))
        restarted = ", restarted" * bool(status["restartCount"])
        return f"{status['name']} {state(status['state'])}{last and f', last {last}'}{restarted}"

    facts = [pod.phase, pod.status.get("reason"), pod.condition("DisruptionTarget").reason]
    facts += ["sandbox"] * pod.condition("PodReadyToStartContainers").true + ["ready"] * pod.ready
    return "; ".join([" ".join(filter(None, facts)), *map(container, pod.statuses)])


def shell(text, **more):
    return {"command": ["sh", "-c", text], **more}


def first(container):
    mount = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    init = {"name": "init", "image": BUSYBOX} | mount | container
    return {"initContainers": [init], "volumes": [{"name": "data", "emptyDir": {}}]}


def mounting(volume, **container):
    return {
        "container": {"volumeMounts": [{"name": "data", "mountPath": "/data"}], **container},
        "pod": {"volumes": [{"name": "data", **volume}]},
    }


def limited(**limits):
    return {"resources": {"limits": {k.replace("_", "-"): v for k, v in limits.items()}}}


GREEDY = {"command": ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M"], **limited(memory="32Mi")}
OTHER_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "volumeBindingMode": "WaitForFirstConsumer",
    "metadata": {"name": "other"},
    "provisioner": "other.csi.example",
}
"""It is made before the run: a claim that is seen before its class waits 15 s for another try."""
OTHER_CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "data"},
    "spec": {
        "storageClassName": "other",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    },
}
LOOP = "waiting CrashLoopBackOff with a message, last terminated"
ROOT_CA = {"name": "kube-root-ca.crt"}
NO_SANDBOX = "Pending; main waiting ContainerCreating"
KILLED = "main terminated Error 137"
REMOVED_UNSEEN = (
    "main waiting ContainerCreating, last terminated ContainerStatusUnknown 137 with a message, "
    "restarted"
)
"""A busy kubelet may remove an evicted pod's container before it has read how that ended."""

CASES = [
    Case(
        "A crash loop",
        f"Running sandbox; main {LOOP} Error 3, restarted",
        {"BackOff"},
        "running",
        ("Error, exit code 3", "its log ends: no database"),
        shell(
            "echo no database; exit 3",
            readinessProbe={"tcpSocket": {"port": 80}, "initialDelaySeconds": 60},
        ),
    ),
    Case(
        "A crash with its log as its message",
        "Failed; main terminated Error 3 with a message",
        set(),
        "running",
        ("Error, exit code 3, no database",),
        shell("echo no database; exit 3", terminationMessagePolicy="FallbackToLogsOnError"),
        kind="Job",
        steps=f"{START}\nThen the workload completes",
    ),
    Case(
        "An exit while it should keep running",
        "Running sandbox ready; main running, last terminated Error 2, restarted",
        set(),
        "running",
        ("has crashed", "Error, exit code 2", "its log ends: lost the connection"),
        shell("sleep 8; echo lost the connection; exit 2"),
    ),
    Case(
        "A container that cannot start",
        f"Running sandbox; main {LOOP} StartError 128 with a message, restarted",
        {"Failed", "BackOff"},
        "running",
        ("StartError, exit code 128", "no such file or directory", "it has no log"),
        {"command": [f"{catalog.MISSING_PROGRAMS}server"]},
    ),
    Case(
        "OOM kills, again and again",
        f"Running sandbox; main {LOOP} OOMKilled 137, restarted",
        {"BackOff"},
        "running",
        ("OOMKilled, exit code 137", "Compare its memory limit"),
        GREEDY | {"readinessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 60}},
    ),
    Case(
        "One OOM kill",
        "Failed; main terminated OOMKilled 137",
        set(),
        "running",
        ("OOMKilled, exit code 137", "Compare its memory limit"),
        GREEDY,
        kind="Job",
        steps=f"{START}\nThen the workload completes",
    ),
    Case(
        "An init container that fails",
        f"Pending sandbox; init {LOOP} Error 4, restarted; main waiting PodInitializing",
        {"BackOff"},
        "running",
        ("container init", "Error, exit code 4", "its log ends: no schema"),
        pod=first(shell("echo no schema; exit 4")),
    ),
    Case(
        "An init container that needs a second try",
        "Running sandbox ready; init terminated Completed 0, restarted; main running",
        set(),
        "",
        pod=first(shell("[ -e /data/tried ] || { touch /data/tried; exit 1; }")),
    ),
    Case(
        "A readiness probe that fails",
        "Running sandbox; main running",
        {"Unhealthy"},
        "probe-answered",
        ("fails its readiness probe",),
        NEVER_READY,
    ),
    Case(
        "A liveness probe that fails",
        "Running sandbox ready; main running, last terminated Error 137, restarted",
        {"Unhealthy"},
        "running",
        ("exit code 137", "Liveness probe failed", "Check that probe"),
        {"livenessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 3}},
    ),
    Case(
        "A missing Secret in a volume",
        NO_SANDBOX,
        {"FailedMount"},
        "volume-mounted",
        ('secret "tls" not found', "filled from a Secret or a ConfigMap"),
        **mounting({"secret": {"secretName": "tls"}}),
    ),
    Case(
        "A missing ConfigMap in a volume",
        NO_SANDBOX,
        {"FailedMount"},
        "volume-mounted",
        ('configmap "settings" not found', "filled from a Secret or a ConfigMap"),
        **mounting({"configMap": {"name": "settings"}}),
    ),
    Case(
        "A missing Secret in a variable",
        "Pending sandbox; main waiting CreateContainerConfigError with a message",
        {"Failed"},
        "running",
        ('secret "password" not found', "it has no log"),
        {"envFrom": [{"secretRef": {"name": "password"}}]},
    ),
    Case(
        "A missing key in a variable",
        "Pending sandbox; main waiting CreateContainerConfigError with a message",
        {"Failed"},
        "running",
        ("couldn't find key nope in ConfigMap",),
        {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": ROOT_CA | {"key": "nope"}}}]},
    ),
    Case(
        "A missing key in a volume",
        NO_SANDBOX,
        {"FailedMount"},
        "volume-mounted",
        ("configmap references non-existent config key: nope",),
        **mounting({"configMap": ROOT_CA | {"items": [{"key": "nope", "path": "it"}]}}),
    ),
    Case(
        "A storage driver that is not registered",
        NO_SANDBOX,
        {"FailedMount"},
        "volume-mounted",
        ("not found in the list of registered CSI drivers", "driver other.csi.example runs on"),
        objects=(OTHER_CLAIM,),
        **mounting({"persistentVolumeClaim": {"claimName": "data"}}),
    ),
    Case(
        "An image that cannot be pulled",
        "Pending sandbox; main waiting ErrImagePull with a message",
        {"Failed"},
        "image-pulled",
        ("not found", "waiting cannot help"),
        {"image": f"{catalog.MISSING_IMAGES}web:1"},
    ),
    Case(
        "An eviction for a storage limit",
        f"Failed Evicted; {KILLED}",
        {"Evicted"},
        "running",
        ("Evicted: Pod ephemeral local storage usage exceeds",),
        {"command": script("write-file", "/tmp/file", 30), **limited(ephemeral_storage="10Mi")},
        kind="Job",
        steps=f"{START}\nThen the workload completes",
    ),
    Case(
        "An eviction for an emptyDir",
        f"Failed Evicted; {KILLED}",
        {"Evicted"},
        "running",
        ("Evicted: Usage of EmptyDir volume",),
        **mounting(
            {"emptyDir": {"sizeLimit": "10Mi"}}, command=script("write-file", "/data/f", 30)
        ),
        kind="Job",
        steps=f"{START}\nThen the workload completes",
    ),
    Case(
        "An eviction for memory",
        f"Failed Evicted TerminationByKubelet; {KILLED}",
        {"Evicted"},
        "",
        steps=f"{FILLED}\nAnd the greedy pod is evicted for memory",
        tags="@requires.spare-linux",
    ),
    Case(
        "A rejection under memory pressure",
        "Failed Evicted",
        {"Evicted"},
        "running",
        ("Pod was rejected: The node had condition: [MemoryPressure]",),
        steps=f"{FILLED}\nWhen a pod is bound to that machine\nThen the workload runs",
        tags="@requires.spare-linux",
    ),
    Case(
        "A deleted node",
        "Failed DeletionByPodGC sandbox ready; main running",
        set(),
        "",
        steps=(
            f"Given machines that may be disturbed\n{RUNS}\n"
            "When its Node is deleted\nThen the workload runs on another machine"
        ),
        tags="@requires.spare-linux @machines.2",
    ),
    Case(
        "A GPU node without the driver's library",
        f"Running sandbox; plugin {LOOP} StartError 128 with a message, restarted",
        {"Failed", "BackOff"},
        "plugin-running",
        ("StartError, exit code 128", "ERROR_LIBRARY_NOT_FOUND", "it has no log"),
        steps=GPU,
        tags="@requires.gpu",
        fault="driver-library-missing",
    ),
    Case(
        "GPUs as mounts on a stock runtime",
        f"Pending sandbox; devices {LOOP} StartError 128 with a message, restarted; "
        "driver waiting PodInitializing; calculation waiting PodInitializing; "
        "main waiting PodInitializing",
        {"Failed", "BackOff"},
        "running",
        ("StartError, exit code 128", "identifier is not a valid UUID", "it has no log"),
        steps=GPU,
        tags="@requires.gpu",
        fault="runtime-ignores-mounts",
    ),
]

STEPS = """
from behave import given, when

from kubevet.scenario import sandbox
from kubevet.scenario.workloads import node_of


@given("the sandbox is noted")
def note_sandbox(context):
    sandbox(context).note(sandbox(context).name)


@when("a pod is bound to that machine")
def bind(context):
    box = sandbox(context)
    (pod,) = box.render("pod", name="workload", requests={})
    pod["spec"]["nodeName"] = node_of(box, "modest").name
    box.submit([pod])


@when("its Node is deleted")
def delete_node(context):
    box = sandbox(context)
    node = box.client.patch(node_of(box), {"metadata": {"finalizers": None}})
    box.client.delete(node)
"""
