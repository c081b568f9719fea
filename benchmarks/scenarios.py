"""How the processor time of `--jobs` grows with the number of scenarios."""

import sys

from benchmarks.meter import measure, within
from kubevet.lab.control_plane import CONTEXT
from kubevet.lab.lab import Lab
from kubevet.settings import schema

SCENARIO = """
  @read-only
  Scenario: Number {number}
    Then the Deployment "shop/storefront" comes to have "spec.replicas" equal to "2"
"""


def processor_seconds(lab: Lab, count: int) -> float:
    """The processor time for that many scenarios in one feature, which is the costliest layout."""
    suite = lab.folder / f"suite-{count}"
    measure("init", suite)
    scenarios = (SCENARIO.format(number=number) for number in range(count))
    (suite / "features/web.feature").write_text("".join(["Feature: Many\n", *scenarios]))
    reading = measure("run", "--jobs=4", f"-Dcontext={CONTEXT}", plane=lab, cwd=suite)
    assert reading.run
    assert [each.status for each in reading.run.scenarios] == ["passed"] * count
    return reading.cpu_seconds


def main() -> int:
    with Lab(schema.Lab()) as lab:
        lab.boot(settled=True)
        few, many = (processor_seconds(lab, count) for count in (70, 700))
    return int(not within("700 scenarios, to 70", many, few, "s", at_most=12))


if __name__ == "__main__":
    sys.exit(main())
