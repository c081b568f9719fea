"""Whatever starts pods is sized against the scenario's plan before it is sent."""

import math
from contextlib import suppress
from fractions import Fraction

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json
from kubevet.cluster.pod_templates import pod_parts
from kubevet.errors import NotAllowed
from kubevet.planning.affordable import require_small_pod
from kubevet.planning.defaults import can_grow
from kubevet.planning.sizing import nodes_for
from kubevet.scenario.crowding import pinned_to
from kubevet.scenario.session import Session

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, ArithmeticError)
"""A field of a wrong type raises one of these. The server names the field, and makes nothing."""


class Budget:
    """A manifest is sized when its scenario is planned. A template is known only once rendered."""

    def __init__(self, session: Session, node_limit: int) -> None:
        self._session, self._limit = session, node_limit
        self._spent: dict[tuple[str, str], Fraction] = {}

    def spend(self, manifests: list[Json], what: str, *, by_size_alone: bool = False) -> None:
        """With `by_size_alone`, the step has declared the nodes that its devices take."""
        session, spent = self._session, dict(self._spent)
        for manifest in manifests:
            with suppress(*MALFORMED):
                if not any(map(self._may_cause_a_launch, pod_parts(manifest))):
                    continue
                if not can_grow(session.facts, session.settings):
                    return
                for pod in [] if by_size_alone else map(kinds.POD, pod_parts(manifest)):
                    require_small_pod(session.facts, session.settings, pod, what)
                key = manifest["kind"], manifest["metadata"]["name"]
                spent[key] = nodes_for(manifest, manifests, by_size_alone=by_size_alone)
        if (count := math.ceil(sum(spent.values()))) > self._limit:
            raise NotAllowed(
                f"with {what}, its pods may take {count} nodes, and it has reserved "
                f"{self._limit}; tag it @machines.{count}"
            )
        self._spent = spent

    def _may_cause_a_launch(self, template: Json) -> bool:
        """Our own NodePools have limits, and nothing is launched for a pod that names its node."""
        pod = kinds.POD(template)
        return not (pod.node or pinned_to(pod) or self._session.confines(pod))
