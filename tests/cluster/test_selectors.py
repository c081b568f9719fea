import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import config_map, new_namespace
from sites import SHARES_A_PLANE

from kubevet.cluster.kinds import CONFIG_MAP
from kubevet.cluster.selectors import REQUIRED, satisfies, selects, untolerated, wants_node
from kubevet.settings import validate
from kubevet.settings.values import parse_selector

pytestmark = SHARES_A_PLANE

KEYS, VALUES = ("a", "example.com/b"), ("x", "y-1", "")
EFFECTS = ("NoSchedule", "NoExecute")
FORMS = "{k}={v}|{k} == {v}|{k}!={v}|{k}|!{k}|! {k}|{k} in (x)|{k} notin ( x, y-1 )"

keys, values = st.sampled_from(KEYS), st.sampled_from(VALUES)
terms = st.builds(str.format, st.sampled_from(FORMS.split("|")), k=keys, v=values)
taints = st.fixed_dictionaries({"key": keys, "value": values, "effect": st.sampled_from(EFFECTS)})


def test_selectors_pick_what_the_server_picks(plane):
    client, space = plane.client, new_namespace(plane.client)
    maps = []
    for number, pair in enumerate(itertools.product([*VALUES, None], repeat=2)):
        labels = {key: value for key, value in zip(KEYS, pair, strict=True) if value is not None}
        maps.append(client.create(config_map(f"map-{number}", space, labels | {"ours": ""})))

    @settings(max_examples=60)
    @given(st.lists(terms, min_size=1, max_size=3).map(", ".join))
    def check(text):
        selector = {"matchExpressions": parse_selector(text)}
        picked = {each.name for each in client.each(CONFIG_MAP, space, labels=f"ours,{text}")}
        assert {each.name for each in maps if selects(selector, each.labels)} == picked

    check()


@pytest.mark.parametrize("text", ["a,", "=x", "a=x y", "a=-x", "A.com/b", "a in ()", "a:x", "é"])
def test_what_is_no_selector(text):
    with pytest.raises(ValueError, match="not a label selector"):
        parse_selector(text)


def test_an_empty_selector_selects_everything_and_a_missing_one_nothing():
    assert selects({}, {"a": "x"})
    assert not selects(None, {"a": "x"})
    assert not selects({"matchLabels": {"a": "x", "b": "y"}}, {"a": "x"})


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_numbers_compare_as_numbers(label, bound):
    def holds(operator, value=str(label)):
        return satisfies({"n": value}, {"key": "n", "operator": operator, "values": [str(bound)]})

    assert (holds("Gt"), holds("Lt")) == (label > bound, label < bound)
    assert not holds("Gt", "many")


def test_a_node_must_fit_the_selector_and_any_one_term():
    zone = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
    named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [zone, named]}}}
    spec = {"nodeSelector": {"os": "linux"}, "affinity": affinity}
    assert wants_node(spec, {"os": "linux", "zone": "a"})
    assert wants_node(spec, {"os": "linux"}, "n")
    assert not wants_node(spec, {"os": "linux", "zone": "b"}, "m")
    assert not wants_node(spec, {"zone": "a"}, "n")
    assert wants_node({}, {})


@given(taints, st.lists(taints), st.booleans(), st.booleans())
def test_a_toleration_covers_the_taints_that_agree_with_all_it_says(taint, others, value, effect):
    text = taint["key"] + f"={taint['value']}" * value + f":{taint['effect']}" * effect
    spec = {"tolerations": validate({"workloads": {"tolerations": text}}).workloads.tolerations}
    said = ["key", *["value"] * value, *["effect"] * effect]
    differing = [other for other in others if any(other[part] != taint[part] for part in said)]
    assert untolerated(spec, [taint, *others]) == differing


@given(st.lists(taints))
def test_taints_that_keep_nobody_off(some):
    assert untolerated({}, some) == some
    assert untolerated({"tolerations": [{"operator": "Exists"}]}, some) == []
    assert untolerated({}, [taint | {"effect": "PreferNoSchedule"} for taint in some]) == []
