"""The fence that keeps a manifest's pods from production, and the proof that it holds.

A NetworkPolicy is stored whether or not the network enforces it. So each pod begins with an init
container that ends well only once the API server, which any pod could reach, is out of its reach.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj, Pod, dig
from kubevet.diagnosis.links import Finding
from kubevet.errors import NeedsSetting

EGRESS = "egress"
CURE = f"to let its pods reach whatever the manifest names, set workloads.allow={EGRESS}"
HOME = "kubevet.dev/home"
"""A manifest's pods and Services have their own namespace in this label."""
LABEL = "kubevet.dev/fence"
"""Its value is `open` if a pod may reach the whole sandbox, or `own` if the team's policies say."""
DNS_PORTS = [
    {"port": port, "protocol": protocol} for port in (53, 5353) for protocol in ("UDP", "TCP")
]
"""Some distributions' DNS pods listen on the second port."""
DNS = {*(each["port"] for each in DNS_PORTS), "dns", "dns-tcp"}
POLICY = "kubevet-fence"
"""The names of the fence's NetworkPolicies begin with this."""
CONTAINER = "kubevet-fence"
_OPEN = 3
"""scripts/fenced.sh exits with this if it can get out."""


def add_proof(pod_spec: Json, image: str, command: list[str], security: Json) -> None:
    """It has the first container's resources, so the pod keeps its size and its QoS class."""
    resources = pod_spec["containers"][0].get("resources") or {}
    container = {
        "name": CONTAINER,
        "image": image,
        "command": command,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": security,
        "resources": {
            part: {name: amount for name, amount in amounts.items() if name in ("cpu", "memory")}
            for part in ("requests", "limits")
            if (amounts := resources.get(part))
        },
    }
    pod_spec["initContainers"] = [container, *(pod_spec.get("initContainers") or [])]


def require_enforced(pods: Iterable[Pod]) -> None:
    for pod in pods:
        if pod.ended(CONTAINER).get("exitCode") == _OPEN:
            raise NeedsSetting(
                "the manifest's pods were not started, since nothing would keep them from "
                "production: the cluster does not enforce NetworkPolicies, or one of them allows "
                f"all egress; {CURE}"
            )


def leads_outside(policy: Json) -> bool:
    """Say whether a NetworkPolicy lets a pod out of its namespace, other than to DNS."""
    return any(map(_rule_leads_outside, dig(policy, "spec", "egress", default=[])))


def _rule_leads_outside(rule: Json) -> bool:
    ports = rule.get("ports") or [{}]
    is_for_dns = all(each.get("port") in DNS and not each.get("endPort") for each in ports)
    return not is_for_dns and any(p.keys() != {"podSelector"} for p in rule.get("to") or [{}])


def name_inside(host: str, home: str, namespace: str, made: Iterable[Obj]) -> str:
    """Return the sandbox's name for what a pod from `home` means by that host.

    The fence would decide any connection to the outside, so that could not be judged.
    """
    for service in (each for each in made if each.kind is kinds.SERVICE):
        its_home = service.labels.get(HOME, "")
        qualified = rf"\.({re.escape(its_home or namespace)}|{namespace})(\.svc(\..+)?)?"
        optional = "?" if its_home == home or "" in (its_home, home) else ""
        if found := re.fullmatch(rf"((?:[\w-]+\.)?{service.name})(?:{qualified}){optional}", host):
            return found[1]
    if host in ("localhost", "127.0.0.1", "::1"):
        return host
    raise NeedsSetting(f"{host} is outside the scenario, and its pods are fenced in; {CURE}")


def as_possible_cause(finding: Finding) -> Finding:
    """A program that cannot reach its database exits with an error, or never becomes ready."""
    endings = (pod.ended(each["name"]) for pod in finding.pods for each in pod.statuses)
    gave_up = finding.link == "running" and any(e.get("reason") == "Error" for e in endings)
    if finding.ok or not (gave_up or finding.link == "probe-answered"):
        return finding
    return replace(
        finding, advice=f"{finding.advice} It can reach nothing outside the scenario; {CURE}."
    )
