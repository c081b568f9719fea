"""The images that a scenario pulls for the sake of its accelerators."""

from collections.abc import Iterator

from kubevet.accelerators.capabilities import program_of
from kubevet.accelerators.known import ACCELERATORS
from kubevet.accelerators.own_pool import AcceleratorPoolPlan
from kubevet.accelerators.vendors import neuron
from kubevet.accelerators.vendors.nvidia import NVIDIA
from kubevet.diagnosis.nodes import version_numbers
from kubevet.discovery.facts import ClusterFacts
from kubevet.planning.demand import Demand
from kubevet.planning.plan import Plan
from kubevet.planning.props import Prop
from kubevet.settings import Settings

_ASKING = {
    *(Prop.DEVICES, Prop.HOPEFUL, Prop.GPU_JOB, Prop.CLAIMING, Prop.SURVEY),
    *(Prop.CALCULATION, Prop.GANG, Prop.PEERS, Prop.FREELOADER),
}
"""The steps that set these up start a pod with the accelerator's `probe_image`."""


def accelerator_images(
    demand: Demand, plan: Plan, facts: ClusterFacts, settings: Settings
) -> Iterator[str]:
    images = settings.images.resolved()
    programs = [each for each in ACCELERATORS if program_of(each) in demand.capabilities]
    yield from (getattr(settings, each.section).image for each in programs)
    if demand.given & _ASKING and not programs:
        # Nodes that are chosen by a selector or by a name have no shape, and serve NVIDIA's GPUs.
        asked = [need.shape.accelerator for need in plan.nodes if need.shape.accelerator]
        yield from (images[each.probe_image] for each in asked or [NVIDIA])
    for nodes in plan.nodes.values():
        if isinstance(nodes, AcceleratorPoolPlan) and nodes.serving.by == "ours":
            yield from filter(None, [images.get(f"{nodes.device.accelerator.name}_plugin")])
    if "neuron-scheduler" in demand.capabilities and not neuron.has_scheduler(facts, settings):
        yield images["neuron_scheduler"]
        yield kube_scheduler_image(facts, settings)


def kube_scheduler_image(facts: ClusterFacts, settings: Settings) -> str:
    """A scheduler that is newer than its API server waits for kinds that never come."""
    image = settings.images.resolved()["kube_scheduler"]
    if "kube_scheduler" in settings.images.model_fields_set:
        return image
    major, minor, *_ = version_numbers(facts.inventory.version)
    return f"{image.rpartition(':')[0]}:v{major}.{minor}.0"
