"""A manifest's file means to kubevet what it means to kubectl."""

import json
import os
import random
import re
import subprocess

import pytest
from sites import ROOT

from kubevet.errors import KubevetError
from kubevet.manifests.files import objects_in

KUBECTL = ROOT / "build/report-tools/kubectl"
REFUSED = object()
NO_OBJECTS = "error: no objects passed to patch\n"

# Each NAME becomes the name of the sample's file, by which kubectl's output is sorted out.
HEAD = "apiVersion: v1\nkind: Sample\nmetadata: {name: NAME}\n"


def as_yaml(value):
    return f"{HEAD}value: {value}\n"


def as_json(value):
    return f'{{"apiVersion":"v1","kind":"Sample","metadata":{{"name":"NAME"}},"value":{value}}}'


def in_list(kind, *items):
    return f'{{"apiVersion": "v1", "kind": "{kind}", "items": [{", ".join(items)}]}}'


YAML_VALUES = {
    "[y, Y, yes, Yes, YES, on, On, ON, true, True, TRUE]": [True] * 11,
    "[n, N, no, No, NO, off, Off, OFF, false, False, FALSE]": [False] * 11,
    "[yEs, tRUE, t, 'yes', nULL, .Nan, inf]": ["yEs", "tRUE", "t", "yes", "nULL", ".Nan", "inf"],
    "[~, null, Null, NULL]": [None] * 4,
    "": None,
    "17:00": "17:00",
    "1:30:00.5": "1:30:00.5",
    "[0644, 0o644, 0O644, -0o644, 0x1F, 0X1f, 0b101]": [420, 420, 420, -420, 31, 31, 5],
    "[089, 0o8, 0x, 0b-1]": [89, "0o8", "0x", -1],
    "[1_000, 1__0_, _1, 0_x1, 1_0.5, .5_5, ._5]": [1000, 10, "_1", 1, 10.5, 0.55, "._5"],
    "[1e3, 1E+3, 1.0, 1., -.5, 1e-3, -0.0]": [1000, 1000, 1, 1, -0.5, 0.001, 0],
    "[1e999, 12e3456, 1.2.3, 500m, 1Ei]": ["1e999", "12e3456", "1.2.3", "500m", "1Ei"],
    "[9223372036854775807, 9223372036854775808, 1e21]": [2**63 - 1, 2.0**63, 1e21],
    "0x10000000000000000": "0x10000000000000000",
    "1" * 5000: "1" * 5000,
    "2024-01-02": "2024-01-02",
    "2024-01-02T03:04:05.60Z": "2024-01-02T03:04:05.60Z",
    "[=, <<, ٣]": ["=", "<<", "٣"],
    ".inf": REFUSED,
    ".nan": REFUSED,
    "[!!str 1, !!int '1', !!float 1, !!bool y, !!null '']": ["1", 1, 1, True, None],
    "[!Ref 1, ! 1, !!binary aGk=, !!set {a}, !Any [1]]": ["1", "1", "hi", {"a": None}, [1]],
    "!!timestamp 2024-01-02": "2024-01-02",
    "!!int soon": REFUSED,
    "!!binary '*'": REFUSED,
    "{on: a, n: b, 0x10: c, 1.10: d}": {"true": "a", "false": "b", "16": "c", "1.1": "d"},
    "{1e6: a, 3.14159265: b, .inf: c}": {"1e+06": "a", "3.1415927": "b", ".inf": "c"},
    "{1: a, true: b, 2024-01-02: c}": {"1": "a", "true": "b", "2024-01-02": "c"},
    "{~: a}": REFUSED,
    "{[a]: b}": REFUSED,
    "{a: 1, a: 2}": {"a": 2},
    "[&a 1, *a, &a 2, *a]": [1, 1, 2, 2],
    "[&a [&a 1], *a]": [[1], 1],
    "*a": REFUSED,
    "&a [*a]": REFUSED,
    "{<<: {a: 1, b: 1}, a: 2}": {"a": 2, "b": 1},
    "{a: 2, <<: {a: 1}}": {"a": 1},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{<<: {a: 1}, <<: {a: 2}}": {"a": 2},
    "{'<<': {a: 1}}": {"<<": {"a": 1}},
    "{<<: 1}": REFUSED,
    "[a:b, http://a/b, {a:b}]": ["a:b", "http://a/b", {"a:b": None}],
    "\t1\t# tabs": 1,
    "\n\ta: 1": REFUSED,
    r'"\U0001F600 \x41 \e"': "😀 A \x1b",
    r'"\ud83d\ude00"': REFUSED,
    "a\x1bb": REFUSED,
    "|\n  a\n  ---\n  b": "a\n---\nb\n",
}
JSON_VALUES = {
    r'"\ud83d\ude00"': "😀",
    r'"\ud83d"': "\ufffd",
    r'"a\/b"': "a/b",
    '"\x7f \x85 \x9f \u2028"': "\x7f \x85 \x9f \u2028",
    '\n\t{\n\t\t"a"\n\t\t:\t1\n\t}\n': {"a": 1},
    "[1e3, 2.0, 0.5, 18446744073709551616]": [1000, 2, 0.5, 2.0**64],
    "1e999": REFUSED,
    '{"a": 1, "a": 2}': {"a": 2},
    '{"<<": {"a": 1}}': {"<<": {"a": 1}},
    f'{{"{"k" * 2000}": 1}}': {"k" * 2000: 1},
    "[NaN, Infinity]": ["NaN", "Infinity"],
    "[1, 010,] # which is YAML\n": [1, 8],
}
ONE, TWO = as_yaml(1), as_yaml(2)
UNTYPED = '{"metadata": {"name": "NAME"}, "value": 1}'
FILES = {
    "separators": (f"---\n# a\n---\n{ONE}--- # b\n---\nnull\n---\n{TWO}---", [1, 2]),
    "a comment against the dashes": (f"{ONE}---# a\n{TWO}", [1, 2]),
    "content after the dashes": (f"--- {as_json(1)}", REFUSED),
    "four dashes": (f"{ONE}----\n{TWO}", REFUSED),
    "a directive": (f"%YAML 1.1\n---\n{ONE}", REFUSED),
    "a document's end": (f"{ONE}...\n---\n{TWO}...\n", [1, 2]),
    "no separator": (ONE + TWO, [2]),
    "an alias of another document": (f"{as_yaml('&a 1')}---\n{as_yaml('*a')}", REFUSED),
    "no last newline": (f"{HEAD}value: |\n  a", ["a\n"]),
    "CRLF": (f"{ONE}---\n{HEAD}value: |\n  a\n".replace("\n", "\r\n"), [1, "a\n"]),
    "only a comment": ("# a", []),
    "empty": ("", []),
    "JSON in a row": (f" \n{as_json(1)}{as_json(2)}\n\tnull {as_json(3)}\n", [1, 2, 3]),
    "JSON with separators": (f"{as_json(1)}\n---\n{as_json(2)}\n---\n{ONE}", [1, 2, 1]),
    "JSON and a comment": (f"{as_json(1)} # a\n", [1]),
    "two JSON objects and YAML": (f"{as_json(1)}{as_json(2)}\n---\n{ONE}", REFUSED),
    "JSON cut short": (as_json(1) + as_json(2)[:-1], REFUSED),
    "a JSON array": (f"[{as_json(1)}]", REFUSED),
    "a List": (in_list("List", as_json(1), as_json(2)), [1, 2]),
    "a typed list": (in_list("SampleList", UNTYPED, as_json(2)), [1, 2]),
    "a List of untyped items": (in_list("List", UNTYPED), REFUSED),
    "a List in a List": (in_list("List", in_list("List", as_json(1))), REFUSED),
    "a List with no items": ("apiVersion: v1\nkind: List\nitems:\n", []),
    "items with no kind around them": (f"items: [{as_json(1)}]", REFUSED),
    "UTF-8 with a mark": (f"\ufeff---\n{ONE}", [1]),
    "JSON with a mark": (f"\ufeff{as_json(1)}{as_json(2)}", [1, 2]),
}


def one(value):
    return value if value is REFUSED else [value]


SAMPLES = {
    **{f"YAML {text[:60]}": (as_yaml(text), one(value)) for text, value in YAML_VALUES.items()},
    **{f"JSON {text[:60]}": (as_json(text), one(value)) for text, value in JSON_VALUES.items()},
    **FILES,
}


def our_reading(folder, name):
    try:
        return objects_in(folder, f"{name}.yaml")
    except KubevetError:
        return REFUSED


def kubectl(folder, path):
    """Have kubectl print what it reads. The empty patch changes nothing, and needs no cluster."""
    if not KUBECTL.exists():
        pytest.skip("kubectl is not installed; run .ci/report-tools")
    return subprocess.run(
        [KUBECTL, "patch", "--local", "--type=json", "--patch=[]", f"--filename={path}", "-ojson"],
        cwd=folder,
        env={"KUBECONFIG": os.devnull, "HOME": str(folder)},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )


def kubectls_reading(folder):
    done = kubectl(folder, ".")
    found = {file.stem: [] for file in folder.glob("*.yaml")}
    for printed in re.findall(r"(?ms)^\{$.*?^\}$", done.stdout):
        each = json.loads(printed, parse_int=go_integer)
        found[each["metadata"]["name"]].append(each)
    found |= dict.fromkeys(re.findall(r"\b(sample-\d+)\.yaml", done.stderr), REFUSED)
    # An error about a List's item names no file, so the few files without output are tried alone.
    for name in found:
        if found[name] == [] and kubectl(folder, f"{name}.yaml").stderr not in ("", NO_OBJECTS):
            found[name] = REFUSED
    return found


def go_integer(digits):
    """Go writes a large float64 with neither a point nor an exponent."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)


def written(folder, texts, encoding="utf-8"):
    names = [f"sample-{number}" for number in range(len(texts))]
    for name, text in zip(names, texts, strict=True):
        (folder / f"{name}.yaml").write_bytes(text.replace("NAME", name).encode(encoding))
    return names


def exactly(objects):
    """As JSON, since 1, 1.0 and True are equal in Python."""
    return "refused" if objects is REFUSED else json.dumps(objects, sort_keys=True)


def differences(folder, texts, encoding="utf-8"):
    names = written(folder, texts, encoding)
    theirs = kubectls_reading(folder)
    readings = [(exactly(our_reading(folder, name)), exactly(theirs[name])) for name in names]
    return [(text, *pair) for text, pair in zip(texts, readings, strict=True) if len({*pair}) > 1]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_has_its_known_value(tmp_path, sample):
    text, values = SAMPLES[sample]
    (name,) = written(tmp_path, [text])
    head = {"apiVersion": "v1", "kind": "Sample", "metadata": {"name": name}}
    expected = values if values is REFUSED else [head | {"value": each} for each in values]
    assert exactly(our_reading(tmp_path, name)) == exactly(expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_kubectl_reads_the_samples_alike(tmp_path, encoding):
    texts = [text for text, _ in SAMPLES.values() if encoding == "utf-8" or "\ufeff" not in text]
    assert differences(tmp_path, texts, encoding) == []


def generated_scalars(seed, count):
    pieces = "0 0 00 1 7 8 9 12 59 2024 0x 0X 0o 0O 0b 0B _ _ . . e E e- e+ + - : f F p T "
    pieces += "y N on Off inf .inf .NaN null ~ 9223372036854775807 18446744073709551615"
    choose = random.Random(seed)
    return ["".join(choose.choices(pieces.split(), k=choose.randint(1, 5))) for _ in range(count)]


def test_kubectl_reads_generated_scalars_alike(tmp_path):
    scalars = generated_scalars(seed=1, count=1000)
    texts = [as_yaml(form.format(each)) for each in scalars for form in ("{}", "\n  {}: key")]
    assert differences(tmp_path, texts) == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"{ONE}---\n{TWO}a: b: c\n", "line 10: mapping values are not allowed"),
        (f"{ONE}---\n{as_yaml('*a')}", "line 9: no anchor"),
        (f"{ONE}--- a\n", "line 5: only a comment may follow"),
        (f"{ONE}a: \x1b[0m\n", "line 5: control characters"),
        (f"{as_json(1)}\n{as_json(2)}\n{{]", "line 3 column 2"),
        (as_yaml(".inf"), "put it in quotes"),
        (FILES["a List in a List"][0], "Move its items to the outer List"),
        (as_yaml("é"), "Save it as UTF-8"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, content, words):
    (tmp_path / "it.yaml").write_bytes(content.encode("latin-1"))
    with pytest.raises(KubevetError, match=f"The file it.yaml .*{words}"):
        objects_in(tmp_path, "it.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{ONE}---\n{TWO}".replace("\n", "\r"), "kubectl would drop all but the first document"),
        (f"{ONE}...\n{TWO}", "line 6: .*<document start>"),
    ],
    ids=["CR line endings", "no separator after a document's end"],
)
def test_a_file_is_refused_if_kubectl_would_silently_drop_an_object(tmp_path, text, words):
    (name,) = written(tmp_path, [text])
    with pytest.raises(KubevetError, match=words):
        objects_in(tmp_path, f"{name}.yaml")
    assert [each["value"] for each in kubectls_reading(tmp_path)[name]] == [1]


def test_an_alias_is_a_copy(tmp_path):
    (tmp_path / "it.yaml").write_text(as_yaml("[&a {b: 1}, *a]"))
    ((first, second),) = (each["value"] for each in objects_in(tmp_path, "it.yaml"))
    first["b"] = 2
    assert second == {"b": 1}
