"""The stand-in kubelet may not drift from the real one: both must show each of kubelet_cases.py."""

import json
from dataclasses import dataclass

import pytest
from kubelet_cases import CASES, KILLED, OTHER_CLASS, REMOVED_UNSEEN, STEPS, shape_of
from sites import new_site, own_suite, real_site

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.objects import events_about
from real_cluster import faults, setup

# A real kubelet backs off for 10, 20 and 40 s, and a deleted node's pods stay for a minute.
SETTINGS = {
    "stand-in": ("-Dtimeouts.max=20s", "-Dhold.quiet=12s"),
    "real": ("-Dtimeouts.max=150s", "-Dtimeouts.start=60s", "-Dhold.quiet=25s"),
}
REAL = pytest.param("real", marks=[pytest.mark.real, pytest.mark.heavy])
FAULTS = list(dict.fromkeys(case.fault for case in CASES))


@dataclass
class Seen:
    result: object
    shapes: dict
    """By each shape that a pod had, the reasons of the kubelet's warnings about that pod."""


def run_cases(site, cases, folder, settings):
    scenarios = (
        f"{case.tags}\nScenario: {case.name}\nGiven the sandbox is noted\n"
        + case.steps.format(case.slug)
        for case in cases
    )
    own_suite(folder, "\n".join(["Feature: Kubelets", *scenarios]), steps_cases=STEPS)
    (folder / "manifests").mkdir()
    for case in cases:
        (folder / f"manifests/{case.slug}.json").write_text(json.dumps(case.manifest))
    site.client.create(OTHER_CLASS)
    pods, events = (Informer(site.client, kind) for kind in (kinds.POD, kinds.EVENT))
    try:
        run = site.run("--jobs=12", "-Dworkloads.allow=egress", *settings, cwd=folder).wait(900).run
        versions, warnings = pods.history(), [each for each in events.ever() if each.warning]
    finally:
        pods.stop()
        events.stop()

    def shapes_in(notes):
        sandbox = next(each for each in notes if each.startswith("kubevet-"))
        own = (
            p for p, _ in versions if sandbox in (p.namespace, p.labels.get("kubevet.dev/sandbox"))
        )
        return {
            shape_of(pod): {e.reason for e in events_about(warnings, pod) if e.source == "kubelet"}
            for pod in own
        }

    return {each.name: Seen(each, shapes_in(each.notes)) for each in run.scenarios}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault or "healthy")
@pytest.mark.parametrize("kubelet", ["stand-in", REAL])
@pytest.mark.long
def test_the_kubelet_shows_each_case(kubelet, fault, tmp_path):
    with_nvidia = bool(setup.nvidia_programs())
    if kubelet == "real" and (why := faults.why_not(fault, with_nvidia=with_nvidia)):
        pytest.skip(why)
    cases, differences = [case for case in CASES if case.fault == fault], []
    with (real_site if kubelet == "real" else new_site)(faults=[fault] * bool(fault)) as site:
        seen = run_cases(site, cases, tmp_path, SETTINGS[kubelet])
    for case in cases:
        result, shapes = seen[case.name].result, seen[case.name].shapes
        broken = result.diagnosis and result.diagnosis.broken
        wanted = ("failed" if case.link else "passed", case.link, case.warnings, case.words)
        said = tuple(each for each in case.words if each in result.message)
        warnings = shapes.get(case.shape, shapes.get(case.shape.replace(KILLED, REMOVED_UNSEEN)))
        got = (result.status, broken.name if broken else "", warnings, said)
        if got != wanted:
            lines = [case.name, f"wanted {wanted}", f"got    {got}", *shapes, result.message]
            differences.append("\n  ".join(lines))
    assert not differences, "\n\n".join(differences)
