from datetime import UTC, datetime, timedelta

from sample_runs import run_of, scenario

from kubevet.report.files import write_reports
from kubevet.report.record import Usage


def use(name, minutes, accelerated=False):
    began = datetime(2026, 3, 4, tzinfo=UTC)
    until = began + timedelta(minutes=minutes)
    return Usage(name=name, accelerated=accelerated, began=began, until=until)


def test_a_shared_node_counts_once_and_accelerators_apart(tmp_path):
    first = scenario("A", usage=[use("plain", 7), use("gpu", 2, accelerated=True)])
    second = scenario("B", usage=[use("plain", 3), use("other", 1.5), use("gpu", 4)])
    write_reports(run_of(first, second), tmp_path)
    words = "2 ordinary nodes for 8.5 machine-minutes; 1 accelerator node for 4.0 machine-"
    for name in ("report.html", "summary.md"):
        assert words in (tmp_path / name).read_text().replace("\\", "")
    assert 'kind="accelerator"} 240.0' in (tmp_path / "metrics.prom").read_text()
