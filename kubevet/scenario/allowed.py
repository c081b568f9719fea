"""Which parts of a team's objects are made. Any other must be named in `workloads.allow`."""

import sys
from collections.abc import Collection, Iterator
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, dig
from kubevet.cluster.pod_templates import pod_parts, pod_sets
from kubevet.cluster.quantities import GI, amounts
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError, NeedsSetting, NotAllowed
from kubevet.planning import defaults
from kubevet.planning.needs import Needs
from kubevet.planning.requirements import require_opt_in
from kubevet.planning.sizing import most_replicas
from kubevet.settings import Settings

HOOKS = "hooks"
MOST_STORAGE = 1024 * GI
LONGEST_GRACE = 600
GRACE_WAS_CUT = f"the termination grace period was cut to {LONGEST_GRACE} seconds"
_USE_A_CLASS = "which teardown could delete. Let a storage class make one instead."
_KINDS = {
    "": "ConfigMap Secret Service ServiceAccount PersistentVolumeClaim ResourceQuota LimitRange",
    "apps": "Deployment StatefulSet",
    "batch": "Job",
    "autoscaling": "HorizontalPodAutoscaler",
    "policy": "PodDisruptionBudget",
    "networking.k8s.io": "NetworkPolicy",
    "rbac.authorization.k8s.io": "Role RoleBinding",
    "resource.k8s.io": "ResourceClaim ResourceClaimTemplate",
    "jobset.x-k8s.io": "JobSet",
    "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
}
"""Objects of these kinds, by their API group, act only inside their namespace."""
_VOLUME_TYPES = {
    *("configMap", "secret", "downwardAPI", "projected", "emptyDir", "image"),
    *("persistentVolumeClaim", "ephemeral"),
}
"""A volume of another type, such as `hostPath` or `nfs`, has someone else's data."""
_CLAIM_FIELDS = {
    *("accessModes", "resources", "volumeMode", "storageClassName", "volumeAttributesClassName"),
    *("dataSource", "dataSourceRef"),
}
"""A PersistentVolumeClaim with only these fields does not ask for an existing volume."""
_POD_FIELDS = """activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig
    dnsPolicy enableServiceLinks hostAliases hostname hostnameOverride hostUsers imagePullSecrets
    initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName
    readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName
    schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN
    shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
    topologySpreadConstraints volumes"""
_CONTAINER_FIELDS = """args command env envFrom image imagePullPolicy lifecycle livenessProbe name
    ports readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext
    startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
    volumeMounts workingDir"""
_SECURITY_FIELDS = """allowPrivilegeEscalation appArmorProfile capabilities fsGroup
    fsGroupChangePolicy readOnlyRootFilesystem runAsGroup runAsNonRoot runAsUser seccompProfile
    seLinuxChangePolicy seLinuxOptions supplementalGroups supplementalGroupsPolicy sysctls"""
_PORT_FIELDS = "containerPort name protocol"
_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID IPC_LOCK KILL MKNOD
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"""
"""With only these fields and capabilities, a pod cannot act on its node or on its neighbours."""


def is_allowed_kind(manifest: Json, allowed: Collection[str]) -> bool:
    group, kind = manifest["apiVersion"].rpartition("/")[0], manifest["kind"]
    return kind in _KINDS.get(group, "").split() or kind in allowed


def costs_money(manifest: Json) -> bool:
    kinds_with_a_bill = (kinds.VOLUME_CLAIM.name, kinds.SERVICE.name)
    return manifest["kind"] in kinds_with_a_bill or any(pod_parts(manifest))


def cut_grace(pod_spec: Json) -> bool:
    """Keep the pod from outliving its expiry for long, and say whether that took a change."""
    is_too_long: bool = (pod_spec.get("terminationGracePeriodSeconds") or 0) > LONGEST_GRACE
    if is_too_long:
        pod_spec["terminationGracePeriodSeconds"] = LONGEST_GRACE
    return is_too_long


def volume_claims(manifest: Json) -> Iterator[Json]:
    """Yield each PersistentVolumeClaim that the object is, or has a template for."""
    found = [manifest] if manifest["kind"] == kinds.VOLUME_CLAIM.name else []
    found += dig(manifest, "spec", "volumeClaimTemplates", default=[])
    found += (dig(each, "ephemeral", "volumeClaimTemplate") for each in _volumes(manifest))
    return (each for each in found if isinstance(dig(each, "spec"), dict))


def volume_claim_specs(manifest: Json) -> Iterator[Json]:
    """Yield the spec of each of those claims, with the class that Kubernetes would use."""
    for each in volume_claims(manifest):
        name = defaults.class_name_of(each)
        yield each["spec"] if name is None else each["spec"] | {"storageClassName": name}


def require_allowed_fields(manifest: Json, allowed: Collection[str], what: str) -> None:
    if names := sorted(unlisted_fields(manifest).difference(allowed)):
        raise NeedsSetting(
            f"{what} has {', '.join(names)}, by which a pod could act outside itself; "
            f"to run it all the same, set workloads.allow={','.join(names)}"
        )


def unlisted_fields(manifest: Json) -> set[str]:
    return {name for pod in pod_parts(manifest) for name in _unlisted_fields(pod["spec"])}


def unlisted_volume_types(manifest: Json) -> set[str]:
    given = (key for each in _volumes(manifest) for key, value in each.items() if value is not None)
    return {*given} - {"name", *_VOLUME_TYPES}


def ways_in(service: Json) -> Iterator[str]:
    """Yield what could bring other people's traffic to the Service."""
    spec = service.get("spec") or {}
    if spec.get("type") in ("LoadBalancer", "NodePort"):
        yield spec["type"]
    if spec.get("clusterIP") not in (None, "", "None"):
        yield "clusterIP"
    if spec.get("externalIPs"):
        yield "externalIPs"
    # An add-on may publish the Service under a name that an annotation gives.
    if any("/" in key for key in dig(service, "metadata", "annotations", default={})):
        yield "annotations"


def _unlisted_fields(spec: Json) -> Iterator[str]:
    def beyond(listed: str, holder: Json | None) -> Iterator[str]:
        given = (key for key, value in (holder or {}).items() if value and value != "Default")
        return (key for key in given if key not in listed.split())

    yield from beyond(_POD_FIELDS, spec)
    yield from beyond(_SECURITY_FIELDS, spec.get("securityContext"))
    for container in kinds.POD({"spec": spec}).containers:
        yield from beyond(_CONTAINER_FIELDS, container)
        yield from beyond(_SECURITY_FIELDS, container.get("securityContext"))
        for port in container.get("ports") or []:
            yield from beyond(_PORT_FIELDS, port)
        probes = (container.get(f"{each}Probe") for each in ("liveness", "readiness", "startup"))
        for action in (*probes, *(container.get("lifecycle") or {}).values()):
            # The kubelet calls that host from the node, outside the fence.
            host = dig(action, "httpGet", "host") or dig(action, "tcpSocket", "host")
            if host not in (None, "", "localhost", "127.0.0.1"):
                yield "host"
        added = dig(container, "securityContext", "capabilities", "add", default=[])
        yield from (name for name in added if name not in _CAPABILITIES.split())


def refuse_existing_volumes(manifest: Json, what: str) -> None:
    """No opt-in allows this, since teardown would delete the volume or leave it Released."""
    if manifest["kind"] == kinds.VOLUME.name:
        raise KubevetError(f"{what} is a volume, {_USE_A_CLASS}")
    for spec in volume_claim_specs(manifest):
        refuse_existing_volume(spec, what)


def refuse_existing_volume(claim_spec: Json, what: str) -> None:
    fields = sorted(key for key in claim_spec.keys() - _CLAIM_FIELDS if claim_spec[key])
    if fields or claim_spec.get("storageClassName") == "":
        how = fields[0] if fields else "an empty storageClassName"
        raise KubevetError(f"{what} may get an existing volume through {how}, {_USE_A_CLASS}")


def require_own_storage(manifest: Json, beside: list[Json], needs: Needs, what: str) -> None:
    """Raise NotAllowed unless the object's pods touch only storage that goes with the sandbox."""
    if types := sorted(unlisted_volume_types(manifest).difference(needs.settings.workloads.allow)):
        raise NeedsSetting(
            f"{what} mounts a volume of the type {types[0]}, whose data is not the "
            f"scenario's; to run it all the same, set workloads.allow={types[0]}"
        )
    own_classes = {
        e["metadata"]["name"]: e for e in beside if e["kind"] == kinds.STORAGE_CLASS.name
    }
    for spec in volume_claim_specs(manifest):
        require_safe_class(spec, needs.facts, what, own_classes.get(spec.get("storageClassName")))


def require_safe_class(
    claim_spec: Json, facts: ClusterFacts, what: str, own_class: Json | None = None
) -> None:
    classes = {each.name: each for each in facts.inventory.team_objects(kinds.STORAGE_CLASS)}
    if own_class:
        written = kinds.STORAGE_CLASS({"reclaimPolicy": "Delete"} | own_class)
        classes.setdefault(written.name, written)
    name = claim_spec.get("storageClassName") or defaults.default_class_name(classes.values()) or ""
    # A class that is missing is for the scenario to find: the PVC then stays Pending.
    volumes = facts.inventory.team_objects(kinds.VOLUME)
    if why := defaults.why_volumes_are_unsafe(volumes, str(name), classes.get(str(name))):
        raise NotAllowed(f"{what} uses storage class {name!r}, which {why}; name another there")


def require_small_disks(manifests: list[Json], settings: Settings, what: str) -> None:
    asked = Decimal(0)
    for manifest in manifests:
        counts = (count for _, count in pod_sets(manifest))
        copies = max([1, _pods_in_all(manifest), most_replicas(manifest, manifests), *counts])
        requests = (amounts(dig(s, "resources", "requests")) for s in volume_claim_specs(manifest))
        asked += copies * sum(each.get("storage", 0) for each in requests)
    if asked > MOST_STORAGE:
        require_opt_in(settings, "expensive", f"{what} asks for more than 1 TiB of disks")


def _pods_in_all(manifest: Json) -> int:
    """A Job's pods keep their claims once they have finished, and also once they have failed."""
    job = dig(manifest, "spec", "jobTemplate", default=manifest)
    completions, retries = dig(job, "spec", "completions"), 0
    if dig(job, "spec", "template", "spec", "restartPolicy") == "Never":
        retries = dig(job, "spec", "backoffLimit", default=6)
    rules = dig(job, "spec", "podFailurePolicy", "rules", default=[])
    is_forgiving = any(dig(rule, "action") == "Ignore" for rule in rules)
    if is_forgiving or dig(job, "spec", "backoffLimitPerIndex"):
        return sys.maxsize  # Its backoffLimit does not bound the pods that fail.
    return sum(each for each in (completions or 1, retries) if isinstance(each, int))


def _volumes(manifest: Json) -> Iterator[Json]:
    for pod in pod_parts(manifest):
        volumes = pod["spec"].get("volumes")
        if isinstance(volumes, list):  # The API server names a field of a wrong type.
            yield from (each for each in volumes if isinstance(each, dict))
