"""Getting a device plugin onto our nodes: the cluster's wherever it has one, and never two."""

import re
from copy import deepcopy

from kubevet.cluster import kinds, names
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import node_terms, satisfies, untolerated
from kubevet.scenario.hardware import Hardware
from kubevet.scenario.pools import OwnPool, use_own_pool
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.survey import Survey, image_family, pod_template

# Labels that the cloud or feature discovery will give a node which has the hardware.
_DISCOVERED = re.compile(
    r".*instance-type$|karpenter\.k8s\.aws/|feature\.node\.|nvidia\.com/gpu\.present|topology\."
)


def installed_plugin(survey: Survey, hardware: Hardware) -> list[Obj]:
    """The cluster's DaemonSets that run this plugin, the busiest first."""
    assert hardware.plugin
    vendor, _, program = hardware.plugin.image.rpartition("/")
    found = [
        each
        for each in survey.daemon_sets
        for image in pod_template(each).images[-3:]
        # NVIDIA's and AMD's images share a name, and a mirror may drop the vendor from it.
        if image.rpartition("/")[2].startswith(program)
        and (vendor in image or vendor.replace("rocm", "amd") in each.name)
        and not re.search(r"mps-control|feature-discovery", each.name)
    ]
    return sorted(found, key=lambda each: -each.status.get("desiredNumberScheduled", 0))


def will_reach(pod_spec: Json, labels: dict[str, str], taints: list[Json]) -> bool:
    """Whether a DaemonSet's pod will land on a node that does not exist yet."""

    def holds(expression: Json) -> bool:
        return bool(_DISCOVERED.match(expression["key"])) or satisfies(labels, expression)

    selector = pod_spec.get("nodeSelector") or {}
    return (
        not untolerated(pod_spec, taints)
        and all(holds({"key": k, "operator": "In", "values": [v]}) for k, v in selector.items())
        and any(
            all(map(holds, t.get("matchExpressions", []))) for t in node_terms(pod_spec) or [{}]
        )
    )


def accelerated_pool(box: Sandbox, hardware: Hardware, limits: Json | None = None) -> None:
    """Make the scenario's pool, see to its plugin, and say in the report which that is."""
    assert hardware.plugin
    survey, nvidia = box.session.survey, hardware.resource == names.NVIDIA_GPU
    operated = nvidia and survey.gpu_operator
    pool = OwnPool(box, hardware, limits=limits, usual_taint=operated)
    use_own_pool(box, pool)
    installed = installed_plugin(survey, hardware)
    reaching = [d for d in installed if will_reach(pod_template(d).spec, pool.labels, pool.taints)]
    if nvidia and image_family(pool.node_class) == "bottlerocket":
        also = f", though the cluster's {reaching[0]} reaches the node too" if reaching else ""
        box.note(f"Device plugin: none installed; Bottlerocket brings its own{also}.")
    elif operated:
        box.note("Device plugin: the GPU operator's, so the pool has the usual GPU taint.")
    elif reaching:
        box.note(f"Device plugin: the cluster's {reaching[0]}.")
    elif installed:
        _clone(box, installed[0], pool)
        box.note(f"Device plugin: a copy of the cluster's {installed[0]}, made for this pool.")
    else:
        box.apply(hardware.plugin.template, into=box.annex("plugin", privileged=True))
        box.note("Device plugin: kubevet's own, since the cluster has none.")


def _clone(box: Sandbox, original: Obj, pool: OwnPool) -> None:
    """Beside the original, where its account, configuration and security level are."""
    spec, place = deepcopy(pod_template(original).spec), pool.place()
    spec.pop("nodeSelector", None)
    spec["affinity"] = place["affinity"]
    spec["tolerations"] = [*spec.get("tolerations", []), *place["tolerations"]]
    box.informer(kinds.POD, original.namespace, labels=f"{names.SANDBOX}={box.name}")
    annotations = pod_template(original).annotations
    box.apply("plugin-copy", into=original.namespace, spec=spec, annotations=annotations)
