"""Policies add to one another, so one of the cluster's own may open the fence."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Kind, Obj, Pod
from kubevet.cluster.selectors import selects
from kubevet.discovery.extension import policy_kinds
from kubevet.errors import NeedsSetting
from kubevet.scenario import fence
from kubevet.scenario.owner import Owner
from kubevet.scenario.wider_policies import lets_out

_NOT_RUN = "the manifest's pods may not run, since"


class FenceGaps:
    def __init__(self, box: Owner) -> None:
        self._box = box

    @cached_property
    def _served(self) -> list[Kind[Obj]]:
        return list(filter(self._box.client.serves, policy_kinds(self._box.facts.extensions)))

    def require_none(self, pods: Sequence[Pod]) -> None:
        if policy := next(self._gaps([p for p in pods if fence.LABEL in p.labels]), None):
            raise NeedsSetting(
                f"{_NOT_RUN} nothing would keep them from production: the cluster's {policy} "
                "lets them out. Exempt the namespaces kubevet-* from that policy or from whatever "
                f"made it; {fence.CURE}"
            )

    def _gaps(self, pods: Sequence[Pod]) -> Iterator[Obj]:
        box = self._box
        for policy in box.informer(kinds.NETWORK_POLICY, box.namespace)():
            is_theirs = SANDBOX not in policy.labels and "Egress" in policy.spec["policyTypes"]
            is_for_ours = any(selects(policy.spec["podSelector"], pod.labels) for pod in pods)
            if is_theirs and is_for_ours and fence.leads_outside(policy.raw):
                yield policy
        for policy in (each for kind in self._served for each in self._of_kind(kind)):
            homes = box.named(kinds.NAMESPACE, box.namespace)()
            if any(lets_out(policy, pod.labels, home.labels) for pod in pods for home in homes):
                yield policy

    def _of_kind(self, kind: Kind[Obj]) -> list[Obj]:
        home = self._box.namespace if kind.namespaced else None
        try:
            return self._box.informer(kind, home, private=True)()
        except ApiError as error:
            if not error.for_lack_of_rights:
                raise
            raise NeedsSetting(
                f"{_NOT_RUN} a {kind.name} could open their fence, and kubevet may not read "
                f"{kind.plural}.{kind.group}. Apply deploy/rbac.yaml again; {fence.CURE}"
            ) from None
