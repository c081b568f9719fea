"""Reading a feature file, which an editor on Windows may have saved."""

from pathlib import Path
from typing import Any

from behave import parser
from behave.exception import ConfigError


def parse_file(filename: str, language: str | None = None) -> Any:
    """This replaces behave's function, which reads a byte order mark as part of the first line."""
    try:
        text = Path(filename).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        # The `behave` command prints this kind of error without a traceback, also in a dry run.
        raise ConfigError(f"The feature file {filename} is not UTF-8. Save it as UTF-8.") from None
    return parser.parse_feature(text, language, filename)
