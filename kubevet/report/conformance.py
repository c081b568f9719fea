"""What a run shows for some requirements of Kubernetes AI Conformance. It certifies nothing."""

from dataclasses import dataclass

from kubevet.notes import OWN_PLUGIN
from kubevet.report.record import Run, Scenario

TITLE = "Evidence for AI Conformance"
DISCLAIMER = (
    "By the ids of the list for Kubernetes 1.37. These scenarios cover a part of each "
    "requirement, so this is no claim of conformance."
)
IDS = (
    *("secure_accelerator_access", "cluster_autoscaling", "driver_runtime_management"),
    *("gpu_sharing", "accelerator_metrics", "gang_scheduling"),
)


@dataclass(frozen=True)
class Evidence:
    id: str
    passed: list[Scenario]
    failed: list[Scenario]
    not_judged: list[Scenario]

    @property
    def parts(self) -> dict[str, list[Scenario]]:
        return {"For": self.passed, "Against": self.failed, "Not judged": self.not_judged}


def evidence(run: Run) -> list[Evidence]:
    """The evidence for each requirement.

    It is empty if the run selected no conformance scenario, or if anything was simulated.
    """
    found = [_evidence(id, run) for id in IDS]
    selected = any(scenarios for each in found for scenarios in each.parts.values())
    return found if selected and not (run.target.simulated or run.target.embedded) else []


def _evidence(id: str, run: Run) -> Evidence:
    tagged = [each for each in run.scenarios if f"conformance.{id}" in each.tags]
    passed = [each for each in tagged if _proves_all_that_it_says(each)]
    failed = [each for each in tagged if each.status == "failed"]
    return Evidence(id, passed, failed, [each for each in tagged if each not in passed + failed])


def _proves_all_that_it_says(scenario: Scenario) -> bool:
    """A pass under a device plugin of kubevet's own says nothing of the cluster's."""
    own_plugin = any(each.startswith(OWN_PLUGIN) for each in scenario.device_plugins)
    in_full = not (scenario.weaknesses or scenario.offers or own_plugin)
    return scenario.status == "passed" and in_full
