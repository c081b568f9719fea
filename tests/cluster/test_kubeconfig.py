import json
import os

import pytest
import yaml

from kubevet.cluster.client import connect
from kubevet.cluster.kubeconfig import kubeconfig_entry
from kubevet.errors import KubevetError

WHOLE = {
    "current-context": "production",
    "clusters": [{"name": "one", "cluster": {"server": "https://127.0.0.1:1"}}],
    "users": [{"name": "ann", "user": {"token": "s3cr3t"}}],
    "contexts": [{"name": "production", "context": {"cluster": "one", "user": "ann"}}],
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Lists these contents in KUBECONFIG, each in a folder of its own; None is a missing file."""

    def listed(*contents):
        monkeypatch.chdir(tmp_path)
        for number, content in enumerate(contents):
            (folder := tmp_path / str(number)).mkdir()
            if content is not None:
                data = content if isinstance(content, bytes) else yaml.dump(content).encode()
                (folder / "config").write_bytes(data)
        names = [f"{number}/config" for number in range(len(contents))]
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["", *names, ""]))

    return listed


def test_the_first_file_with_a_name_wins_and_anchors_its_paths(files, tmp_path):
    first = {"users": [{"name": "ann", "user": {"tokenFile": "token"}}]}
    last = {"clusters": [{"name": "one", "cluster": {"server": "https://127.0.0.1:2"}}]}
    files(None, b"", first, WHOLE, last)
    assert kubeconfig_entry("production") == (
        {"server": "https://127.0.0.1:1", "folder": str(tmp_path / "3")},
        {"tokenFile": "token", "folder": str(tmp_path / "2")},
    )


def test_the_home_folders_file_is_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(KubevetError, match=r"There is no kubeconfig at ~/\.kube/config"):
        kubeconfig_entry("production")
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(yaml.dump(WHOLE))
    assert kubeconfig_entry("production")[1]["token"] == "s3cr3t"


@pytest.mark.parametrize(
    "data",
    [
        yaml.dump(WHOLE).replace("\n", "\r\n").encode("utf-8-sig"),
        yaml.dump(WHOLE).encode("utf-16"),
        json.dumps(WHOLE, indent="\t").encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "JSON with tabs"],
)
def test_files_as_they_are_saved(files, data):
    files(data)
    assert kubeconfig_entry("production")[1]["token"] == "s3cr3t"


@pytest.mark.parametrize(
    ("content", "context", "words"),
    [
        (WHOLE, "", "name is empty"),
        (WHOLE, " ", "name is empty"),
        (WHOLE, "prodution", "no context 'prodution'.*Did you mean 'production'"),
        (WHOLE | {"contexts": [{"name": 1}, {"name": "a"}]}, "zzz", "Known: 1, a"),
        (WHOLE | {"clusters": None}, "production", "names no cluster with a server"),
        (WHOLE | {"users": []}, "production", "names the user 'ann'"),
        (WHOLE | {"users": {"ann": "s3cr3t"}}, "production", "malformed list of users"),
        (b"users:\n- token: s3cr3t: x\n", "production", r"not valid YAML \(line 2\)"),
        (b"when: !!int soon", "production", "not valid YAML"),
        (b"s3cr3t", "production", "not a kubeconfig"),
    ],
)
def test_a_context_that_cannot_be_used(files, content, context, words):
    files(content)
    with pytest.raises(KubevetError, match=words) as caught:
        connect(context)
    assert "s3cr3t" not in str(caught.value)


def test_a_folder_is_no_kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path))
    with pytest.raises(KubevetError, match=r"Cannot read the kubeconfig .*: Is a directory"):
        connect("production")
