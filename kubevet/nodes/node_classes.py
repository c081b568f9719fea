"""The node class of a scenario's own NodePool: the team's, or a copy where that must differ."""

from kubevet.cluster.names import ARCH
from kubevet.cluster.objects import Obj
from kubevet.errors import KubevetError, NotAllowed
from kubevet.nodes.blueprint import Blueprint
from kubevet.scenario.matchers import Every, matcher
from kubevet.scenario.sandbox import Sandbox


def class_for(owner: Sandbox, box: Sandbox, blueprint: Blueprint, pool: str, name: str) -> Obj:
    """A copy gets that name, and belongs to `owner`. The scenario in `box` waits for it.

    A launch that must fail would stall Karpenter for everyone, so a candidate is checked first.
    """
    node_class = blueprint.node_class
    spec = blueprint.provider.class_for(blueprint.class_request, pool).spec
    if spec != node_class.spec or not node_class.uid:
        (node_class,) = owner.apply("node-class", kind=node_class.kind, name=name, spec=spec)
    source = box.named(node_class.kind, node_class.name)
    if blueprint.candidate:
        (node_class,) = box.eventually(source, Every(looked_at()), within="reaction")
        require_ready(node_class, blueprint.candidate)
        _require_architecture(blueprint, node_class)
    return node_class


def why_not_ready(obj: Obj) -> str:
    unmet = [each for each in obj.conditions.values() if not each.true]
    causes = [each for each in unmet if each.type != "Ready" and each.status == "False"]
    return "; ".join(map(str, causes or unmet)) or "no controller has looked at it"


def require_ready(node_class: Obj, words: str) -> None:
    if not node_class.ready:
        raise KubevetError(f"Karpenter cannot use {words}: {why_not_ready(node_class)}.")


def _require_architecture(blueprint: Blueprint, node_class: Obj) -> None:
    has = blueprint.provider.architectures(node_class)
    for needed in (each["values"][0] for each in blueprint.requirements if each["key"] == ARCH):
        if has and needed not in has:
            raise NotAllowed(
                f"{blueprint.candidate} is for {' or '.join(has)}, and its nodes are {needed}; "
                f"set machines.architecture={has[0]}, or name another candidate"
            )


@matcher("a node class that Karpenter has looked at")
def looked_at(node_class: Obj) -> str | None:
    ready = node_class.condition("Ready")
    return f"{node_class} has {ready}" if ready.status == "Unknown" else None
