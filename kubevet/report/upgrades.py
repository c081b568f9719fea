"""The old and the new image of a rehearsed upgrade, side by side."""

from kubevet.report.record import Run, Trait

UNKNOWN = "\N{EN DASH}"


def old_and_new(run: Run) -> dict[str, list[Trait]]:
    """A table for each kind of node, from the scenario that learnt the most about the new node."""
    found = {}
    for kind, gpu in (("Ordinary nodes", False), ("GPU nodes", True)):
        tables = (each.old_and_new for each in run.scenarios if ("gpu" in each.tags) == gpu)
        if table := max(tables, key=lambda rows: sum(bool(row.new) for row in rows), default=[]):
            found[kind] = [
                Trait(name=row.name, old=row.old or UNKNOWN, new=row.new or UNKNOWN)
                for row in table[:50]
            ]
    return found
