"""The parts of summary.md that are about a proposed change."""

from collections.abc import Iterator

from kubevet.report import preview, reasons, verdict
from kubevet.report.markup import MARKS, bullets, code, escaped, fenced, folded, table
from kubevet.report.outcomes import OUTCOMES
from kubevet.report.record import PREVIEW, PoolChange, Run, Scenario
from kubevet.report.text import bounded, few, one_line

MOST_ROWS = 150
"""Beyond so many nodes, a comment has room only for their names."""
_FOR_MESSAGES = 16_000


def heading(run: Run) -> str:
    found, pools = verdict.verdict(run), preview.pools_of(run)
    words = preview.answer(pools) if pools else found.sentence
    where = f"On the cluster {escaped(run.target.name)}."
    if run.target.embedded:
        where = "On kubevet's lab, which says nothing about a real cluster."
    return f"## {MARKS[found.tone]} {found.word}: {words[0].lower()}{words[1:]}\n\n{where}"


def checks(run: Run) -> str:
    def line(scenario: Scenario) -> str:
        outcome = OUTCOMES[scenario.outcome]
        mark = MARKS["failed" if outcome.effect == "fails" else outcome.tone]
        cause = scenario.message.removeprefix(f"{scenario.outcome}, ")
        why = f": {scenario.outcome}, {cause}" if scenario.status == "skipped" else ""
        return f"- {mark} {escaped(scenario.name + why)}"

    outside = (s for s in run.scenarios if OUTCOMES[s.outcome].effect == "outside")
    hidden = [each for each in outside if PREVIEW not in each.tags]
    return "\n".join(line(each) for each in run.scenarios if each not in hidden)


def failures(run: Run) -> Iterator[str]:
    found = verdict.failures(run)
    for each in found:
        if each.objects and each.diagnosis and not each.accepted:
            body = bullets(few(each.diagnosis.mismatch.splitlines()[2:], 20))
        else:
            room = max(_FOR_MESSAGES // len(found), 300)
            body = fenced(bounded(reasons.with_acceptance(each), room))
        mark = MARKS["partial" if each.accepted else "failed"]
        yield f"### {mark} {escaped(each.name)}\n\n{body}"


def pools(run: Run) -> Iterator[str]:
    if not (found := preview.pools_of(run)):
        return
    rows = (list(map(escaped, preview.pool_row(each))) for each in found)
    yield f"### NodePools\n\n{table(preview.POOL_HEADS, rows)}"
    is_long = sum(len(each.replaced) for each in found) > MOST_ROWS
    for pool in (each for each in found if each.fields or each.replaced):
        fields = ", ".join(code(one_line(each)) for each in few(pool.fields, 20))
        yield f"**{escaped(pool.name)}**" + (
            f" changes in {fields}." if fields else f" is {pool.state}."
        )
        if is_long:
            yield from _names(pool)
        elif pool.replaced:
            rows = (list(map(escaped, preview.node_row(each))) for each in pool.replaced)
            yield table(preview.NODE_HEADS, rows)


def _names(pool: PoolChange) -> Iterator[str]:
    for cause, names in preview.nodes_by_cause(pool).items():
        yield folded(f"{len(names)} replaced", f"{escaped(cause)}\n\n{fenced(' '.join(names))}")


def unknowns(run: Run) -> str:
    notes = (each.notes if PREVIEW in each.tags else each.weaknesses for each in run.scenarios)
    lines = list(dict.fromkeys(one_line(note, 800) for some in notes for note in some))
    if preview.pools_of(run):
        if not run.candidate:
            lines.append("No node was launched. To see that the new ones work, add --rehearse.")
        elif not any(each.on_candidate for each in run.scenarios):
            lines.append("No node was launched, since the files change nothing about new nodes.")
        lines.append(
            "NodePools that are not in the files are taken to stay. A preview cannot foresee an "
            "upgrade of Karpenter itself, nor what consolidation does afterwards."
        )
    return f"### Notes\n\n{bullets(few(lines, 40))}" if lines else ""
