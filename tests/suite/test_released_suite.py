"""A team may have copied a release's features, or begun with its starter. Both must still run."""

import subprocess

import pytest
from sites import ROOT, kubevet

RELEASE = "be221a3"


def unpack(tree, folder):
    archive = subprocess.run(["git", "archive", f"{RELEASE}:{tree}"], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This needs the whole git history: {archive.stderr}"
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


@pytest.mark.heavy
@pytest.mark.long
def test_the_released_features_pass_in_the_released_starter(tmp_path):
    unpack("kubevet/starter", tmp_path)
    unpack("features", tmp_path / "features")
    assert len(kubevet("run", "--jobs=24", cwd=tmp_path).passes().run.scenarios) > 114
