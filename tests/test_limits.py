"""Input beyond a stated limit is refused by name, and input just within it is read."""

import json

import pytest
from sites import ROOT

from kubevet import limits
from kubevet.cluster.kubeconfig import kubeconfig_entry
from kubevet.cluster.manifests import read_yaml
from kubevet.errors import KubevetError
from kubevet.manifests.files import objects_in
from kubevet.report.files import read_run
from kubevet.scenario.fields import as_value
from kubevet.scenario.templates import Templates, render_text
from kubevet.settings import read_settings, validate

DEEP, LARGE = "deeper than the limit of 100 levels", r"larger than the limit of \d+ MiB"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


def nested(levels):
    return "[" * levels + "]" * levels


@pytest.fixture
def read(tmp_path, monkeypatch):
    path = tmp_path / "input.yaml.j2"
    (tmp_path / "run.json").symlink_to(path)
    monkeypatch.setenv("KUBECONFIG", str(path))
    readers = {
        "settings": lambda: read_settings({"settings": str(path)}),
        "kubeconfig": lambda: kubeconfig_entry("any"),
        "template": lambda: Templates([tmp_path]).render("input", {}),
        "manifest": lambda: objects_in(tmp_path, path.name),
        "user data": lambda: render_text(path, {}),
        "record": lambda: read_run(tmp_path),
    }

    def read(reader, content):
        with path.open("w") as file:
            file.write(content) if isinstance(content, str) else file.truncate(content)
        return readers[reader]()

    return read


@pytest.mark.parametrize(
    ("reader", "content", "words"),
    [
        ("settings", limits.SETTINGS_BYTES + 1, LARGE),
        ("settings", f"a = {nested(100)}", DEEP),
        ("settings", f"a = {nested(100_000)}", DEEP),
        ("settings", "a." * 100_000 + "a = 1", DEEP),
        ("settings", "max_nodes = " + "1" * 5000, "digits"),
        ("settings", 'lifetime = "999999999d"', "limit of 100 years"),
        ("settings", f'gpu.selector = "{"a," * 10_000}a"', "at most 10,000 characters"),
        ("kubeconfig", limits.YAML_BYTES + 1, LARGE),
        ("kubeconfig", json.dumps({"a": json.loads(nested(100))}), DEEP),
        ("kubeconfig", nested(100_000), DEEP),
        ("kubeconfig", ALIASES, LARGE),
        ("kubeconfig", MERGES, LARGE),
        ("template", limits.TEMPLATE_BYTES + 1, LARGE),
        ("template", nested(100_000), DEEP),
        ("template", ALIASES, LARGE),
        ("template", CHAIN, DEEP),
        ("template", "a: &a [*a]", DEEP),
        ("template", "{{ " + nested(1000) + " }}", "nested too deeply"),
        ("template", "{% for i in range(10**12) %}{% endfor %}", "at most 100,000"),
        ("template", "{% for i in range(99) %}{{ 'x' * 10**6 }}{% endfor %}", LARGE),
        ("manifest", limits.YAML_BYTES + 1, LARGE),
        ("manifest", f'{{"a": {nested(100)}}}', DEEP),
        ("manifest", f'{{"a": {nested(100_000)}}}', DEEP),
        ("manifest", f"a: {nested(100_000)}", DEEP),
        ("manifest", "a: &a [*a]", DEEP),
        ("manifest", ALIASES, LARGE),
        ("manifest", MERGES, LARGE),
        ("manifest", f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 100}]\n---\n" * 20, LARGE),
        ("user data", limits.TEMPLATE_BYTES + 1, LARGE),
        ("record", limits.RECORD_BYTES + 1, LARGE),
        ("record", nested(101), DEEP),
        ("record", nested(100_000), DEEP),
    ],
    ids=lambda value: str(value)[:20],
)
def test_beyond_a_limit(read, reader, content, words):
    with pytest.raises(KubevetError, match=words) as refusal:
        read(reader, content)
    assert "input" in str(refusal.value) or "run.json" in str(refusal.value)


def test_the_deepest_that_is_allowed():
    assert read_yaml(nested(100)) == [as_value(nested(100))] == [json.loads(nested(100))]
    for read in (read_yaml, as_value):
        for levels in (101, 100_000):
            with pytest.raises(KubevetError, match=DEEP):
                read(nested(levels))


def test_ordinary_aliases_work():
    assert read_yaml("a: &a {x: 1}\nb: {<<: *a, z: 2}") == [{"a": {"x": 1}, "b": {"x": 1, "z": 2}}]


def test_the_page_states_each_limit():
    page = (ROOT / "docs/limits.md").read_text()
    numbers = {name: n for name, n in vars(limits).items() if name.isupper() and name != "MIB"}
    shown = [
        f"{n // limits.MIB} MiB" if "BYTES" in name else f"{n:,}" for name, n in numbers.items()
    ]
    assert [each for each in shown if f"| {each}" not in page] == []


@pytest.mark.parametrize("key", ["reports", "baseline"])
def test_a_folder_may_be_in_the_home_folder(read, monkeypatch, key):
    monkeypatch.setenv("HOME", "/home/ann")
    assert getattr(validate(read("settings", f'{key} = "~/x"')), key) == "/home/ann/x"
    assert getattr(validate(read_settings({key: "~/x"})), key) == "/home/ann/x"
    assert getattr(validate(read("settings", f'{key} = "x/~"')), key) == "x/~"
