"""A calculation on each GPU node that the cluster has."""

from behave import given, then, when
from behave.runner import Context

from kubevet.accelerators import choices, published
from kubevet.accelerators.checks import judge_calculations, succeeded
from kubevet.accelerators.counts import resource_on
from kubevet.accelerators.requests import Claim, ExtendedResource, asking_for, computing
from kubevet.accelerators.vendors.nvidia import GPU, NVIDIA
from kubevet.cluster.objects import Pod
from kubevet.errors import Inconclusive
from kubevet.nodes.existing import Existing
from kubevet.notes import NoteKind
from kubevet.planning.demand import needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, matcher, sandbox
from kubevet.scenario.providing import provides_nodes
from kubevet.upgrades.blockers import note_some


@given("every GPU machine that the cluster has")
@provides_nodes(choices.EVERY_GPU_NODE)
def every_gpu_node(context: Context) -> None:
    """It needs `allow=disruptive`, since a pod of the team's may wait for a GPU meanwhile."""


@when("a pod on each of them adds two vectors on a free GPU")
@needs("every-gpu-node", pods=True, after=(Prop.DEVICE_NODES,), gives=(Prop.SURVEY,))
def survey(context: Context) -> None:
    """Each pod ends at once. None displaces another pod, or causes a launch."""
    box = sandbox(context)
    for number, node in enumerate(box.recall(Existing).before):
        request = ExtendedResource(resource_on(node)) if published.by_plugin(node) else Claim(box)
        values = computing(box, asking_for(box, GPU, 1, request.pod_values))
        place = box.node_set.place(node.name)
        box.apply("pod", name=f"gpu-{number}", place=place, command=["true"], **values)


@then("each of those calculations gives the right answer")
@needs(after=(Prop.SURVEY,))
def all_right(context: Context) -> None:
    """The nodes that had no free GPU are listed as not judged."""
    box = sandbox(context)
    count = len(box.recall(Existing).before)

    def surveyors() -> list[Pod]:
        for pod in box.all_pods():
            if pod.unschedulable and pod.uid not in box.removed:  # It must not wait for a GPU.
                box.remove(pod)
        return box.all_pods(ever=True)

    pods = box.eventually(surveyors, Every(done_or_turned_away(), count), within="provisioning")
    pods = [pod for pod in pods if pod.uid not in box.removed]
    for pod in pods:
        judge_calculations(box, pod)
    if not (judged := {pod.node for pod in pods}):
        raise Inconclusive("no GPU node has a free GPU; run it when one has")
    left = sorted({node.name for node in box.facts.nodes_with(NVIDIA.name)} - judged)
    box.note(f"It computed on {len(judged)} node(s).")
    note_some(box, "GPU nodes that were not reached", left, NoteKind.NOT_JUDGED)


@matcher("a pod that has done its work, or has found no free GPU")
def done_or_turned_away(pod: Pod) -> str | None:
    """A pod with an injected sidecar never ends, though its own container does."""
    return None if pod.unschedulable or pod.terminating else succeeded("main").objection(pod)
