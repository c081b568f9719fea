"""`kubevet init`"""

import json
import shutil
from argparse import ArgumentParser, Namespace
from importlib.metadata import distributions
from pathlib import Path

from kubevet import __version__
from kubevet.errors import KubevetError
from kubevet.lab import conda_forge

STARTER = Path(__file__).resolve().parents[1] / "starter"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write the suite")


def execute(arguments: Namespace) -> int:
    folder: Path = arguments.folder
    sources = (p for p in sorted(STARTER.rglob("*")) if p.is_file() and p.suffix != ".pyc")
    files = {folder / source.relative_to(STARTER): source for source in sources}
    if taken := [str(path) for path in files if path.exists()]:
        raise KubevetError(f"Nothing was written, since these exist: {', '.join(taken)}")
    requirements, ours = folder / "requirements.txt", _requirement()
    try:
        for path, source in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
        theirs = requirements.exists()
        if not theirs:
            requirements.write_text(f"{ours}\n", encoding="utf-8")
    except OSError as error:
        raise KubevetError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print("Wrote", *files, *([] if theirs else [requirements]), sep="\n  ")
    if theirs:
        print(f"For CI, add this to {requirements}: {ours}")
    if " @ file:" in ours:
        print(
            "kubevet was installed from this machine's disk. For CI, name a copy that it can "
            "reach in requirements.txt, as in: kubevet @ git+https://HOST/kubevet.git@COMMIT"
        )
    print(f"Try it on the lab: cd {folder} && kubevet run")
    return 0


def _requirement() -> str:
    """A requirement for the running kubevet, at the place that pip installed it from (PEP 610)."""
    name = "kubevet[lab]" if conda_forge.is_usable() else "kubevet"
    for distribution in distributions(name="kubevet"):
        text = distribution.read_text("direct_url.json")
        if not text:
            continue
        source = json.loads(text)
        if vcs := source.get("vcs_info"):
            return f"{name} @ {vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
        return f"{name} @ {source['url']}"
    return f"{name}=={__version__}"
