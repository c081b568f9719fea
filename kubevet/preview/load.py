"""What the team's nodes hold, from one pass over its pods."""

from collections import Counter, defaultdict
from collections.abc import Collection
from decimal import Decimal

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.quantities import Amounts, total
from kubevet.discovery.inventory import NOT_OURS, UNFINISHED

ONE_POD = {"pods": Decimal(1)}


class Load:
    def __init__(self, client: Client, fixed: Collection[str]) -> None:
        """Requests are added up only on the `fixed` nodes, whose room is all that there is."""
        self.pods = Counter[str]()
        """The number of pods that a drain would move, by node."""
        self.requests = defaultdict[str, Amounts](dict)
        for pod in client.each(kinds.POD, labels=NOT_OURS, fields=UNFINISHED):
            self.pods[pod.node] += not (pod.daemon or pod.terminating)
            if pod.node in fixed:
                self.requests[pod.node] = total([self.requests[pod.node], pod.requests, ONE_POD])
