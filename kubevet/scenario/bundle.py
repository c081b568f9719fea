"""Where the suite lies: beside the package in a checkout, inside it once installed."""

from pathlib import Path
from runpy import run_path

_PACKAGE = Path(__file__).resolve().parents[1]
_BUNDLED = _PACKAGE / "_bundled"
ROOT = _BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent


def load_steps() -> None:
    """Register kubevet's steps, for a suite that has a `steps` folder of its own."""
    for path in sorted((ROOT / "steps").glob("*.py")):
        run_path(str(path))
