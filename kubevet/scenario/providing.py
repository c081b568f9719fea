"""The one way in which a step gets nodes: it declares a NodeNeed, and the plan provides them."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from kubevet.planning.demand import Arguments, Declaration, FurtherNeed, Need, Use
from kubevet.planning.needs import Needs, NodeNeed
from kubevet.scenario.sandbox import Sandbox, sandbox

Step = Callable[..., None]


def provides_nodes(
    wanted: NodeNeed | Callable[[Arguments], NodeNeed],
    *capabilities: str,
    besides: FurtherNeed | None = None,
    use: Use = Use.EXCLUSIVE,
    **fields: Any,
) -> Callable[[Step], Step]:
    """Declare a step that chooses the scenario's nodes. They are provided before its body runs.

    `wanted` may be a function of the step's arguments. The rest is as for `needs`.
    """

    def node_need(arguments: Arguments) -> NodeNeed:
        return wanted if isinstance(wanted, NodeNeed) else wanted(arguments)

    def declare(step: Step) -> Step:
        @wraps(step)
        def with_nodes(context: Any, *words: object, **arguments: object) -> None:
            provide_nodes(sandbox(context), node_need(arguments))
            step(context, *words, **arguments)

        declaration = Declaration(Need(capabilities, use=use, **fields), besides, node_need)
        return declaration.attach(with_nodes)

    return declare


def provide_nodes(box: Sandbox, wanted: NodeNeed) -> None:
    """Confine the scenario's later pods to the nodes that its plan has for that need.

    A team's step may run one of ours through `execute_steps`, which no plan can foresee. The
    need is then planned now. `ScenarioRun` has checked that it fits in the scenario's reservation.
    """
    candidate = box.session.candidate
    if wanted not in box.plan.nodes:
        needs = Needs(box.facts, box.settings, node_count=box.node_limit, candidate=candidate)
        late = wanted.choose(wanted, needs)
        box.plan = replace(box.plan, nodes={**box.plan.nodes, wanted: late})
    planned = box.plan.nodes[wanted]
    box.node_set = box.remember(planned.provide(box))
    box.door.sources.append(box.node_set)
    for note in planned.notes:
        box.note(note)
    if planned.candidate:
        box.note(f"It was judged on the candidate: {planned.candidate}.")
    elif candidate:
        box.note(f"It was not judged on the candidate, which does not apply to {planned}.")
