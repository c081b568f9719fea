"""Which labels Karpenter could give a NodePool's next node.

The rules are those of kubernetes-sigs/karpenter v1.14.0, in pkg/apis/v1/labels.go and
pkg/scheduling/requirements.go.
"""

import re
from collections.abc import Iterable, Sequence

from kubevet.cluster.names import ARCH, INSTANCE_TYPE, OS, POOL, ZONE
from kubevet.cluster.objects import Json, Obj
from kubevet.cluster.selectors import as_requirements, satisfies_all
from kubevet.discovery import groups
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.platform import NodeGroupPlatform, implementing

_REGION = "topology.kubernetes.io/region"
_WELL_KNOWN = (ZONE, _REGION, INSTANCE_TYPE, ARCH, OS, "node.kubernetes.io/windows-build")
_ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
}
_DRIVERS_ZONE = re.compile(r"topology\..+/zone")
"""Each provider reads the zone label of its cloud's storage driver as Kubernetes' own."""


def normalised(key: str) -> str:
    return ZONE if _DRIVERS_ZONE.fullmatch(key) else _ALIASES.get(key, key)


def with_normalised_keys(requirements: Iterable[Json]) -> list[Json]:
    return [each | {"key": normalised(each["key"])} for each in requirements]


def group_labels(facts: ClusterFacts) -> set[str]:
    platforms = implementing(NodeGroupPlatform, facts.platforms)
    return {label for each in platforms for label in each.group_labels}


def unmet(facts: ClusterFacts, pool: Obj, term: Sequence[Json], limits: Sequence[Json] = ()) -> str:
    """Name a label that no node of the NodePool could have as the term wants it, if any.

    `limits` are further requirements that the NodePool's nodes meet.
    """
    given = _by_key([*as_requirements({POOL: pool.name}), *groups.requirements(pool), *limits])
    for key, wanted in _by_key(term).items():
        if key in given or is_open(facts, pool, key):
            possible = _can_all_hold([*wanted, *given.get(key, [])], key)
        else:
            possible = satisfies_all({}, wanted)
        if not possible:
            return key
    return ""


def _by_key(requirements: Sequence[Json]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for each in requirements:
        key = normalised(each["key"])
        # Outside any zone, a driver may have an empty value where the node has 0.
        values = [v or "0" if key == ZONE else v for v in each.get("values") or []]
        found.setdefault(key, []).append(each | {"key": key, "values": values})
    return found


def is_open(facts: ClusterFacts, pool: Obj, key: str) -> bool:
    """Karpenter gives a node such a label as a pod asks, even if the NodePool does not name it."""
    provider = facts.provider_of(pool)
    of_provider = provider.sets_label(key) if provider else "/" in key
    is_known = of_provider or key in _WELL_KNOWN or key.startswith("karpenter.sh/")
    return is_known and key not in group_labels(facts)


def _can_all_hold(requirements: list[Json], key: str) -> bool:
    """Say whether one value of the label, or its absence, meets all the requirements.

    It is enough to try the named values, the numbers next to them, and one other value.
    """
    named = {value for each in requirements for value in each.get("values") or []}
    beside = {str(int(value) + step) for value in named if value.isdecimal() for step in (-1, 1)}
    choices = [{}, *({key: value} for value in (*named, *beside, "*"))]
    return any(satisfies_all(labels, requirements) for labels in choices)
