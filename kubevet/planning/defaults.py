"""The nodes and classes that a run uses: those that the settings name, or else the usual ones."""

from collections import Counter
from collections.abc import Iterable

from kubevet.cluster import kinds
from kubevet.cluster.names import HOSTNAME, OS
from kubevet.cluster.objects import Json, Obj, dig
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.placement import may_be_autoscaled
from kubevet.errors import Absent, KubevetError, NeedsSetting, NotAllowed, nearest
from kubevet.planning.storage_places import shared_place
from kubevet.settings import Settings

# Kubernetes 1.34 still honours the beta annotations (pkg/volume/util/storageclass.go, and
# GetPersistentVolumeClass in component-helpers).
DEFAULT_MARKS = tuple(
    f"storageclass.{each}kubernetes.io/is-default-class" for each in ("", "beta.")
)
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
SAMPLE = 50
"""Where any of many nodes would do, at most so many are considered."""


def linux_nodes(settings: Settings) -> str:
    return ",".join(filter(None, (f"{OS}=linux", settings.machines.selector)))


def node_class(
    facts: ClusterFacts, settings: Settings, os: str = "linux", section: str = "machines"
) -> Obj:
    """Return the class that the section names, or else the one that ordinary NodePools use."""
    kind = facts.provider.node_class.name
    if not (classes := facts.classes_for(os)):
        raise Absent(f"Karpenter has no node class for {os}; create an {kind}", "karpenter")
    if os == "linux" and (named := getattr(settings, section).node_class):
        if named not in classes:
            hint = nearest(named, classes)
            raise KubevetError(f"{section}.node_class: there is no class {named!r}. {hint}")
        return classes[named]
    if len(classes) == 1:
        return classes[min(classes)]
    for pools in (facts.ordinary_pools, facts.pools):
        their_classes = (facts.class_of(pool, os) for pool in pools)
        if used := Counter(each.name for each in their_classes if each):
            return classes["default" if "default" in used else used.most_common(1)[0][0]]
    if "default" in classes or os != "linux":
        return classes.get("default") or classes[min(classes)]
    raise NeedsSetting(
        f"no NodePool uses a node class; set machines.node_class to one of {', '.join(classes)}",
        "karpenter",
    )


def can_have_own_pool(facts: ClusterFacts, settings: Settings) -> bool:
    try:
        node_class(facts, settings)
    except Absent:
        return False
    return True


def can_grow(facts: ClusterFacts, settings: Settings) -> bool:
    """Say whether some autoscaler could add a node."""
    if can_have_own_pool(facts, settings) or facts.pools:
        return True
    return any(each.room for each in facts.scaled)


def any_launch_is_possible(facts: ClusterFacts, settings: Settings) -> bool:
    """A bound on cost must also reckon with a cluster-autoscaler that publishes no status."""
    return can_grow(facts, settings) or any(
        may_be_autoscaled(facts, group) for group in facts.groups
    )


def named_pool(facts: ClusterFacts, setting: str, name: str) -> Obj:
    pools = {each.name: each for each in facts.pools}
    if name not in pools:
        raise KubevetError(f"{setting}: there is no NodePool {name!r}. {nearest(name, pools)}")
    return pools[name]


def storage_class(facts: ClusterFacts, settings: Settings) -> Obj:
    classes = {each.name: each for each in facts.inventory.team_objects(kinds.STORAGE_CLASS)}
    name = settings.cleanup.storage_class or default_class_name(classes.values())
    if name is None:
        lack = NotAllowed if classes else Absent
        raise lack("the cluster has no default storage class; set cleanup.storage_class")
    if name not in classes:
        hint = nearest(name, classes)
        raise KubevetError(f"cleanup.storage_class: there is no class {name!r}. {hint}")
    volumes = facts.inventory.team_objects(kinds.VOLUME)
    if why := why_volumes_are_unsafe(volumes, name, classes[name]):
        raise NeedsSetting(f"storage class {name} {why}; name another in cleanup.storage_class")
    return classes[name]


def is_local(volume: Obj) -> bool:
    terms = volume.get("spec", "nodeAffinity", "required", "nodeSelectorTerms", default=[])
    return any(e["key"] == HOSTNAME for term in terms for e in term.get("matchExpressions", []))


def makes_local_volumes(facts: ClusterFacts, storage_class: Obj) -> bool:
    """The class's existing volumes decide. If it has none, a platform may know its provisioner."""
    volumes = facts.inventory.team_objects(kinds.VOLUME)
    if its_own := [v for v in volumes if v.spec.get("storageClassName") == storage_class.name]:
        return all(map(is_local, its_own))
    provisioner = storage_class.raw.get("provisioner")
    return any(provisioner in each.local_provisioners for each in facts.platforms)


def is_marked_default(storage_class: Json) -> bool:
    return any(dig(storage_class, "metadata", "annotations", m) == "true" for m in DEFAULT_MARKS)


def class_name_of(claim: Json) -> str | None:
    """Return the class that a claim or a volume names. The annotation overrides the field."""
    by_field = dig(claim, "spec", "storageClassName")
    name: str | None = dig(claim, "metadata", "annotations", CLASS_ANNOTATION, default=by_field)
    return name


def default_class_name(classes: Iterable[Obj]) -> str | None:
    """Of several default StorageClasses, Kubernetes takes the newest."""
    marked = [each for each in classes if is_marked_default(each.raw)]
    marked.sort(key=lambda each: each.metadata.get("creationTimestamp", ""), reverse=True)
    return marked[0].name if marked else None


def why_volumes_are_unsafe(volumes: Iterable[Obj], name: str, storage_class: Obj | None) -> str:
    """Say why a PVC of that class could get a volume that is not new, or that outlives it."""
    if storage_class and storage_class.raw.get("provisioner") == "kubernetes.io/no-provisioner":
        return "has only existing volumes, which teardown could delete"
    if storage_class and storage_class.raw.get("reclaimPolicy") != "Delete":
        return "retains its disks, which a run would leave behind"
    if storage_class and (parameter := shared_place(storage_class)):
        return f"has the parameter {parameter}, by which a new claim could get existing data"
    # Kubernetes binds a free volume of the class before it has a new one made.
    for volume in volumes:
        if (class_name_of(volume.raw) or "") == name and not volume.spec.get("claimRef"):
            return f"has the unbound {volume}, which teardown could delete"
    return ""
