"""No pod of ours may preempt another team's, whichever PriorityClass admission gives it."""

from collections.abc import Iterable

from kubevet.cluster import kinds, webhooks
from kubevet.cluster.client import Client
from kubevet.cluster.names import RUN
from kubevet.cluster.objects import Pod
from kubevet.errors import NotAllowed
from kubevet.scenario.crowding import pinned_to
from kubevet.scenario.priorities import outranks_the_team
from kubevet.scenario.session import Session

PREEMPTION = "preemption"


class Preemption:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._judged: set[tuple[str, int, bool]] = set()
        """The class, priority and power to preempt of each pod that was let through."""

    def require_harmless(self, chosen: Pod, admitted: Pod, namespace: str) -> None:
        """`chosen` is the pod that was sent. A refused pod has only its class's name."""
        session = self._session
        if PREEMPTION in session.settings.workloads.allow:
            return
        classes = {each.name: each for each in session.client.each(kinds.PRIORITY_CLASS)}
        name = admitted.spec.get("priorityClassName", "")
        its_class = classes[name].raw if name in classes else {}
        value = its_class.get("value", 0)
        by_class = value, its_class.get("preemptionPolicy", "Never") != "Never"
        priority, preempts = _power(admitted) if admitted.uid else by_class
        if preempts and outranks_the_team(session.client, priority):
            if name != chosen.spec.get("priorityClassName") or (priority, preempts) != by_class:
                effect = "so they could preempt other teams' pods"
                raise replaced(session.client, namespace, name or "none", effect)
            # A step that compares priorities has named a node that has no other team's pod.
            is_ours = name.startswith(session.sandbox_prefix) and priority < 0
            if not (session.confines(chosen) or (is_ours and pinned_to(chosen))):
                raise NotAllowed(
                    f"its pods have the PriorityClass {name}, which could preempt other teams' "
                    f"pods; to run them all the same, set workloads.allow={PREEMPTION}"
                )
        self._judged.add((name, priority, preempts))

    def keep_watch(self, pods: Iterable[Pod]) -> None:
        """A controller makes pods later too, when admission may have another rule."""
        for pod in pods:
            priority, preempts = _power(pod)
            name = pod.spec.get("priorityClassName", "")
            if preempts and RUN in pod.labels and (name, priority, True) not in self._judged:
                chosen = pod if name.startswith(self._session.sandbox_prefix) else kinds.POD({})
                self.require_harmless(chosen, pod, pod.namespace or "")


def _power(pod: Pod) -> tuple[int, bool]:
    return pod.spec.get("priority", 0), pod.spec.get("preemptionPolicy") != "Never"


def replaced(client: Client, namespace: str, imposed: str, effect: str) -> NotAllowed:
    hooks = webhooks.called_for(client, kinds.MUTATING_WEBHOOKS, "pods", namespace)
    suspects = f" These webhooks change pods: {', '.join(hooks)}." if hooks else ""
    return NotAllowed(
        f"admission replaces the PriorityClass of its pods with {imposed}, {effect}.{suspects} "
        "Exempt the namespaces kubevet-* from that rule."
    )
