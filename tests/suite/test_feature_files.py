"""Feature files as editors on Windows save them. A dry run needs no cluster."""

import pytest
from sites import Command, own_suite

FEATURE = """# language: en
@web
Feature: Café
  Scenario: It starts
    Given a neighbour is running
"""


@pytest.fixture
def feature(tmp_path):
    return own_suite(tmp_path, "") / "features/web.feature"


def test_a_byte_order_mark_is_not_part_of_the_feature(tmp_path, feature, runner):
    feature.write_text(FEATURE, "utf-8-sig", newline="\r\n")
    done = Command(*runner, "--dry-run", "--format=plain", "--tags=@web", cwd=tmp_path).ends(0)
    assert "Feature: Café" in done.output


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_feature_in_another_encoding_is_named(tmp_path, feature, runner, encoding):
    feature.write_text(FEATURE, encoding)
    done = Command(*runner, cwd=tmp_path).ends(2)
    assert f"The feature file {feature} is not UTF-8. Save it as UTF-8." in done.output


def test_a_dry_run_names_it_too(tmp_path, feature, runner):
    feature.write_text(FEATURE, "utf-16")
    done = Command(*runner, "--dry-run", cwd=tmp_path).wait()
    assert done.status != 0
    assert f"The feature file {feature} is not UTF-8. Save it as UTF-8." in done.output
