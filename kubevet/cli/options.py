"""Options that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from kubevet.errors import KubevetError
from kubevet.settings import Settings, read_settings, validate


def add_settings_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-D",
        dest="defines",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting, as for a run; -D settings=FILE names the file",
    )


def settings_from(arguments: Namespace) -> Settings:
    return validate(written_settings(arguments))


def written_settings(arguments: Namespace) -> dict[str, Any]:
    defines = {}
    for text in arguments.defines:
        key, equals, value = text.partition("=")
        if not equals:
            raise KubevetError(f"-D {text}: write it as KEY=VALUE.")
        defines[key.strip()] = value
    if getattr(arguments, "context", None) is not None:
        defines["context"] = arguments.context
    tables: list[str] = []
    written = read_settings(defines, tables)
    if tables:
        from kubevet.target import check_tables

        for warning in check_tables(tables, str(written.get("context", "")).strip()):
            print(f"Warning: {warning}", file=sys.stderr)
    return written
