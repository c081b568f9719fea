"""From demand to a pool's capacity.

The rules are those of Yelp/clusterman, autoscaler/autoscaler.py and autoscaler/pool_manager.py.
"""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

from kubevet.errors import KubevetError

Number = float | Decimal


def wanted_capacity(
    requested: Mapping[str, Number],
    total: Mapping[str, Number],
    *,
    target: float,
    joined: float,
    setpoint: float = 0.7,
    margin: float = 0.1,
    excluded: Collection[str] = (),
) -> float:
    """The capacity at which the tightest resource would be used to the setpoint.

    `target` is the capacity now asked for; `joined` is the part that is there and offers `total`.
    A change smaller than `margin`, as a share of `target`, is not worth making.
    """
    asked = {name: _exact(f"The request for {name}", amount) for name, amount in requested.items()}
    offered = {name: _exact(f"The total of {name}", amount) for name, amount in total.items()}
    now, present = _exact("The target", target), _exact("The joined capacity", joined)
    aim, slack = _exact("The setpoint", setpoint), _exact("The margin", margin)
    if not 0 < aim <= 1:
        raise KubevetError(f"The setpoint must be above 0 and at most 1, not {setpoint}.")

    if not asked:
        return float(now)
    if not any(asked.values()):
        return 0.0
    if not now:
        return 1.0
    shares = [
        amount / offered[name] if offered.get(name) else Fraction(0)
        for name, amount in asked.items()
        if name not in excluded
    ]
    if not present or not shares:
        return float(now)
    needed = present * max(shares) / aim
    return float(needed if abs(needed - now) >= slack * now else now)


def limited_capacity(
    wanted: float,
    *,
    target: float,
    minimum: float,
    maximum: float,
    max_add: float,
    max_remove: float,
    nodes_lost: int = 0,
    loss_threshold: int | None = None,
) -> float:
    """How far one step may go from `target` towards `wanted`.

    Growth stops at `maximum` and shrinking at `minimum`. With a `loss_threshold`, a pool that
    has lost more nodes than that does not shrink: its demand may have gone down with them.
    """
    if minimum > maximum:
        raise KubevetError(f"The minimum ({minimum:g}) is above the maximum ({maximum:g}).")
    if min(wanted, target, minimum, max_add, max_remove) < 0:
        raise KubevetError("A capacity, or a limit on it, cannot be negative.")
    if wanted > target:
        wanted = min(wanted, maximum)
    elif wanted < target:
        wanted = max(wanted, minimum)
    guarded = loss_threshold is not None and nodes_lost > loss_threshold
    lowest = target if guarded else target - max_remove
    return float(min(max(wanted, lowest), target + max_add))


def _exact(what: str, value: Number) -> Fraction:
    """The exact decimal value. In floats, 42 CPUs of 80 need 15.000000000000002 of 20 nodes."""
    if not 0 <= float(value) < math.inf:
        raise KubevetError(f"{what} must be a finite number, 0 or more, not {value}.")
    return Fraction(str(value))
