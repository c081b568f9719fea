"""metrics.prom, and pushing the same to a Pushgateway."""

from functools import partial
from http.client import HTTPException
from typing import TYPE_CHECKING, get_args
from urllib.parse import unquote, urlsplit

from kubevet.errors import KubevetError
from kubevet.report.families import State, families, group_of
from kubevet.report.record import Run
from kubevet.report.usage import machine_minutes

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

PUSH_SECONDS = 10


def metrics_prom(run: Run) -> str:
    # Imported here because every command loads this module, and few write a report.
    from prometheus_client import generate_latest

    return generate_latest(_registry(run)).decode()


def push(run: Run, gateway: str) -> None:
    """Replace all of the cluster's metrics in the Pushgateway, so that no old result stays."""
    from prometheus_client import exposition

    url = urlsplit(gateway)
    address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    user = None if url.username is None else unquote(url.username)
    password = unquote(url.password or "")
    try:
        exposition.push_to_gateway(
            address,
            "kubevet",
            _registry(run),
            grouping_key={"cluster": run.cluster},
            timeout=PUSH_SECONDS,
            handler=partial(exposition.basic_auth_handler, username=user, password=password),
        )
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise KubevetError(f"The metrics could not be pushed to {address}: {cause}.") from None


def _registry(run: Run) -> "CollectorRegistry":
    from prometheus_client import CollectorRegistry, Gauge

    registry, gauges = CollectorRegistry(), dict[str, Gauge]()

    def gauge(name: str, meaning: str, value: float, **labels: str) -> None:
        if name not in gauges:
            gauges[name] = Gauge(
                f"kubevet_{name}", meaning, ["cluster", *labels], registry=registry
            )
        gauges[name].labels(cluster=run.cluster, **labels).set(value)

    ended = run.started.timestamp() + run.seconds
    gauge("last_run_timestamp_seconds", "When the last run ended.", ended)
    gauge("run_duration_seconds", "How long the run took.", run.seconds)
    gauge("run_exit_status", "The run's exit status.", run.exit_status)
    for kind, accelerated in (("ordinary", False), ("accelerator", True)):
        minutes = machine_minutes(run, accelerated=accelerated)
        gauge("machines_launched", "How many nodes the run launched.", len(minutes), kind=kind)
        gauge(
            "machine_seconds",
            "How long the run used those nodes, in all.",
            60 * sum(minutes),
            kind=kind,
        )
    for family in families(run):
        for state in get_args(State):
            meaning = "1 for the state that the family is in."
            gauge("family_state", meaning, state == family.state, family=family.tag, state=state)
        for word, count in family.outcomes.items():
            meaning = "How many of the family's scenarios had that outcome."
            gauge("family_scenarios", meaning, count, family=family.tag, outcome=word)
    for each in run.scenarios:
        which = {"family": group_of(each), "file": each.file, "scenario": each.name}
        result = "accepted" if each.red and each.accepted else each.status
        kind = each.skip_kind or ""
        gauge(
            "scenario_result",
            "1 for the scenario's result.",
            1,
            **which,
            result=result,
            skip_kind=kind,
        )
        gauge("scenario_duration_seconds", "How long the scenario took.", each.seconds, **which)
        bounded = (timing for timing in each.timings if timing.objective)
        slowest = {t.objective: t for t in sorted(bounded, key=lambda t: t.seconds)}
        for objective, timing in slowest.items():
            for phase, seconds in timing.phases.items():
                meaning = "How long one phase of an objective's timing took."
                gauge("phase_seconds", meaning, seconds, **which, objective=objective, phase=phase)
    return registry
