"""Our own parsers give a value or a clear error, whatever they are given."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from hamcrest import assert_that
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kubevet.cluster import kinds
from kubevet.cluster.selectors import satisfies
from kubevet.errors import KubevetError
from kubevet.nodes import synthetic
from kubevet.scenario import Every, matcher
from kubevet.scenario.fields import RELATIONS, field_that
from kubevet.scenario.matchers import mismatch
from kubevet.settings import format_duration, read_settings, validate
from kubevet.settings.loading import KEYS
from kubevet.settings.values import parse_selector

quick = settings(max_examples=150)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=7).map("".join)


NUMBERS = ("0", "1", "999999999", "9" * 400, ".", "-", "e", "e9999", "٣", " ", "nan", "inf")
DURATIONS = made_of(*NUMBERS, "ms", "s", "m", "h", "d")
SELECTORS = made_of("a", "b.c/d", "=", "==", "!=", "!", " in ", " notin ", "(", ")", ",", " ")
VALUES = made_of(*NUMBERS, "Mi", "[", "]", '"', "{", "}", "true", "null", "NaN")
PATHS = made_of(
    *("spec", ".n", ".s", ".l", "[0]", "[::0]", "[*]", "[?@>`1`]", "<", "`1`", "'a'", "|", "@"),
    *("max(", "ceil(", "to_number(", "sort_by(", "merge(", "&", ",", ")", "`1e999`"),
)
OBJECT = kinds.JOB({"metadata": {"name": "j"}, "spec": {"n": 1, "s": "text", "l": [1, "a", {}]}})
WORDS = st.sampled_from(["a", "b", "c-1"])


@quick
@given(DURATIONS)
def test_a_steps_time(text):
    with suppress(KubevetError):
        seconds = validate().timeouts.seconds(text)
        assert 0 <= seconds < 101 * 365 * 86400
        assert format_duration(seconds)


@quick
@given(SELECTORS)
def test_a_selector_is_refused_or_can_be_evaluated(text):
    try:
        expressions = parse_selector(text)
    except ValueError as error:
        assert "is not a label selector" in str(error)
    else:
        assert {satisfies({"a": "a"}, each) for each in expressions} <= {True, False}
        assert expressions


@given(st.lists(st.tuples(WORDS, st.sampled_from(["In", "NotIn"]), st.lists(WORDS, min_size=1))))
def test_a_selector_reads_back_as_it_was_written(terms):
    text = " , ".join(["!z", *(f"{k} {how.lower()} ({', '.join(vs)})" for k, how, vs in terms)])
    assert [tuple(each.values()) for each in parse_selector(text)] == [
        ("z", "DoesNotExist"),
        *terms,
    ]


@quick
@given(st.sampled_from(KEYS), DURATIONS | SELECTORS | VALUES | made_of("~", "/", "\0"))
@example("reports", "~\0")
def test_a_setting_is_taken_or_named(key, text):
    try:
        validate(read_settings({key: text}))
    except KubevetError as error:
        assert key in str(error)


@quick
@given(PATHS | st.just("spec.n"), st.sampled_from(list(RELATIONS)), VALUES)
def test_a_steps_path_and_value(path, relation, value):
    with suppress(KubevetError):
        seen = field_that(path, relation, value).objection(OBJECT)
        assert seen is None or seen.startswith("Job j has")


@pytest.mark.parametrize(
    "path", ["spec.l[::0]", "spec.s < spec.n", "&spec", "ceil(`1e999`)", "(" * 5000], ids=len
)
def test_a_path_that_cannot_be_evaluated_is_named(path):
    with pytest.raises(KubevetError, match="cannot be evaluated on Job j"):
        field_that(path, "equal to", "1").objection(OBJECT)


@pytest.mark.parametrize("answer", [True, False])
def test_a_matcher_that_returns_a_bool_is_named(answer):
    wrong = matcher("a good one")(lambda _: answer)()
    for use in (lambda: mismatch(Every(wrong), [1]), lambda: assert_that(1, wrong)):
        with pytest.raises(KubevetError, match="'a good one' returned a bool"):
            use()


def test_a_function_is_no_matcher():
    with pytest.raises(KubevetError, match="not a matcher"):
        mismatch(lambda _: True, 1)


@pytest.mark.parametrize(("count", "prepared"), [(10**9, 0), (-1, 0), (1, 10**12)])
def test_a_count_of_machines_beyond_the_limit_makes_none(count, prepared):
    box = SimpleNamespace(name="box", settings=validate())
    with pytest.raises(KubevetError, match="machines must be from 0 to 10,000"):
        synthetic.Fleet(box).add(
            count, "synthetic-node", [(prepared, synthetic.unique_label("id"))]
        )
