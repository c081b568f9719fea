"""What differs between a run and an earlier one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kubevet.report.families import weaknesses
from kubevet.report.origin import add_ons, bearing_settings
from kubevet.report.reasons import reason
from kubevet.report.record import Run, Scenario
from kubevet.report.text import counted, few, one_line
from kubevet.report.verdict import circumstances
from kubevet.settings.values import format_duration

SLOWER_FACTOR = 2
SLOWER_SECONDS = 10
MACHINE_LABELS = {
    "instance_type": "Instance type",
    "os_image": "Node OS",
    "image_id": "Node image",
    "kernel": "Kernel",
    "kubelet": "Kubelet",
    "runtime": "Container runtime",
    "driver": "GPU driver",
}
_HEADINGS = (
    "Newly failing",
    "Newly skipped",
    "Newly weaker",
    "Much slower",
    "Passing now",
    "What it ran on",
)


@dataclass(frozen=True)
class Change:
    subject: str
    detail: str
    scenario: Scenario | None = None


@dataclass(frozen=True)
class Comparison:
    against: str
    """A sentence on the baseline, and on what could not be compared."""
    groups: dict[str, list[Change]]
    """The changes by heading, the most urgent first. No group is empty."""

    @property
    def lines(self) -> dict[str, list[str]]:
        return {
            heading: [f"{each.subject}: {each.detail}" for each in changes]
            for heading, changes in self.groups.items()
        }


def compare(run: Run, baseline: Run | None) -> Comparison | None:
    if baseline is None or run.error:
        return None
    earlier = {scenario.key: scenario for scenario in baseline.scenarios}
    groups: dict[str, list[Change]] = {heading: [] for heading in _HEADINGS}
    for now in run.scenarios:
        if found := _outcome(earlier.get(now.key), now):
            heading, detail = found
            groups[heading].append(Change(now.name, detail, now))
    pairs = [(earlier[now.key], now) for now in run.scenarios if now.key in earlier]
    if not baseline.error:
        groups["What it ran on"] = [
            *_surroundings(baseline, run, pairs),
            *_plugins(pairs),
            *_add_ons(baseline, run),
            *_settings(baseline, run),
        ]
    groups = {heading: changes for heading, changes in groups.items() if changes}

    words = [f"Compared with run {baseline.id} of {baseline.started:%Y-%m-%d %H:%M %Z}".strip()]
    if not pairs:
        words.append("The two runs have no scenario in common")
    elif not groups:
        words.append("Nothing changed")
    if pairs and (absent := len(earlier) - len(pairs)):
        words.append(f"This run left out {counted(absent, 'scenario')} of that one")
    return Comparison(". ".join(words) + ".", groups)


def _outcome(before: Scenario | None, now: Scenario) -> tuple[str, str] | None:
    if before is None:
        return ("Newly failing", "not in the baseline") if now.red else None
    was = f"{'in error' if before.status == 'error' else before.status} before"
    if now.red and not before.red:
        return "Newly failing", was
    if now.status == "skipped" and (before.red or before.status == "passed"):
        return "Newly skipped", f"{was}; now: {one_line(reason(now))}"
    if now.status == "passed" and before.red:
        return "Passing now", was
    if before.status == "passed" and weaknesses(now) and not weaknesses(before):
        return "Newly weaker", one_line(weaknesses(now)[0])
    slow = max(before.seconds * SLOWER_FACTOR, before.seconds + SLOWER_SECONDS)
    if now.status == before.status == "passed" and now.seconds >= slow:
        return "Much slower", f"{format_duration(before.seconds)} -> {format_duration(now.seconds)}"
    return None


def _surroundings(
    baseline: Run, run: Run, pairs: list[tuple[Scenario, Scenario]]
) -> Iterator[Change]:
    old, new = _of_run(baseline), _of_run(run)
    # Compare only what a scenario saw in both runs. Running fewer scenarios, or failing before a
    # node is launched, is not a change of image.
    for before, now in pairs:
        met_before, met_now = met_by(before), met_by(now)
        for label in [label for label in met_now if label in met_before]:
            old.setdefault(label, set()).update(met_before[label])
            new.setdefault(label, set()).update(met_now[label])
    for label in new:
        if old[label] != new[label]:
            yield Change(label, f"{_listed(old[label])} -> {_listed(new[label])}")


def _of_run(run: Run) -> dict[str, set[str]]:
    facts = circumstances(run)
    return {
        "Cluster": {run.target.name},
        "Kubernetes": {run.target.version or "unknown"},
        "Simulated": {facts.get("Simulated", "nothing")},
        "Faults injected": {facts.get("Faults injected", "none")},
        "kubevet": {run.kubevet},
    }


def plugin_judged(scenario: Scenario) -> str:
    return " and ".join(sorted(scenario.device_plugins))


def _plugins(pairs: list[tuple[Scenario, Scenario]]) -> Iterator[Change]:
    for old, new in dict.fromkeys((plugin_judged(old), plugin_judged(new)) for old, new in pairs):
        if old and new and old != new:
            yield Change("Device plugin judged", one_line(f"{old} -> {new}", 800))


def _add_ons(baseline: Run, run: Run) -> Iterator[Change]:
    if baseline.add_ons is not None and run.add_ons is not None:
        old, new = add_ons(baseline), add_ons(run)
        for name in sorted(old | new):
            if old.get(name) != new.get(name):
                yield Change(name, f"{old.get(name, 'absent')} -> {new.get(name, 'absent')}")


def _settings(baseline: Run, run: Run) -> Iterator[Change]:
    old = bearing_settings(baseline)
    for key, text in bearing_settings(run).items():
        if old.get(key, text) != text:
            yield Change(f"Setting {key}", one_line(f"{old[key] or 'none'} -> {text or 'none'}"))


def met_by(scenario: Scenario) -> dict[str, set[str]]:
    met: dict[str, set[str]] = {}
    for machine in scenario.machines:
        for field, label in MACHINE_LABELS.items():
            if value := getattr(machine, field):
                met.setdefault(label, set()).add(value)
    for image in scenario.images:
        name = image.partition("@")[0].rpartition("/")[2].partition(":")[0]
        met.setdefault(f"Image {name}", set()).add(image)
    return met


def _listed(values: Iterable[str]) -> str:
    return one_line(", ".join(few(sorted(values), 8)))
