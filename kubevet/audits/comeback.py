"""Whether each running workload would get a place again, once its node has been replaced."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

from kubevet.audits.homes import Answer, Fit, GroupHome, PoolHome, Term
from kubevet.audits.references import References
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.names import HOSTNAME, POOL
from kubevet.cluster.objects import Json, Node, Pod, dig
from kubevet.cluster.selectors import REQUIRED, as_requirements, node_terms
from kubevet.discovery.facts import ClusterFacts
from kubevet.discovery.inventory import NOT_OURS, UNFINISHED
from kubevet.discovery.placement import may_suit_unseen_group
from kubevet.upgrades.blockers import Blocker

CURE = "Change the workload, or give it a NodePool or node group that suits it"
_NO_NODE = kinds.NODE({"metadata": {"name": ""}})
Home = GroupHome | PoolHome
Admit = Callable[[str, Pod], Answer]
"""This says whether the named NodePool or node group has room for a pod from another one."""


class Comeback:
    """Without `admit`, room on today's nodes plays no part, since an upgrade replaces them all."""

    def __init__(self, client: Client, facts: ClusterFacts, admit: Admit | None = None) -> None:
        self._admit = admit
        self.stranded: dict[str, Blocker] = {}
        self.unknown: dict[str, str] = {}
        """Why the answer cannot be told, by workload."""
        self._facts, self._references = facts, References(client)
        self._nodes = {node.name: node for node in facts.inventory.team_nodes()}
        self._volumes = _volume_terms(client)
        self.nodes_of = defaultdict[str, list[str]](list)
        nodes = [node for node in self._nodes.values() if not node.terminating]
        self._pools = {pool.name: PoolHome(facts, pool, nodes) for pool in facts.pools}
        self._groups = {n.name: GroupHome(facts, n) for n in nodes if POOL not in n.labels}
        alike = {_likeness(home): home for home in self._groups.values()}
        self._homes: list[Home] = [*self._pools.values(), *alike.values()]
        for pod in client.each(kinds.POD, labels=NOT_OURS, fields=UNFINISHED):
            # A pod whose node is newer than the list has just shown that it can get a new node.
            node = self._nodes.get(pod.node)
            if node and pod.controller and not (pod.daemon or pod.terminating):
                self.nodes_of[pod.workload_words].append(node.name)
                if pod.workload_words not in self.stranded:
                    self._judge(self._references.successor_of(pod), node)

    @property
    def workloads(self) -> int:
        return len(self.nodes_of)

    def on_one_node(self) -> list[str]:
        """Name the workloads that have several pods, and all of them on one node."""
        return [
            name for name, nodes in self.nodes_of.items() if len(nodes) > 1 and len(set(nodes)) == 1
        ]

    def why_no_place(self, pod: Pod) -> str:
        """Say why a pod that is on no node yet would certainly get none."""
        terms = list(self._terms(pod))
        answers = [(home, _best(home, pod, terms, _NO_NODE)) for home in self._homes]
        has_place = any(answer.fit is Fit.YES for _, answer in answers)
        return "" if has_place or self._doubt(pod, terms, answers) else _refusals(answers)

    def _judge(self, pod: Pod, node: Node) -> None:
        workload, terms = pod.workload_words, list(self._terms(pod))
        lack, is_certain = self._references.lack_of(pod)
        if lack and is_certain:
            cure = f"Create {lack} again, or change the workload"
            self._strand(workload, f"it names {lack}, which has been deleted", cure)
            return
        if pod.workload[0] == kinds.JOB.name and self._is_pinned(terms):
            return  # Its work is on that node, and ends with the node.
        answers = list(self._answers(pod, terms, node))
        if new_home := next((home for home, answer in answers if answer.fit is Fit.YES), None):
            about_peers = _doubt_about_peers(pod, node, new_home, terms)
            if doubt := f"it may name {lack}, which is gone" if lack else about_peers:
                self.unknown[workload] = doubt
        elif doubt := self._doubt(pod, terms, answers):
            self.unknown[workload] = doubt
        else:
            self._strand(workload, _refusals(answers), CURE)

    def _answers(self, pod: Pod, terms: list[Term], node: Node) -> Iterator[tuple[Home, Answer]]:
        """Ask the pod's own NodePool or group first, and stop at the first that would take it."""
        own = self._pools.get(node.labels.get(POOL, "")) or self._groups.get(node.name)
        homes = [own, *self._homes] if own else self._homes
        for home in homes:
            answer = _best(home, pod, terms, node)
            if self._admit and answer.fit is Fit.YES and home is not own:
                answer = self._admit(home.name, pod)
            yield home, answer
            if answer.fit is Fit.YES:
                return

    def _strand(self, workload: str, why: str, cure: str) -> None:
        self.unknown.pop(workload, None)
        self.stranded[workload] = Blocker(workload, f"could not come back: {why}", cure)

    def _terms(self, pod: Pod) -> Iterator[Term]:
        always = as_requirements(pod.spec.get("nodeSelector") or {})
        if name := self._references.node_name_of(pod):
            always += as_requirements({"metadata.name": name})
        claims = (
            dig(each, "persistentVolumeClaim", "claimName")
            for each in pod.spec.get("volumes") or []
        )
        volumes = [
            self._volumes[key] for name in claims if (key := (pod.namespace, name)) in self._volumes
        ]
        for own, *chosen in product(node_terms(pod.spec) or [{}], *(terms for _, terms in volumes)):
            named = zip((name for name, _ in volumes), chosen, strict=True)
            of_volumes = [(name, each) for name, term in named for each in _requirements(term)]
            yield Term([*always, *_requirements(own)], of_volumes)

    def _doubt(self, pod: Pod, terms: list[Term], answers: list[tuple[Home, Answer]]) -> str:
        """Say why the pod might come back, although nothing is known to take it."""
        for home, answer in answers:
            if answer.fit is Fit.UNKNOWN:
                return f"{home.name} {answer.why}"
        if scheduler := pod.other_scheduler:
            return f"the scheduler {scheduler} places it"
        if self._is_pinned(terms):
            is_operated = self._references.is_operated(pod)
            return "it is tied to its node, and its operator may move it" if is_operated else ""
        facts = self._facts
        wanted = {each.name for each in facts.accelerators_requested_by(pod)}
        meant = [group for group in facts.groups if group.accelerators <= wanted]
        unbound = kinds.POD({"spec": pod.spec | {"nodeName": ""}})
        if may_suit_unseen_group(facts, unbound, meant):
            return "only a node group with no node to look at could take it"
        return ""

    def _is_pinned(self, terms: list[Term]) -> bool:
        return all(any(map(self._names_a_node, term.requirements)) for term in terms)

    def _names_a_node(self, requirement: Json) -> bool:
        values = requirement.get("values") or [""]
        is_name = requirement["key"] == HOSTNAME or all(value in self._nodes for value in values)
        return requirement["operator"] == "In" and is_name


def _refusals(answers: list[tuple[Home, Answer]]) -> str:
    said = list(dict.fromkeys(f"{home.name} {answer.why}" for home, answer in answers))
    if not said:
        return "the cluster has no NodePool or node group left"
    return said[0] + (f" (nor would another do: {'; '.join(said[1:3])})" if said[1:] else "")


def _best(home: Home, pod: Pod, terms: list[Term], node: Node) -> Answer:
    return max((home.answer(pod, term, node) for term in terms), key=lambda answer: answer.fit)


def _doubt_about_peers(pod: Pod, node: Node, home: Home, terms: list[Term]) -> str:
    """Say why the pod's affinity or spread constraints might keep it off a new node.

    They still hold if the new node can be in the same topology domains as the old one.
    """
    affinity = dig(pod.spec, "affinity", "podAffinity", REQUIRED, default=[])
    if any(each["topologyKey"] == HOSTNAME for each in affinity):
        return "it must share a node with another pod"
    spread = pod.spec.get("topologySpreadConstraints") or []
    rules = [
        *affinity,
        *dig(pod.spec, "affinity", "podAntiAffinity", REQUIRED, default=[]),
        *(each for each in spread if each["whenUnsatisfiable"] == "DoNotSchedule"),
    ]
    keys = sorted({each["topologyKey"] for each in rules}.intersection(node.labels) - {HOSTNAME})
    here = as_requirements({key: node.labels[key] for key in keys})
    if not here:
        return ""
    same_place = [Term([*term.own, *here], term.volumes) for term in terms]
    if _best(home, pod, same_place, node).fit is Fit.YES:
        return ""
    return f"it would change its {', '.join(keys)}, which its rules about other pods may forbid"


def _requirements(term: Json) -> list[Json]:
    return [*(term.get("matchExpressions") or []), *(term.get("matchFields") or [])]


def _likeness(home: GroupHome) -> object:
    sizes = home.node.allocatable.items()
    return frozenset(home.labels.items()), str(home.taints), frozenset(sizes)


def _volume_terms(client: Client) -> dict[tuple[str | None, str], tuple[str, list[Json]]]:
    """Return each volume that only some nodes can use, with its node affinity, by its claim."""
    found = {}
    for volume in client.each(kinds.VOLUME, labels=NOT_OURS):
        terms = volume.get("spec", "nodeAffinity", "required", "nodeSelectorTerms")
        claim = volume.spec.get("claimRef")
        if terms and claim and volume.status.get("phase") != "Released":
            found[claim["namespace"], claim["name"]] = str(volume), terms
    return found
