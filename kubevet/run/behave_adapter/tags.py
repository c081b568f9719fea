"""Tag expressions, as behave reads them."""

import re
from collections.abc import Callable, Collection

from behave.tag_expression.builder import TagExpressionProtocol, make_tag_expression
from behave.tag_expression.parser import TagExpressionError

from kubevet.errors import KubevetError


def terms_of(text: str) -> list[tuple[str, bool]]:
    """List each tag or pattern in the expression, with whether the expression negates it."""
    terms = re.findall(r"(\bnot\b[\s(]*|[~-])?@?([^\s(),]+)", text)
    return [(tag, bool(no)) for no, tag in terms if tag not in ("and", "or", "not")]


def matcher_of(text: str, what: str) -> Callable[[Collection[str]], bool]:
    try:
        expression = make_tag_expression(text, TagExpressionProtocol.AUTO_DETECT)
    except TagExpressionError as error:
        raise KubevetError(f"{what}: {text!r} is no tag expression. {error}") from None
    return lambda tags: bool(expression.check(tags))
