"""Recognising what serves and watches an accelerator: plugins, drivers for claims, exporters."""

import re

from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj, Pod, dig
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.shapes import NodeShape

SOCKETS = "/var/lib/kubelet/device-plugins"
_HELPERS = re.compile(r"mps-control|feature-discovery|validator")


def _is_vendors(name: str, pod: Pod, hardware: NodeShape) -> bool:
    """A mirror may drop the vendor from an image's name, so the workload's name counts too."""
    words = " ".join([name, *pod.images])
    return not hardware.plugin or bool(re.search(rf"\b({hardware.plugin.vendor})\b", words))


def is_plugin(name: str, pod: Pod, hardware: NodeShape) -> bool:
    """Of a pod, or of a DaemonSet's template. Hardware with no plugin of ours matches any."""
    paths = (
        dig(volume, "hostPath", "path", default="") for volume in pod.spec.get("volumes") or []
    )
    registers = SOCKETS in (path.rstrip("/") for path in paths)
    named = any("device-plugin" in words for words in (name, *pod.images))
    return (registers or named) and _is_vendors(name, pod, hardware) and not _HELPERS.search(name)


def installed_plugin(facts: ClusterFacts, hardware: NodeShape) -> list[Obj]:
    """The cluster's DaemonSets that run this accelerator's plugin."""
    return [d for d in facts.daemon_sets if is_plugin(d.name, pod_template(d), hardware)]


def is_claim_driver(name: str, pod: Pod, hardware: NodeShape) -> bool:
    """Its part on the nodes, if that is a DaemonSet's template or pod."""
    return "dra-driver" in " ".join([name, *pod.images]) and _is_vendors(name, pod, hardware)


def is_exporter(name: str, pod: Pod) -> bool:
    return "dcgm-exporter" in " ".join([name, *pod.images])
