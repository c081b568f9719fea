"""How soon a wait notices a change, and how many requests it makes.

Usage: python -m benchmarks.waits [PATH OF CHAINSAW]

Every tool runs one case: make a ConfigMap, wait until someone changes it, make a second one, and
clean up. The API server's audit log gives the requests, and the time from the change to that
second ConfigMap.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.meter import measure, start_api, within
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.objects import Json
from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import CONTEXT, ControlPlane

ROUNDS = 8
WAIT_SECONDS = 10
TOOL = "tool"
FEATURE = """Feature: Waiting
  Scenario: A change is noticed
    Given the template "subject" is applied
    Then the ConfigMap "subject" comes to have "data.state" equal to "changed"
    And the template "marker" is applied
"""


def config_map(name: str, state: str = "new") -> Json:
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    return head | {"metadata": {"name": name}, "data": {"state": state}}


def kubevet(plane: ControlPlane) -> Callable[[], object]:
    measure("init", suite := plane.folder / "suite")
    (suite / "features/web.feature").write_text(FEATURE)
    for name in ("subject", "marker"):
        (suite / f"templates/{name}.yaml.j2").write_text(json.dumps(config_map(name), indent=1))
    return partial(measure, "run", f"-Dcontext={CONTEXT}", plane=plane, cwd=suite)


def polling(client: Client) -> None:
    path = kinds.CONFIG_MAP.path("default")
    subject = kinds.CONFIG_MAP(client.request("POST", path, config_map("subject")))
    while client.request("GET", subject.path)["data"]["state"] != "changed":
        time.sleep(1)
    client.delete(kinds.CONFIG_MAP(client.request("POST", path, config_map("marker"))))
    client.delete(subject)


def chainsaw(plane: ControlPlane, program: Path) -> Callable[[], object]:
    operations = [
        {"create": {"resource": config_map("subject")}},
        {"assert": {"resource": config_map("subject", "changed")}},
        {"create": {"resource": config_map("marker")}},
    ]
    test = {"apiVersion": "chainsaw.kyverno.io/v1alpha1", "kind": "Test"}
    (plane.folder / "case").mkdir()
    body = {"metadata": {"name": "waiting"}, "spec": {"steps": [{"try": operations}]}}
    plane.write("case/chainsaw-test.yaml", test | body)
    environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig)}
    command = [program, "test", plane.folder / "case"]
    return partial(subprocess.check_output, command, env=environment)


def judge(plane: ControlPlane, admin: Client, tool: Callable[[], object]) -> tuple[float, float]:
    """The mean milliseconds to notice, and the mean number of requests."""
    seeded, delays, counts = random.Random(1), [], []

    def subject() -> Any:
        return admin.first(kinds.CONFIG_MAP, fields="metadata.name=subject")

    with (plane.folder / "audit.log").open() as log, ThreadPoolExecutor() as pool:
        log.read()
        for _ in range(ROUNDS):
            running = pool.submit(tool)
            plane.wait(subject, "case")
            time.sleep(WAIT_SECONDS - 0.5 + seeded.random())  # at any moment between two polls
            admin.patch(subject(), {"data": {"state": "changed"}})
            running.result()
            requests = [json.loads(line) for line in log.readlines()]
            own = [each for each in requests if each["user"]["username"] == TOOL]
            changed = arrival(requests, "patch")
            delays.append((arrival(own, "create") - changed) * 1000)
            counts.append(len(own))
    return mean(delays), mean(counts)


def arrival(requests: list[Json], verb: str) -> float:
    """Of the last such request for a ConfigMap."""
    found = [r for r in requests if r["verb"] == verb and "/configmaps" in r["requestURI"]]
    return datetime.fromisoformat(found[-1]["requestReceivedTimestamp"]).timestamp()


def main(program: str | None = None) -> int:
    with ControlPlane(binaries("1.34")) as plane:
        token = f"{TOOL}-{plane.user['token']}"
        with (plane.folder / "tokens.csv").open("a") as tokens:
            tokens.write(f"{token},{TOOL},{TOOL},system:masters\n")
        rule = {
            "level": "Metadata",
            "users": [TOOL],
            "omitStages": ["ResponseStarted", "ResponseComplete"],
        }
        change = rule | {"users": ["admin"], "verbs": ["patch"]}
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule, change]}
        plane.write("audit.json", policy)
        admin = start_api(plane, "--audit-policy-file=audit.json", "--audit-log-path=audit.log")
        plane.start("kube-controller-manager")
        plane.wait(lambda: admin.find(kinds.SERVICE_ACCOUNT, "default", "default"), "controllers")
        # The controllers have read theirs, so from now on this is the tools' kubeconfig.
        plane.write("kubeconfig", plane.kubeconfig.read_text().replace(plane.user["token"], token))

        delay, requests = judge(plane, admin, kubevet(plane))
        poller = partial(polling, Client(Connection(plane.cluster, {"token": token})))
        polled, _ = judge(plane, admin, poller)
        met = within("noticing, to 1 s polling", delay, polled, "ms", at_most=0.1)
        if program:
            their_delay, theirs = judge(plane, admin, chainsaw(plane, Path(program).resolve()))
            met &= within("noticing, to chainsaw", delay, their_delay, "ms", at_most=1)
            met &= within("requests, to chainsaw", requests, theirs, "requests", at_most=0.1)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
