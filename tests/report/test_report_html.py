import os
import re
import shutil
import sys
from io import BytesIO
from pathlib import Path

import pytest
from pypdf import PdfReader
from sample_runs import (
    EVIDENCE,
    HOSTILE,
    NOT_GREEN,
    NOTE,
    baseline_for,
    concluded,
    mixed_run,
    nights,
    run_of,
    run_saying,
    save_evidence,
    scenario,
)
from sites import Command, kubevet, own_suite

from kubevet.report.files import read_run, write_reports
from kubevet.report.history import gather
from kubevet.report.html import anchor
from kubevet.report.matrix_files import write_matrix
from kubevet.report.record import Step, Target

playwright = pytest.importorskip("playwright.sync_api")
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; run .ci/report-tools")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that must request nothing but the report, and must log no error."""
    page, surprises = browser.new_page(), []
    page.on("request", lambda sent: sent.url.endswith(".html") or surprises.append(sent.url))
    page.on("console", lambda message: surprises.append(message.text))
    page.on("pageerror", lambda error: surprises.append(error))
    yield page
    page.close()
    assert surprises == []


def show(page, folder, run, baseline=None):
    write_reports(run, folder, baseline)
    page.goto((folder / "report.html").as_uri())


def visible(page):
    names = page.locator(".scenario:visible > summary > .name")
    return names.evaluate_all("names => names.map(name => name.firstChild.data.trim())")


def test_the_verdict_leads_and_a_failure_is_told_once(page, tmp_path):
    save_evidence(tmp_path, "Warning BackOff")
    show(page, tmp_path, mixed_run(), baseline_for(mixed_run()))
    assert page.inner_text("h1") == "2 of 4 scenarios did not pass"
    headings = ["What changed", "What broke", "What was not checked", "Features"]
    assert page.locator("h2").all_inner_texts()[:4] == headings
    failure = page.inner_text(".scenario.failed")
    for words in ["never offered", "pull access denied", "gpu-7xk2p offers 0", "Likely cause"]:
        assert failure.count(words) == 1, words
    assert page.locator(".chain li").count() == 3
    page.click(".evidence summary")
    assert page.inner_text(".evidence pre") == "Warning BackOff"


def test_a_message_in_another_shape_is_shown_whole(page, tmp_path):
    run = mixed_run()
    run.scenarios[0].status, run.scenarios[0].message = "error", "It broke.\nHere is why."
    show(page, tmp_path, run)
    assert page.inner_text(".error .failure").split() == run.scenarios[0].message.split()
    assert f"{EVIDENCE} could not be read" in page.inner_text(".evidence")


def test_filters_combine_and_a_link_undoes_them(page, tmp_path):
    show(page, tmp_path, mixed_run())
    assert len(visible(page)) == 6
    page.select_option("[name=tag]", "gpu")
    assert visible(page) == ["A workload gets its GPU", "A workload gets its Neuron core"]
    assert page.locator(".feature:visible").count() == 1
    page.check("[name=status][value=passed]")
    assert visible(page) == ["A workload gets its Neuron core"]
    page.fill("[name=words]", "WINDOWS")
    assert visible(page) == [] and "No scenario matches" in page.inner_text("#shown")
    page.select_option("[name=tag]", "")
    page.check("[name=status][value=skipped]")
    assert visible(page) == ["Windows evicts by disk", "Windows evicts by memory"]
    page.click(".strip .passed")
    page.wait_for_selector(".timeline")
    assert len(visible(page)) == 6
    page.go_back()
    page.wait_for_selector(".timeline", state="hidden")
    assert visible(page) == ["Windows evicts by disk", "Windows evicts by memory"]


@pytest.mark.parametrize(
    ("words", "count"),
    [("gpu provisioning", 2), ("cleanup", 1), ("is enough", 2), ("@neuron", 1), ("pull denied", 1)],
)
def test_search_covers_families_features_rules_tags_and_diagnoses(page, tmp_path, words, count):
    show(page, tmp_path, mixed_run())
    page.fill("[name=words]", words)
    assert page.inner_text("#shown") == f"{count} of 6 scenarios match."
    (tmp_path / "other.html").write_text("<!doctype html><link rel=icon href=data:,>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert len(visible(page)) == count and page.input_value("[name=words]") == words


def tab_to(page, selector):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            return
    raise AssertionError(f"The keyboard does not reach {selector}.")


def copied(page):
    page.keyboard.press("Enter")
    page.wait_for_selector("#copied:not(:empty)")
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.long
def test_by_keyboard_on_a_phone_a_link_and_a_command_that_reruns_one_failure(page, tmp_path):
    feature = "Feature: F\n" + "".join(f"  Scenario: It's {n}\n    Then no\n" for n in "AB")
    steps = "from behave import then\n@then('no')\ndef _(context): assert False\n"
    suite = own_suite(tmp_path / "suite", feature, steps_no=steps)
    done = kubevet("run", "-Dlab.platform=k3s", cwd=suite).ends(1)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto((done.reports / "report.html").as_uri())
    tab_to(page, ".scenario + .scenario [data-copy=command]")
    command = copied(page)
    tab_to(page, ".scenario + .scenario [data-copy=link]")
    assert copied(page) == f"{page.url}#{anchor(done.run.scenarios[1].key)}"
    found = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    Command("sh", "-c", command, cwd=suite, PATH=found).ends(1)
    assert [each.name for each in read_run(suite / "rerun").scenarios] == ["It's B"]


def test_the_address_follows_the_open_scenario(page, tmp_path):
    show(page, tmp_path, run := mixed_run())
    tab_to(page, ".scenario.passed > summary")
    page.keyboard.press("Enter")
    assert page.url.endswith(f"#{anchor(run.scenarios[1].key)}")
    page.keyboard.press("Enter")
    assert page.url.endswith("report.html")


def test_a_reservation_is_explained_leads_to_its_scenarios_and_has_a_filter(page, tmp_path):
    weak = scenario("Weak", weaknesses=["Weaker check: no launch."])
    others = [scenario(f"Left {n}", "skipped") for n in range(85)]
    show(page, tmp_path, concluded(run_of(scenario(), weak), unselected=others))
    assert "could not be judged here" in page.inner_text(".reservations")
    assert "1 passed, 1 passed on a weaker check, 85 not selected" in page.inner_text(".counts")
    page.click("text=85 scenarios not selected >> nth=0")
    page.wait_for_selector("#gap-not-selected li")
    assert page.locator("#gap-not-selected li:visible").count() == 85
    page.click("#skips a")
    page.wait_for_selector(".scenario.partial[open]")
    page.check("[name=status][value='passed on a weaker check']")
    assert visible(page) == ["Weak"]


def test_on_paper_nothing_is_cut_folded_or_filtered(page, tmp_path):
    lines = [f"line{n} {'wide ' * 60}end{n}" for n in range(80)]
    save_evidence(tmp_path, "\n".join(lines))
    run = mixed_run()
    run.features[0].scenarios.append(scenario("Absent", "skipped", skip_kind="not offered"))
    show(page, tmp_path, run)
    page.fill("[name=words]", "windows")
    pages = PdfReader(BytesIO(page.pdf())).pages
    text = "".join("".join(each.extract_text().split()) for each in pages)
    wanted = [*(each.name for each in run.scenarios), NOTE, *(f"end{n}" for n in range(80))]
    assert [each for each in wanted if "".join(each.split()) not in text] == []
    assert text.count("aworkloadasks") == len(run.scenarios)


def test_a_timeline_is_drawn_to_scale(page, tmp_path):
    show(page, tmp_path, mixed_run())
    page.evaluate(OPEN_ALL)
    shares = page.locator(".track i").evaluate_all(
        "bars => bars.map(bar => [bar.offsetLeft, bar.offsetWidth]"
        ".map(pixels => Math.round(100 * pixels / bar.parentNode.offsetWidth)))"
    )
    assert shares == [[0, 10], [10, 40], [50, 25], [75, 25]]


def test_nothing_overflows_a_phone(page, tmp_path):
    word = "w" * 600
    save_evidence(tmp_path, word)
    wide = run_saying(word)
    table = [[word] * 3] * 2
    wide.scenarios[0].steps = [Step(keyword="Given", type="given", text=word, line=1, table=table)]
    wide.features[0].scenarios += [scenario(f"{word}{n}", tags=[word]) for n in range(65)]
    page.set_viewport_size({"width": 320, "height": 640})
    for run in (mixed_run(), wide):
        show(page, tmp_path, run, baseline_for(run))
        page.evaluate(OPEN_ALL)
        # Cards clip their content, so check each card as well as the page.
        assert not page.locator("html, .card, .evidence pre").evaluate_all(
            "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(b => b.className)"
        )


def test_hostile_text_stays_text(page, tmp_path):
    elements = []
    for text in ("plain", HOSTILE):
        save_evidence(tmp_path, text)
        show(page, tmp_path, run_saying(text), baseline_for(run_saying(text)))
        # A message of several lines takes one more `pre` than a message of one.
        elements.append(page.locator(":not(pre)").evaluate_all("all => all.map(e => e.tagName)"))
    assert elements[0] == elements[1]
    for place in ["title", ".scope", "#changes", ".chain", ".evidence", "#skips", "#versions"]:
        assert "<img src=x onerror=" in page.text_content(place), place


def test_what_is_not_offered_is_folded_away_and_our_own_tools_come_last(page, tmp_path):
    advisor = scenario("Advice", file="features/advisor/a.feature", judges="kubevet")
    absent = scenario("Neuron", "skipped", tags=["gpu"], skip_kind="not offered", message="None")
    show(page, tmp_path, run_of(advisor, absent, scenario("GPU", tags=["gpu"])))
    assert visible(page) == ["GPU", "Advice"]
    page.fill("[name=words]", "neuron")
    assert visible(page) == ["Neuron"]


def show_matrix(page, folder):
    write_matrix(*gather([folder / "runs"]), folder / "out", "")
    page.goto((folder / "out/index.html").as_uri())


def follow(page, link):
    """A click returns before the next page has loaded."""
    with page.expect_navigation():
        page.click(link)


def test_the_matrix_opens_into_scenarios_and_leads_to_their_reports(page, tmp_path):
    nights(tmp_path / "runs/a", "passed", "passed", "failed")
    write_reports(run_of(scenario(), target=Target(name="arn:a/b c#d")), tmp_path / "runs/b")
    show_matrix(page, tmp_path)
    assert page.locator(".cluster b:visible").all_inner_texts() == ["staging", "arn:a/b c#d"]
    page.click(".cluster .cell")
    widths = page.locator(".past i").evaluate_all("all => all.map(each => each.offsetWidth)")
    assert widths == [2 * widths[1], widths[1]]
    assert page.locator(".plot circle").evaluate_all(
        "all => all.map(dot => ['cx', 'cy'].map(name => parseInt(dot.getAttribute(name))))"
    ) == [[0, 66], [50, 33], [100, 0]]
    follow(page, ".lines a")
    assert page.is_visible(".scenario.failed:target")
    follow(page, "text=All clusters")
    follow(page, "summary a >> nth=-1")
    assert page.title().startswith("Passed: arn:a/b c#d")


def test_the_matrix_says_what_broke_and_since_when_and_opens_past_runs(page, tmp_path):
    def with_rule(run, _):
        run.scenarios[0].rule = "Asking is enough"

    nights(tmp_path / "runs/a", "passed", "failed", "failed", change=with_rule)
    show_matrix(page, tmp_path)
    assert page.inner_text("h1") == "Do not sign off: 1 of 1 cluster failed"
    assert '"Asking is enough" does not hold, since 05 Mar 2026' in page.inner_text(".verdict")
    tab_to(page, ".strip a.passed")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "kept copy" in page.inner_text("#place") and "days old" in page.inner_text("#age")
    follow(page, "text=Open the latest run")
    assert page.title().startswith("Failed") and page.inner_text("#place") == "All clusters"


def test_the_matrix_fits_a_phone_and_keeps_text_as_text(page, tmp_path):
    page.set_viewport_size({"width": 320, "height": 640})
    nights(tmp_path / "runs/a", *["passed", "failed"] * 2)
    for number, text in enumerate([HOSTILE, "w" * 600]):
        write_reports(run_saying(text), tmp_path / f"runs/{number}", baseline_for(run_saying(text)))
    show_matrix(page, tmp_path)
    page.evaluate(OPEN_ALL)
    assert "<img src=x onerror=" in page.inner_text(".matrix")
    assert page.locator("img, script").count() == 0
    assert not page.locator("html, .card").evaluate_all(
        "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(b => b.className)"
    )


def test_the_page_follows_dark_mode(page, tmp_path):
    show(page, tmp_path, mixed_run())
    brightness = "name => Number(getComputedStyle(document.body)[name].match(/\\d+/)[0])"
    assert page.evaluate(brightness, "color") < 64 < page.evaluate(brightness, "backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness, "backgroundColor") < 64 < page.evaluate(brightness, "color")


def test_only_a_green_run_looks_green(page, tmp_path):
    show(page, tmp_path, run_of(scenario()))
    assert page.is_visible(".verdict.passed")
    for name, (run, why) in NOT_GREEN.items():
        show(page, tmp_path, run)
        assert not page.is_visible(".verdict.passed"), name
        assert re.search(why, page.inner_text("main")), name
