"""The old and the new image of a rehearsed upgrade, side by side."""

from kubevet.report.record import Run, Scenario, Trait

UNKNOWN = "\N{EN DASH}"
MOST_TABLES = 12


def old_and_new(run: Run) -> dict[str, list[Trait]]:
    """A table for each kind of node, from the scenario that learnt the most about the new node."""
    tables: dict[str, list[Trait]] = {}
    for each in sorted(run.scenarios, key=lambda scenario: "gpu" in scenario.tags):
        known = tables.get(kind := _kind_of_node(each), [])
        if sum(bool(row.new) for row in each.old_and_new) > sum(bool(row.new) for row in known):
            tables[kind] = each.old_and_new
        elif each.old_and_new:
            tables.setdefault(kind, each.old_and_new)
    return {
        kind: [Trait(name=r.name, old=r.old or UNKNOWN, new=r.new or UNKNOWN) for r in table[:50]]
        for kind, table in list(tables.items())[:MOST_TABLES]
    }


def _kind_of_node(scenario: Scenario) -> str:
    """The rehearsal of a named NodePool has a table of its own."""
    if scenario.on_candidate and "rehearsal" in scenario.tags and scenario.steps:
        words = scenario.steps[0].text.removesuffix(" that can be upgraded")
        return words[:1].upper() + words[1:]
    return "GPU nodes" if "gpu" in scenario.tags else "Ordinary nodes"
