"""Kubernetes quantities as exact numbers."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

from kubevet.errors import KubevetError

MI = 2**20
GI = 2**30
Amounts = dict[str, Decimal]


@lru_cache(maxsize=4096)
def quantity(text: str | float) -> Decimal:
    """`500m` is 0.5 and `1Gi` is 1073741824."""
    from kubernetes.utils.quantity import parse_quantity

    try:
        amount = Decimal(parse_quantity(str(text)))
        if amount.is_finite() and "_" not in str(text):
            return amount
    except (ValueError, ArithmeticError):
        pass
    raise KubevetError(f"{text!r} is not a Kubernetes quantity, such as 100Mi")


def amounts(resources: Mapping[str, str | float] | None) -> Amounts:
    return {name: quantity(text) for name, text in (resources or {}).items()}


def total(parts: Iterable[Mapping[str, Decimal]]) -> Amounts:
    summed: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, Decimal(0)) + amount
    return summed


def largest(parts: Iterable[Mapping[str, Decimal]]) -> Amounts:
    peak: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            peak[name] = max(peak.get(name, amount), amount)
    return peak


def threshold_bytes(threshold: str, capacity: int) -> int:
    """An eviction threshold, `100Mi` or `5%`, in bytes; 0 where it is switched off.

    As in kubernetes/kubernetes 1.32, pkg/kubelet/eviction/helpers.go.
    """
    if not threshold.endswith("%"):
        return int(quantity(threshold))
    percent = quantity(threshold[:-1])
    return 0 if percent == 100 else int(capacity * percent / 100)


def share_of(share: int | str, pods: int) -> int:
    """A percentage is rounded up."""
    return share if isinstance(share, int) else -(-int(share.rstrip("%")) * pods // 100)
