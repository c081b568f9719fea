import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.errors import KubevetError
from kubevet.scenario.templates import Templates, render_text

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: n}\n"


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    for name, text in {
        "value": HEAD + "data: {{ value }}\nflow: [{{ value }}]",
        "nested": HEAD + "data: {{ {'a': [missing]} }}",
        "partial": HEAD + "data: gpu-{{ value }}: x: y",
        "syntax": HEAD + "data: {{ value",
        "headless": "data: {}",
        "empty": "",
    }.items():
        (folder / f"{name}.yaml.j2").write_text(text)
    return Templates([folder])


@given(st.recursive(st.text() | st.integers() | st.booleans() | st.none(), st.lists, max_leaves=4))
def test_a_value_never_becomes_structure(templates, value):
    (manifest,) = templates.render("value", {"value": value})
    assert (manifest["data"], manifest["flow"]) == (value, [value])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nested", "line 4.*'missing' is undefined"),
        ("partial", "whole value"),
        ("syntax", "line 4.*unexpected end"),
        ("headless", "lacks apiVersion"),
        ("empty", "lacks apiVersion"),
        ("valeu", "Did you mean 'value'"),
    ],
)
def test_a_broken_template_names_its_fault(templates, name, words):
    with pytest.raises(KubevetError, match=words):
        templates.render(name, {"value": 1})


def test_user_data_is_plain_text(tmp_path):
    (path := tmp_path / "user-data").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\njoin {{ pool }}\r\n")
    assert render_text(path, {"pool": "p"}) == "#!/bin/sh\njoin p\n"
    with pytest.raises(KubevetError, match="'pool' is undefined"):
        render_text(path, {"cluster_name": "c"})
