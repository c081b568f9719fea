"""Whether the GPU that a pod got is fit for the team's work: driver, health and metrics."""

from collections.abc import Callable

from behave import given, then, when
from behave.runner import Context

from kubevet.accelerators import choices, fitness, mps, probes
from kubevet.accelerators.capabilities import program_of
from kubevet.accelerators.checks import await_job
from kubevet.accelerators.components import installed_exporter
from kubevet.accelerators.requests import asking_for, published_on
from kubevet.accelerators.vendors.nvidia import GPU
from kubevet.cluster import kinds
from kubevet.cluster.manifests import reaching
from kubevet.cluster.objects import Pod
from kubevet.diagnosis.chains import WORKLOAD
from kubevet.discovery.shapes import Device
from kubevet.errors import Absent, KubevetError, NotAllowed
from kubevet.notes import NoteKind
from kubevet.planning.demand import Arguments, Demand, Need, Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Final, checks, matcher, sandbox
from kubevet.scenario.providing import provides_nodes
from kubevet.scenario.workloads import MAIN, beside, node_of, pod_of, running

SCRAPER = "scraper"
EXPORTER_PORT = 9400
COLLECTION_SECONDS = 60
"""This is twice the exporter's default interval."""
USE, MEMORY = ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"), "DCGM_FI_DEV_FB_USED"
EXPORTED = (*WORKLOAD, fitness.gpu_exported)


@given("GPU machines that a metrics exporter watches")
@provides_nodes(choices.WATCHED_NODES)
def watched_nodes(context: Context) -> None:
    """The team's own NodePool or node group."""


@when("a workload asks for 1 NVIDIA GPU and reads its {probe:GpuProbe}")
@needs(pods=True, use=Use.EXCLUSIVE, gives=(Prop.WORKLOAD, Prop.DEVICES))
def ask_and_read(context: Context, probe: str) -> None:
    box = sandbox(context)
    values = asking_for(box, GPU, 1)
    values["probes"][probe] = box.script(probe)
    box.apply("workload", name=MAIN, **values)


def its_image(_: Demand, arguments: Arguments) -> Need:
    return Need((program_of(arguments.get("device", GPU).accelerator),))


@when("a job runs the team's own image on a GPU")
@when("a job runs the team's own image on 1 {device:Accelerator}")
@needs(pods=True, use=Use.CONSUMED, gives=(Prop.TEAMS_JOB,), besides=its_image)
def run_teams_image(context: Context, device: Device = GPU) -> None:
    """It runs `gpu.command` in `gpu.image`, or that accelerator's, as a user whose home is /tmp."""
    box = sandbox(context)
    if device == GPU:
        mps.require_calculation(box)
    program, values = getattr(box.settings, device.accelerator.section), asking_for(box, device, 1)
    del values["probes"]
    command = [word.replace("$", "$$") for word in getattr(program, "command", ())]
    values |= {"image": program.image, "command": command}
    home = {"main": [{"name": "HOME", "value": "/tmp"}]}
    # With `requests` it gets no limits: only the team knows what its program needs.
    small = {"cpu": "100m", "memory": "256Mi"}
    box.apply("job", name=probes.TEAMS_JOB, requests=small, variables=home, **values)


@when("the exporter on its machine is asked about that GPU")
@needs(after=(Prop.DEVICES,), gives=(Prop.SCRAPE,))
def scrape(context: Context) -> None:
    """A pod on the same node scrapes the exporter."""
    box = sandbox(context)
    node = node_of(box)
    if not (due := {each.uid for each in reaching(node, installed_exporter(box.facts))}):
        raise Absent(f"no metrics exporter is meant for node {node.name}")
    on_node = box.informer(kinds.POD, fields=f"spec.nodeName={node.name}")
    exporter, *_ = box.eventually(
        lambda: [pod for pod in on_node() if pod.controller.get("uid") in due],
        Every(checks.healthy()),
        within="start",
        chain=EXPORTED,
    )
    ports = (port for each in exporter.containers for port in each.get("ports", []))
    port = next((p["containerPort"] for p in ports if p.get("name") == "metrics"), EXPORTER_PORT)
    ip = exporter.status["podIP"]
    host = f"[{ip}]" if ":" in ip else ip
    if not (id := next(iter(probes.devices_seen(pod_of(box)) or []), "")):
        raise KubevetError("This step needs an earlier one that starts a workload on a GPU.")
    if id.startswith("MIG-"):
        box.note("the exporter gives a slice no id, so any slice would do.", NoteKind.WEAKER)
    text = "GPU_I_ID=" if id.startswith("MIG-") else f'"{id.removeprefix("/dev/")}"'
    command = box.script("scrape", f"http://{host}:{port}/metrics", text, COLLECTION_SECONDS)
    beside(box, MAIN, SCRAPER, probes={probes.METRICS: command})


@then("its driver is the one that the machine advertises, and new enough")
@needs(after=(Prop.DEVICES,))
def driver_is_right(context: Context) -> None:
    """ResourceSlices or feature discovery advertise the version. `gpu.min_driver` is the least."""
    box = sandbox(context)
    pod, least = running(box)[0], box.settings.gpu.min_driver
    labellers = [each for each in box.facts.daemon_sets if "gpu-feature-discovery" in each.name]

    def advertised() -> str:
        return fitness.advertised_driver(node_of(box), published_on(box, pod.node))

    chain = (*WORKLOAD, fitness.driver_version(least))
    box.now(pod, has_driver(lambda: "", least, due=False), chain=chain)
    expected = has_driver(advertised, least, bool(reaching(node_of(box), labellers)))
    box.eventually(lambda: pod, expected, within="reaction", chain=chain)
    if not advertised():
        box.note("Its node advertises no driver version to compare with.")
        if not least:
            box.note("set gpu.min_driver, and the driver's version is judged.", NoteKind.OFFER)


@then("that job completes")
@needs(after=(Prop.TEAMS_JOB,))
def teams_job_completes(context: Context) -> None:
    await_job(sandbox(context), probes.TEAMS_JOB)


@then("that GPU reports no uncorrected memory error, pending row remap or hardware slowdown")
@needs(after=(Prop.DEVICES,))
def gpu_is_healthy(context: Context) -> None:
    box = sandbox(context)
    pod = running(box)[0]
    box.now(pod, no_ailment(), chain=(*WORKLOAD, fitness.device_healthy))
    if not (answered := fitness.answers(pod)):
        raise Absent("this GPU tells a pod nothing of its health")
    if unknown := [words for name, words in fitness.SIGNS.items() if name not in answered]:
        box.note(
            f"this GPU or its driver does not report {', or '.join(unknown)}.", NoteKind.WEAKER
        )


@then("it reports that GPU")
@needs(after=(Prop.SCRAPE,))
def exporter_reports(context: Context) -> None:
    box = sandbox(context)
    done = Every(checks.healthy())
    (pod,) = box.eventually(box.pods(SCRAPER), done, within="start", plus=COLLECTION_SECONDS)
    if (error := probes.reported(pod, probes.METRICS, "unreachable")) is not None:
        raise NotAllowed(
            f"a pod of ours cannot reach the exporter, which is ready ({' '.join(error)}); "
            "it runs where no network policy or TLS is in the way"
        )
    names = probes.reported(pod, probes.METRICS) or []
    box.now(names, some_metrics(), chain=EXPORTED)
    if MEMORY not in names or not set(USE) & set(names):
        box.note(
            "the exporter does not report both that GPU's use and its memory.", NoteKind.WEAKER
        )


@matcher("a pod that sees the right driver")
def has_driver(pod: Pod, advertised: Callable[[], str], least: str | None, due: bool) -> str | None:
    if due and not advertised():
        return f"feature discovery has not yet labelled node {pod.node}"
    return fitness.wrong_driver(pod, advertised(), least)


@matcher("a GPU with no sign of trouble")
def no_ailment(pod: Pod) -> str | None:
    return Final(f"it reports {' and '.join(found)}") if (found := fitness.ailments(pod)) else None


@matcher("metrics of that GPU")
def some_metrics(names: list[str]) -> str | None:
    return None if names else "the exporter has none"
