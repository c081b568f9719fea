"""What behave would drop in silence is named."""

import json

from sites import BEHAVE, SHARES_A_PLANE, Command, kubevet, own_suite

pytestmark = SHARES_A_PLANE

STEP = 'the template "web" is applied'
CERTAIN = f"""Feature: F
  Scenaro: Lost
    Given {STEP}

  Rule: R
    Background:
      Givne {STEP}

    Scenario: First keyword
      Thne {STEP}
      Given {STEP}

    Scenario Outline: In an outline
      Wehn the Deployment "web" keeps "a" <relation> "b"
      Given {STEP}
      Examples:
        | relation |
        | equal to |

    Scenario Outline: No rows
      Given {STEP}
      Examples:
        | name |

    Scenario Outline: No examples
      Given {STEP}

    @require.karpenter @disruptve @Expensive @machine.2 @eahc.gpu-pool
    Scenario: Tags
      Given {STEP}

    @left-out @expensve
    Scenario: Not selected
      Given {STEP}
"""
POSSIBLE = f"""@gpu
Feature: F
  When we grow, the scenarios below still hold.

  @extensive @requires-karpenter @non-disruptive @require.login @each.region @team.2
  Scenario: S
    The service is ours. They said so.
    And/or it is theirs.
    Thne something of our own
    {STEP}
    Given a step that is undefined

  @each.gpu-pool
  Scenario Outline: Filled by the cluster
    Given {STEP}
    Examples:
      | pool |
"""


def assert_lines(lines, *expected):
    assert len(lines) == len(expected), lines
    for line, parts in zip(lines, expected, strict=True):
        assert all(part in line for part in parts), line


def test_a_certain_slip_stops_a_run_and_doctor_alike(tmp_path):
    words = ["-Dcontext=unread", "--tags=not @left-out"]
    error = Command(*BEHAVE, *words, cwd=own_suite(tmp_path, CERTAIN)).ends(2).run.error
    assert_lines(
        error.splitlines(),
        ("web.feature:1", "Scenaro: Lost", "Did you mean 'Scenario:'?"),
        ("web.feature:6", "Givne", "Did you mean 'Given'?"),
        ("web.feature:9", "Thne", "Did you mean 'Then'?"),
        ("Wehn", "Did you mean 'When'?"),
        ("'No rows' has no rows",),
        ("'No examples' has no rows",),
        ("@require.karpenter", "'@requires.karpenter'"),
        ("@disruptve", "'@disruptive'"),
        ("@Expensive", "'@expensive'"),
        ("@machine.2", "'@machines.2'"),
        ("@eahc.gpu-pool", "'@each.gpu-pool'"),
    )
    assert error in kubevet("doctor", *words, cwd=tmp_path).ends(2).output


def test_what_may_be_a_teams_own_is_a_warning_in_a_run_and_doctor_alike(plane, tmp_path):
    words = ["-Dcontext=kubevet-lab", "--tags=(@gpus or @gp*) and not @wip and not @extensiv"]
    options = {"cwd": own_suite(tmp_path, POSSIBLE), "KUBECONFIG": plane.kubeconfig}
    doctor, done = kubevet("doctor", "--json", *words, **options), kubevet("run", *words, **options)
    warnings = done.ends(1).run.warnings
    assert_lines(
        warnings,
        (STEP, "begin it with a keyword"),
        ("@requires-karpenter", "'@requires.karpenter'"),
        ("--tags names @gpus", "Did you mean '@gpu'?"),
        ("--tags names @extensiv,", "Did you mean '@extensive'?"),
    )
    assert all(f"Warning: {each}" in done.output for each in warnings)
    assert json.loads(doctor.wait().output)["warnings"] == warnings


def test_the_shipped_suite_has_no_slip():
    run = kubevet("run", "-Dcontext=unread").ends(2).run
    assert run.warnings == [] and "no context" in run.error
