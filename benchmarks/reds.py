"""Which faults of `prove` turn a scenario red within a tenth of the default deadline.

Usage: python -m benchmarks.reds [FAULT...]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kubevet.lab.binaries import binaries
from kubevet.prove import table
from kubevet.prove.proof import DEADLINES, Ground, results_of, shipped_scenarios
from kubevet.report.record import Scenario
from kubevet.settings import Settings

LABS = 3
"""Most of them only wait."""
TENTHS = [f"timeouts.{name}={each / 10}s" for name, each in Settings().timeouts if each]
GROUND = Ground(settings=[*TENTHS, *(each for each in DEADLINES if "timeouts" not in each)])


def is_quick(scenarios: dict[str, Scenario], pair: table.Pair) -> bool:
    result = results_of(GROUND, [pair], scenarios)[pair]
    seconds = sum(each.seconds for each in result.steps if each.status == "failed")
    waited = "(waited " in result.message.partition("\n")[0]
    miss = table.miss(pair, result)
    outcome = "MISSED" if miss else "waited" if waited else "early"
    print(f"{outcome:8}{pair.fault:30}{pair.link:22}{seconds:4.0f} s", flush=True)
    if miss:
        print(miss, flush=True)
    return not (miss or waited)


def main(only: list[str]) -> int:
    """Each fault is tried with the first of its scenarios that waits for anything."""
    binaries("1.34")
    scenarios, pairs = shipped_scenarios(), dict[str, table.Pair]()
    for pair in table.pairs():
        only_reads = {"read-only", "preview"} & {*scenarios[pair.scenario].tags}
        if not (pair.is_healthy or only_reads) and pair.fault in (only or [pair.fault]):
            pairs.setdefault(pair.fault, pair)
    with ThreadPoolExecutor(LABS) as pool:
        quick = sum(pool.map(partial(is_quick, scenarios), pairs.values()))
    print(f"{quick} of {len(pairs)} faults turn red within a tenth of the deadline.")
    return int(quick < len(pairs))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
