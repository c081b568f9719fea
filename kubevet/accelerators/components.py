"""Recognising what serves and watches an accelerator: device plugins, DRA drivers, exporters."""

import re

from kubevet.cluster.manifests import pod_template
from kubevet.cluster.objects import Obj, Pod, dig
from kubevet.discovery.accelerator import Accelerator
from kubevet.discovery.facts import ClusterFacts
from kubevet.settings import Settings

SOCKETS = "/var/lib/kubelet/device-plugins"
_HELPERS = re.compile(r"mps-control|feature-discovery|validator")


def _is_vendors(name: str, pod: Pod, accelerator: Accelerator | None) -> bool:
    """A mirror may drop the vendor from an image's name, so the workload's name counts too."""
    words = " ".join([name, *pod.images])
    return not accelerator or bool(re.search(rf"\b({accelerator.vendor_pattern})\b", words))


def is_plugin(name: str, pod: Pod, accelerator: Accelerator | None = None) -> bool:
    """The pod may be a DaemonSet's template. With no accelerator, any device plugin matches."""
    volumes = pod.spec.get("volumes") or []
    registers = SOCKETS in (dig(v, "hostPath", "path", default="").rstrip("/") for v in volumes)
    named = any("device-plugin" in words for words in (name, *pod.images))
    is_helper = _HELPERS.search(name)
    return (registers or named) and _is_vendors(name, pod, accelerator) and not is_helper


def is_claim_driver(name: str, pod: Pod, accelerator: Accelerator | None = None) -> bool:
    """Say whether the pod is the part of a driver for ResourceClaims that runs on the nodes."""
    return "dra-driver" in " ".join([name, *pod.images]) and _is_vendors(name, pod, accelerator)


def is_exporter(name: str, pod: Pod) -> bool:
    return "dcgm-exporter" in " ".join([name, *pod.images])


def installed_plugin(facts: ClusterFacts, accelerator: Accelerator) -> list[Obj]:
    """List the cluster's DaemonSets that run this accelerator's device plugin."""
    return [d for d in facts.daemon_sets if is_plugin(d.name, pod_template(d), accelerator)]


def installed_claim_driver(facts: ClusterFacts, accelerator: Accelerator) -> list[Obj]:
    return [d for d in facts.daemon_sets if is_claim_driver(d.name, pod_template(d), accelerator)]


def installed_exporter(facts: ClusterFacts) -> list[Obj]:
    return [each for each in facts.daemon_sets if is_exporter(each.name, pod_template(each))]


def team_has(facts: ClusterFacts, settings: Settings, accelerator: Accelerator) -> bool:
    """Say whether a NodePool or node is for that accelerator, as found or as the settings say."""
    options = accelerator.options(settings)
    found = any(accelerator.name in each.accelerators for each in facts.groups)
    return bool(options.pool or options.selector) or found
