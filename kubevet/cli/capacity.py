"""`kubevet capacity`: the advice for one pool, as tables or as JSON."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from decimal import Decimal

from kubevet.cluster.client import connect
from kubevet.cluster.names import POOL
from kubevet.cluster.quantities import GI
from kubevet.housekeeping.advisor import Advice, advise
from kubevet.report.text import aligned, counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--context", required=True, metavar="NAME", help="a kubeconfig context, or in-cluster")
    add("--pool", required=True, metavar="P", help="the value of the pool's node label")
    add("--label", default=POOL, metavar="KEY", help="that label's key (default: %(default)s)")
    add("--min", type=_count, default=0, metavar="N", help="do not shrink below N nodes")
    add("--max", type=_count, metavar="N", help="do not grow beyond N nodes")
    add(
        "--previous-nodes",
        type=_count,
        metavar="N",
        help="the count at the last run; a pool that has lost nodes since is not shrunk",
    )
    add("--json", action="store_true", help="print JSON instead of tables")


def execute(arguments: argparse.Namespace) -> int:
    advice = advise(
        connect(arguments.context),
        arguments.pool,
        label=arguments.label,
        minimum=arguments.min,
        maximum=arguments.max,
        previous_nodes=arguments.previous_nodes,
    )
    if arguments.json:
        print(json.dumps(asdict(advice), indent=2, default=_number))
    else:
        print("\n".join(_lines(advice, arguments.label)))
    return 0


def _lines(advice: Advice, label: str) -> Iterator[str]:
    nodes = counted(advice.nodes, "node")
    yield f"Pool {advice.pool} has {nodes}; its target is {advice.target}."
    if not (advice.nodes or advice.pending or advice.jobs):
        yield f"Nothing has or asks for {label}={advice.pool}. Are --pool and --label right?"
    yield from _table(
        ("RESOURCE", "REQUESTED", "ALLOCATABLE"),
        [
            (name, _amount(name, amount), _amount(name, advice.allocatable.get(name, Decimal(0))))
            for name, amount in sorted(advice.requested.items())
        ],
    )
    yield from _table(
        ("PENDING POD", "SHORT OF RESOURCES", "REASON"),
        [
            (f"{pod.namespace}/{pod.name}", "yes" if pod.short_of_resources else "no", pod.reason)
            for pod in advice.pending
        ],
    )
    yield from _table(("JOB", "STATE"), list(advice.jobs.items()))


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ""
        yield from aligned([heading, *rows])


def _amount(resource: str, amount: Decimal) -> str:
    if resource.startswith(("memory", "ephemeral-storage", "hugepages-")):
        return f"{_number(round(amount / GI, 2))}Gi"
    return str(_number(amount))


def _number(amount: Decimal) -> float:
    return int(amount) if amount == int(amount) else float(amount)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of nodes, such as 0 or 3")
    return int(text)
