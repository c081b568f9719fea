import pytest
from sample_runs import mixed_run, run_of, scenario

from kubevet.report.changes import compare
from kubevet.report.record import Machine, Target


def changed(before, now):
    groups = compare(now, before).groups
    return {heading: [(c.subject, c.detail) for c in found] for heading, found in groups.items()}


@pytest.mark.parametrize(
    ("before", "now", "headings"),
    [
        ("passed", "failed", ["Newly failing"]),
        ("skipped", "error", ["Newly failing"]),
        ("error", "failed", []),
        ("passed", "skipped", ["Newly skipped"]),
        ("failed", "skipped", ["Newly skipped"]),
        ("skipped", "skipped", []),
        ("failed", "passed", ["Passing now"]),
        ("passed", "interrupted", []),
        ("interrupted", "passed", []),
    ],
)
def test_a_change_of_result(before, now, headings):
    assert list(changed(run_of(scenario(status=before)), run_of(scenario(status=now)))) == headings


@pytest.mark.parametrize(
    ("before", "now", "slower"), [(60, 119, False), (60, 120, True), (1, 10, False), (1, 11, True)]
)
def test_much_slower_is_twice_as_long_and_ten_seconds_more(before, now, slower):
    found = changed(run_of(scenario(seconds=before)), run_of(scenario(seconds=now)))
    assert ("Much slower" in found) is slower


def test_a_scenario_is_known_by_file_and_name_wherever_its_line_is():
    before = run_of(scenario(status="failed", line=7), scenario("Dropped"))
    now = run_of(scenario(status="failed", line=70), scenario("Added", "failed"))
    assert changed(before, now) == {"Newly failing": [("Added", "not in the baseline")]}
    assert "left out 1 scenario" in compare(now, before).against


def test_an_upgrade_shows_versions_and_images():
    def on(version, image_id, plugin):
        machines = [Machine(image_id=image_id, kernel="6.1")]
        met = scenario(machines=machines, images=[f"host:5000/plugin:{plugin}", "pause:3"])
        return run_of(met, target=Target(name="staging", version=version))

    assert changed(on("v1.33", "ami-1", 1), on("v1.34", "ami-2", 2)) == {
        "What it ran on": [
            ("Kubernetes", "v1.33 -> v1.34"),
            ("Node image", "ami-1 -> ami-2"),
            ("Image plugin", "host:5000/plugin:1 -> host:5000/plugin:2"),
        ]
    }


def test_a_new_gpu_driver_shows_but_not_one_that_was_only_now_read():
    def on(driver):
        return run_of(scenario(machines=[Machine(kernel="6.1", driver=driver)]))

    assert changed(on("570.1"), on("580.2")) == {
        "What it ran on": [("GPU driver", "570.1 -> 580.2")]
    }
    assert changed(on(""), on("580.2")) == {}


def test_using_fewer_nodes_is_no_change_of_image():
    a, b, c = (scenario(name, machines=[Machine(image_id=name)]) for name in "ABC")
    assert changed(run_of(a, b, c), run_of(a, scenario("B"))) == {}


def test_nothing_changed_is_said_only_when_something_was_compared():
    assert "Nothing changed" in compare(mixed_run(), mixed_run()).against
    unstarted = compare(run_of(scenario()), run_of(error="Unreachable", target=Target()))
    assert "no scenario in common" in unstarted.against
    assert "Nothing changed" not in unstarted.against and not unstarted.groups
