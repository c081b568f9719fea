from sample_runs import run_of, save_evidence, scenario

from kubevet.report.evidence import MOST_IN_ALL, MOST_PER_FILE, excerpts


def read(folder, names):
    return excerpts(run_of(scenario(status="failed", evidence=names)), folder)


def test_a_large_file_keeps_its_start_and_its_end(tmp_path):
    save_evidence(tmp_path, f"first{'é' * 500_000}last", "log")
    text = read(tmp_path, ["log"])["log"]
    assert text.startswith("first") and text.endswith("last") and "bytes left out" in text
    assert len(text) < MOST_PER_FILE


def test_many_files_share_the_room_and_small_ones_stay_whole(tmp_path):
    names = [f"log-{number}" for number in range(60)]
    for name in names:
        save_evidence(tmp_path, "x" * MOST_PER_FILE, name)
    save_evidence(tmp_path, "the one event", "small")
    found = read(tmp_path, [*names, "small"])
    assert sum(text.count("x") for text in found.values()) <= MOST_IN_ALL
    assert min(len(found[name]) for name in names) > 30_000
    assert found["small"] == "the one event"


def test_only_files_inside_the_reports_folder_are_read(tmp_path):
    folder = tmp_path / "reports"
    save_evidence(folder, "kept", "evidence/events")
    save_evidence(tmp_path, "private", "outside")
    (folder / "link").symlink_to(tmp_path / "outside")
    names = ["evidence/events", "missing", "evidence", "../outside", str(tmp_path / "outside")]
    assert read(folder, [*names, "link"]) == {"evidence/events": "kept"}
