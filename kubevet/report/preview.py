"""What a preview has found, in the words that every format uses."""

from kubevet.report.record import PoolChange, Replaced, Run
from kubevet.report.text import counted, few

POOL_HEADS = ["NodePool", "State", "Nodes replaced", "Pods", "GPUs", "Pace"]
NODE_HEADS = ["Node", "NodeClaim", "Instance type", "Pods", "GPUs", "Cause"]


def pools_of(run: Run) -> list[PoolChange]:
    """Those that lose the most nodes come first, and the unchanged ones last."""
    found = next((each.pools for each in run.scenarios if each.pools), [])
    return sorted(found, key=lambda each: (-len(each.replaced), each.state == "unchanged"))


def answer(pools: list[PoolChange]) -> str:
    """One sentence that says how much is replaced."""
    replaced, nodes = [n for each in pools for n in each.replaced], sum(p.nodes for p in pools)
    if replaced:
        held = [counted(sum(each.pods for each in replaced), "pod")]
        if gpus := sum(each.gpus for each in replaced):
            held.append(counted(gpus, "GPU"))
        words = f"replaces {len(replaced)} of {counted(nodes, 'node')}, with {' and '.join(held)}"
    else:
        words = "replaces no node"
    if shed := sum(each.shed for each in pools):
        words += f", and gives up {counted(shed, 'node')}"
    if doubtful := sum(each.doubtful for each in pools):
        certain = "is not known to replace a node" if words == "replaces no node" else words
        words = f"{certain}, and may replace {doubtful}{' more' if replaced else ''}"
    return f"This change {words}"


def pool_row(pool: PoolChange) -> list[str]:
    further = {"may be": pool.doubtful, "given up": pool.shed, "drifted already": pool.drifted}
    beside = ", ".join(f"{count} {words}" for words, count in further.items() if count)
    return [
        pool.name,
        pool.state,
        f"{len(pool.replaced)} of {pool.nodes}" + (beside and f" ({beside})"),
        str(sum(each.pods for each in pool.replaced)),
        str(sum(each.gpus for each in pool.replaced)),
        pool.pace,
    ]


def node_row(node: Replaced) -> list[str]:
    counts = map(str, (node.pods, node.gpus))
    return [node.node, node.node_claim, node.instance_type, *counts, causes(node)]


def causes(node: Replaced) -> str:
    return "; ".join(few(node.causes, 6))


def nodes_by_cause(pool: PoolChange) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for each in pool.replaced:
        found.setdefault(causes(each), []).append(each.node)
    return found


def lines(pools: list[PoolChange]) -> list[str]:
    """The pools and their nodes, for a terminal."""
    found = []
    for pool in pools:
        name, state, replaced, _, _, pace = pool_row(pool)
        if state == "unchanged" and not pool.drifted:
            found.append(f"NodePool {name} is unchanged.")
            continue
        found.append(
            f"NodePool {name} is {state}. Nodes replaced: {replaced}{pace and f', {pace}'}."
        )
        for cause, names in nodes_by_cause(pool).items():
            found += [f"  {cause}", f"    {', '.join(few(names, 6))}"]
    return found
