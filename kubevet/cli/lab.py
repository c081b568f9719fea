"""`kubevet lab up`, `kubevet lab platforms` and `kubevet lab faults`"""

import hashlib
import os
import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from kubevet import interrupts
from kubevet.cli.options import add_settings_option, settings_from
from kubevet.errors import KubevetError
from kubevet.lab.components import COMPONENTS


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("faults", help="list the faults")
    actions.add_parser("platforms", help="list what a lab can start out as")
    up = actions.add_parser("up", help="run a lab until it is interrupted")
    add = up.add_argument
    add(
        "--kubeconfig",
        type=Path,
        required=True,
        metavar="FILE",
        help="appears once the lab is ready",
    )
    add("--platform", metavar="NAME", help="as -D lab.platform=NAME (default: mixed)")
    add("--fault", action="append", default=[], metavar="NAME", help="break the lab in that way")
    add("--without", action="append", default=[], metavar="COMPONENT", help=", ".join(COMPONENTS))
    add("--crds", type=Path, metavar="DIR", help="serve the definitions in this folder")
    add_settings_option(up)


def execute(arguments: Namespace) -> int:
    if arguments.action == "up":
        return up(arguments)
    from kubevet.lab import faults, platforms

    if arguments.action == "platforms":
        width = max(map(len, platforms.NAMES))
        for name in platforms.NAMES:
            print(f"{name:{width}}  {platforms.named(name).summary}")
        return 0
    width = max(map(len, faults.known()))
    for name, fault in faults.known().items():
        print(f"{name:{width}}  {fault.summary}" + (f" ({fault.seen_in})" if fault.seen_in else ""))
    return 0


def up(arguments: Namespace) -> int:
    import tomli_w

    from kubevet.lab.control_plane import CONTEXT
    from kubevet.lab.lab import new_lab

    kubeconfig: Path = arguments.kubeconfig
    settings_file = kubeconfig.with_name(f"{kubeconfig.name}.toml")
    for path in (kubeconfig, settings_file):
        _refuse_foreign_file(path)
    if arguments.platform is not None:
        arguments.defines.append(f"lab.platform={arguments.platform}")
    settings = settings_from(arguments)
    faults, without = (
        [word.strip() for text in given for word in text.split(",")]
        for given in (arguments.fault, arguments.without)
    )
    interrupts.on_stop(signal.default_int_handler)
    try:
        with new_lab(settings.lab, faults, without, arguments.crds) as lab, ExitStack() as files:
            kubeconfig.unlink(missing_ok=True)
            lab.boot(settled=True)
            for path, text in (
                (settings_file, tomli_w.dumps({"context": CONTEXT} | lab.settings)),
                (kubeconfig, lab.kubeconfig.read_text()),
            ):
                files.callback(_remove_unless_changed, path)
                _write_privately(path, _marked(text))
            print(
                f"The lab ({lab.client.version}) is up; Ctrl-C stops it. In another shell:\n"
                f"  export KUBECONFIG={kubeconfig.resolve()}\n"
                f"  kubevet run -D settings={settings_file.resolve()}",
                flush=True,
            )
            while True:
                time.sleep(0.5)
                lab.check()
    except KeyboardInterrupt:
        return 0
    except OSError as error:
        raise KubevetError(f"Cannot write {error.filename}: {error.strerror}.") from None


def _refuse_foreign_file(path: Path) -> None:
    """Refuse to overwrite a file that no lab wrote, since it may be a real kubeconfig."""
    if not path.parent.is_dir():
        raise KubevetError(f"Cannot write {path}: there is no folder {path.parent}.")
    try:
        is_ours = _is_as_written(path)
    except OSError as error:
        raise KubevetError(f"Cannot use {path}: {error.strerror}.") from None
    if not is_ours:
        raise KubevetError(
            f"{path} exists and was not written by a lab, or has changed since. Name another file."
        )


def _marked(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"# `kubevet lab up` wrote this ({digest}), and removes it unless it changes.\n{text}"


def _is_as_written(path: Path) -> bool:
    """A cloud's command line tool adds its clusters to whichever file KUBECONFIG names."""
    text = path.read_text(errors="replace") if path.exists() else ""
    return not text or text == _marked(text.partition("\n")[2])


def _remove_unless_changed(path: Path) -> None:
    if _is_as_written(path):
        path.unlink(missing_ok=True)
    else:
        print(f"{path} has changed since the lab wrote it, so it is kept.")


def _write_privately(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(mode=0o600, exist_ok=False)
    draft.write_text(text)
    draft.replace(path)
