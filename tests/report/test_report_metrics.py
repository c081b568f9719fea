"""Against a real Pushgateway and Prometheus, on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families
from report_tools import installed
from sample_runs import HOSTILE, concluded, mixed_run, run_of, run_saying, scenario

from kubevet.errors import KubevetError
from kubevet.report.metrics import metrics_prom
from kubevet.report.pushgateway import push
from kubevet.report.record import Target, Timing, Usage
from kubevet.report.text import tidied

HERE = Path(__file__).parent
ARN = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"


def eventually(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@contextmanager
def serving(folder, program, *flags):
    """Run the program on a port that the kernel chooses, and yield the address that it logs."""
    log = folder / f"{program}.log"
    command = [installed(f"usr/bin/{program}"), "--web.listen-address=127.0.0.1:0", *flags]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            yield eventually(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()))[1]
        finally:
            process.kill()


def scraping(folder, gateway):
    """Serve a Prometheus that scrapes the gateway, and has the shipped alerts."""
    job = {"job_name": "push", "honor_labels": True, "static_configs": [{"targets": [gateway]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "200ms"},
        "rule_files": [str(HERE.parents[1] / "examples/prometheus-alerts.yml")],
        "scrape_configs": [job],
    }
    (folder / "config").write_text(json.dumps(config))
    flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
    return serving(folder, "prometheus", *flags)


def samples(text, name):
    found = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return [(each.labels, each.value) for each in found if each.name == f"kubevet_{name}"]


def test_results_phases_and_the_time_of_the_run():
    timings = [Timing(objective="gpu", title="", phases={"joining": s}) for s in (40, 9)]
    run = run_of(scenario(tags=["gpu"], timings=timings))
    text = metrics_prom(run)
    states = {(of["family"], of["state"]) for of, value in samples(text, "family_state") if value}
    assert states == {("gpu", "holds")}
    assert [of["verdict"] for of, value in samples(text, "standing") if value] == ["Passed"]
    assert [of["result"] for of, _ in samples(text, "scenario_result")] == ["passed"]
    assert [(of["phase"], s) for of, s in samples(text, "phase_seconds")] == [("joining", 40)]
    ((_, ended),) = samples(text, "last_run_timestamp_seconds")
    assert ended == pytest.approx(run.started.timestamp() + 1234.5, abs=0.01)


def test_promtool_takes_any_text_and_passes_the_alerts():
    promtool, run = installed("usr/bin/promtool"), tidied(run_saying(HOSTILE))
    text = metrics_prom(run)
    assert samples(text, "run_exit_status") == [({"cluster": run.target.name}, 1)]
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    subprocess.run([promtool, "test", "rules", HERE / "alerts.yml"], check=True)


def all_passing(run):
    later = run_of(*(scenario(each.name, file=each.file) for each in run.scenarios))
    later.target, later.started = run.target, run.started + timedelta(days=2)
    return later


def test_neither_a_smaller_run_nor_a_namesake_takes_a_failure_from_the_gateway(tmp_path):
    def failures():
        with urlopen(f"http://{gateway}/metrics") as answer:
            results = samples(answer.read().decode(), "scenario_result")
        return [(of["cluster_uid"], of["result"]) for of, _ in results if of["scenario"] == "Red"]

    one, other = (Target(name="in-cluster", uid=uid) for uid in ("1", "2"))
    red = run_of(scenario("Red", "failed"), target=one)
    smoke = run_of(scenario(), target=one, started=red.started + timedelta(days=1))
    entry = {"scenario": "Red", "reason": "unseen", "until": "2999-01-01"}
    left_out = [scenario("Red", "skipped")]
    accepting = concluded(
        run_of(scenario(), target=one), smoke, unselected=left_out, accept=[entry]
    )
    theirs = all_passing(red)
    theirs.scenarios[0].suite = "theirs"
    namesake = all_passing(red).model_copy(update={"target": other})
    with serving(tmp_path, "prometheus-pushgateway", "--persistence.file=") as gateway:
        for run in (
            red,
            smoke,
            accepting,
            theirs,
            namesake,
            run_of(target=Target(name="in-cluster"), error="No."),
        ):
            push(run, f"http://{gateway}")
        assert sorted(failures()) == [("1", "failed"), ("1", "passed"), ("2", "passed")]
        red.started += timedelta(days=1)
        push(all_passing(red), f"http://{gateway}")
        assert sorted(failures()) == [("1", "passed"), ("2", "passed")]


def test_what_is_pushed_fires_the_shipped_alerts_until_a_later_run_replaces_it(tmp_path):
    def firing():
        query = urlencode({"query": 'count by (alertname, cluster) (ALERTS{alertstate="firing"})'})
        with suppress(HTTPError), urlopen(f"http://{prometheus}/api/v1/query?{query}") as answer:
            series = json.load(answer)["data"]["result"]
            return {(each["metric"]["alertname"], each["metric"]["cluster"]) for each in series}

    with serving(tmp_path, "prometheus-pushgateway", "--persistence.file=") as gateway:
        push(mixed_run(target=Target(name=ARN)), f"http://{gateway}")
        push(run_of(scenario()), f"http://{gateway}")
        with scraping(tmp_path, gateway) as prometheus:
            overdue = {("KubevetRunMissing", name) for name in (ARN, "staging")}  # dated March 2026
            broken = {("KubevetPromiseBroken", ARN)}
            eventually(lambda: firing() == overdue | broken)
            push(all_passing(mixed_run(target=Target(name=ARN))), f"http://{gateway}")
            eventually(lambda: firing() == overdue)


@pytest.mark.long
def test_each_query_of_the_dashboard_has_an_answer_for_the_chosen_cluster(tmp_path):
    def answer(query):
        asked = urlencode({"query": query.replace("$cluster", "prod")})
        with suppress(HTTPError), urlopen(f"http://{prometheus}/api/v1/query?{asked}") as found:
            return [(e["metric"], float(e["value"][1])) for e in json.load(found)["data"]["result"]]

    began = datetime(2026, 3, 1, tzinfo=UTC)
    used = Usage(name="gpu-1", accelerated=True, began=began, until=began + timedelta(minutes=3))
    timing = Timing(objective="gpu", title="", phases={"joining": 40, "starting": 9})
    green = scenario(tags=["gpu"], timings=[timing], usage=[used])
    dashboard = json.loads((HERE.parents[1] / "deploy/chart/files/dashboard.json").read_text())
    with serving(tmp_path, "prometheus-pushgateway", "--persistence.file=") as gateway:
        for name in ("prod", "other"):
            run = run_of(green, scenario("Red", "failed"), target=Target(name=name, uid=name))
            push(run, f"http://{gateway}")
        with scraping(tmp_path, gateway) as prometheus:
            eventually(lambda: answer("kubevet_standing"))
            shown = {
                p["title"]: answer(*(t["expr"] for t in p["targets"])) for p in dashboard["panels"]
            }
    assert [title for title, series in shown.items() if not series] == []
    assert {labels["cluster"] for series in shown.values() for labels, _ in series} == {"prod"}
    assert [labels["verdict"] for labels, _ in shown["Verdict"]] == ["Failed"]
    assert [labels["scenario"] for labels, _ in shown["Broken promises"]] == ["Red"]
    assert [seconds for _, seconds in shown["Time objectives"]] == [49]
    minutes = {labels["kind"]: value for labels, value in shown["Machine-minutes of a run"]}
    assert minutes == {"ordinary": 0, "accelerator": 3}


def test_the_setting_pushes_even_a_run_that_cannot_start_and_stores_no_password(tmp_path):
    with serving(tmp_path, "prometheus-pushgateway", "--persistence.file=") as gateway:
        words = ["run", "--context=gone", f"-Dpushgateway=http://me:hunter2@{gateway}"]
        environment = os.environ | {"KUBECONFIG": os.devnull}
        subprocess.run([sys.executable, "-m", "kubevet", *words], cwd=tmp_path, env=environment)
        with urlopen(f"http://{gateway}/metrics") as answer:
            ((labels, status),) = samples(answer.read().decode(), "run_exit_status")
    assert (labels["cluster"], status) == ("gone", 2)
    stored = [path.read_text() for path in (tmp_path / "reports").iterdir()]
    assert any(gateway in text for text in stored) and "hunter2" not in "".join(stored)


def test_a_gateway_that_is_away_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        said = f"pushed to http://{address}, since they could hide earlier failures, .*refused"
        with pytest.raises(KubevetError, match=said):
            push(mixed_run(), f"http://me:hunter2@{address}")


def test_only_a_whole_run_is_pushed_to_a_gateway_that_cannot_be_read():
    pushes = []

    class WriteOnly(BaseHTTPRequestHandler):
        def do_PUT(self):
            pushes.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_DELETE()

        def do_DELETE(self):
            self.send_response(202)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), WriteOnly) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        smoke = concluded(run_of(scenario()), unselected=[scenario("Other", "skipped")])
        with pytest.raises(KubevetError, match="could hide earlier failures"):
            push(smoke, address)
        assert not pushes
        push(concluded(run_of(scenario())), address)
        server.shutdown()
    assert len(pushes) == 1
