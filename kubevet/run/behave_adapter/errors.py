"""What went wrong in behave or in a suite's own code, in one message."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from behave import exception, parser
from behave.step_registry import AmbiguousStep
from behave.tag_expression.parser import TagExpressionError

from kubevet.errors import BadUsage, KubevetError

_BAD_USAGE = (
    exception.ConfigError,
    exception.InvalidFileLocationError,
    exception.InvalidFilenameError,
    exception.FileNotFoundError,
    parser.ParserError,
    AmbiguousStep,
    TagExpressionError,
    KubevetError,
)


def is_about_sub_step(error: Exception) -> bool:
    """Say whether `execute_steps` raised the error to report a failed step to its caller."""
    return isinstance(error, AssertionError) and bool(re.match(r"\w+ SUB-STEP: ", str(error)))


def cause_of(error: BaseException) -> str:
    """Describe the error in one message, with its place if the suite's own code raised it."""
    if isinstance(error, _BAD_USAGE):
        return str(error)
    not_theirs = ("<", sys.prefix, sys.base_prefix, str(Path(__file__).parents[2]))
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(not_theirs)]
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    if isinstance(error, OSError) and not theirs:
        return str(error)
    frame = (theirs or frames)[-1]
    return f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}"


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except BadUsage:
        raise
    except Exception as error:
        raise KubevetError(cause_of(error)) from None
