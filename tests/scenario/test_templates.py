import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubevet.errors import KubevetError
from kubevet.scenario.templates import Templates, render_text

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
INT64 = st.integers(-(2**63), 2**63 - 1)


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


@given(st.recursive(st.text() | INT64 | st.booleans() | st.none(), st.lists, max_leaves=4))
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


def rendered(folder, text):
    (folder / "it.yaml.j2").write_bytes(text if isinstance(text, bytes) else text.encode())
    templates = Templates([folder])
    templates.compile_all()
    templates.refuse_unused("it", [])
    return templates.render("it", {})


def workload(metadata="", spec="", pod=""):
    template = f"template: {{spec: {{containers: [{{name: c}}], {pod}}}}}"
    return (
        f"apiVersion: v1\nkind: W\nmetadata: {{name: a, {metadata}}}\nspec: {{{template}, {spec}}}"
    )


def test_an_unquoted_date_is_text(tmp_path):
    (manifest,) = rendered(tmp_path, HEAD + "data: {day: 2024-01-01, 2024-13-01: =}")
    assert manifest["data"] == {"day": "2024-01-01", "2024-13-01": "="}


def test_a_field_left_empty_is_absent(tmp_path):
    empty = workload("ownerReferences: , namespace: , labels: ", "volumeClaimTemplates: ")
    assert rendered(tmp_path, empty) == rendered(tmp_path, workload())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (workload("labels: [a=b]"), r'a mapping for metadata.labels, not \["a=b"\]'),
        (workload("annotations: a"), "a mapping for metadata.annotations"),
        (workload("ownerReferences: {a: b}"), "a list for metadata.ownerReferences"),
        (workload("namespace: [a]"), "text for metadata.namespace"),
        (workload(spec="volumeClaimTemplates: [a]"), "a mapping for each"),
        (workload(spec="volumeClaimTemplates: [{metadata: a}]"), "a mapping for metadata"),
        (workload(spec="replicas: 1000000"), "replicas must be from 0 to 50,000, not 1,000,000"),
        (workload(pod="tolerations: 3"), "a list for spec.tolerations"),
        (workload().replace("kind: W", "kind: [W]"), "text for kind"),
        (HEAD + "data: !!binary a", "base64"),
        (HEAD + "data: !!bool maybe", "does not fit its tag !!bool"),
        (HEAD + "data: {{ [].pop() }}", "line 4.*empty list"),
        ('{% include "it.yaml.j2" %}', "includes or calls itself"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "includes or calls itself"),
        (b"caf\xe9", "utf-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_slip_is_named_with_its_template(tmp_path, text, words):
    with pytest.raises(KubevetError, match=f"Template 'it'.*{words}"):
        rendered(tmp_path, text)


def test_a_missing_script_is_named(templates):
    with pytest.raises(KubevetError, match="There is no script 'probe'"):
        templates.script("probe")
