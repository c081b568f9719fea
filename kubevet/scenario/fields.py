"""Comparing any field of any object with a value that a feature gives as text."""

import json
import operator
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError

from kubevet import limits
from kubevet.cluster.client import Client
from kubevet.cluster.echoes import FREE_TEXT
from kubevet.cluster.objects import Obj
from kubevet.cluster.quantities import quantity
from kubevet.cluster.schemas import is_omitted_zero
from kubevet.errors import KubevetError
from kubevet.scenario.disclosure import disclosed
from kubevet.scenario.matchers import matcher
from kubevet.scenario.scrubbing import names_credential, scrubbed, without

_ONE_KEY = re.compile(r'data\.(\w+|"[\w.-]+")')
_ORDERS = ("at least", "at most")


def as_value(text: str) -> Any:
    """Parse the text if it is JSON that reads back the same: `3` is a number, `1.10` is not."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    except RecursionError:
        raise limits.TooDeep("A step's value") from None
    limits.check_nesting(value, "A step's value")
    return text if isinstance(value, float) and str(value) != text else value


def _equal(found: Any, text: str) -> bool:
    if json.dumps(found) == json.dumps(as_value(text)) or found == text:
        return True
    # The API server rewrites a quantity, such as 0.5 to 500m. Without a unit, it may be a version.
    if isinstance(found, str) and (found[-1:].isalpha() or text[-1:].isalpha()):
        with suppress(KubevetError):
            return quantity(found) == quantity(text)
    return False


def _of_each(holds: Callable[[Any, str], bool]) -> Callable[[Any, str], bool]:
    """A filter gives a list, which must have items. The relation must hold for each of them."""

    def compare(found: Any, text: str) -> bool:
        if isinstance(found, list) and not isinstance(as_value(text), list):
            return bool(found) and all(compare(each, text) for each in found)
        return holds(found, text)

    return compare


def _contains(found: Any, text: str) -> bool:
    if isinstance(found, list | dict):
        return any(_equal(each, text) for each in found)
    return isinstance(found, str) and text in found


def _differs(found: Any, text: str) -> bool:
    is_same_truth = text.lower() in ("true", "false") and str(found).lower() == text.lower()
    return found is not None and not (_equal(found, text) or is_same_truth)


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Any, str], bool]:
    def compare(found: Any, text: str) -> bool:
        limit = quantity(text)
        return isinstance(found, str | int | float) and holds(quantity(found), limit)

    return compare


RELATIONS: dict[str, Callable[[Any, str], bool]] = {
    "equal to": _of_each(_equal),
    "other than": _of_each(_differs),
    "containing": _contains,
    "at least": _of_each(_ordered(operator.ge)),
    "at most": _of_each(_ordered(operator.le)),
}


@matcher("one that has {path} {relation} {value}")
def field_that(
    obj: Obj,
    path: str,
    relation: str,
    value: str,
    client: Client | None = None,
    written: Collection[str] = (),
) -> str | None:
    """With a client, a number that Kubernetes has left out counts as zero.

    `written` has the uids of the objects whose text comes from the suite's own templates.
    """
    found = _search(obj, path)
    is_zero = found is None and client is not None and is_omitted_zero(client, obj, path)
    found = 0 if is_zero else found
    may_be_shown = is_zero or _may_be_shown(obj, path, found, obj.uid in written)
    if relation in _ORDERS:
        quantity(value)  # An error in the step's own value comes first, and may quote it.
    try:
        if RELATIONS[relation](found, value):
            return None
    except KubevetError:
        if may_be_shown or relation not in _ORDERS:
            raise
        raise KubevetError(f"At {path!r}, {obj} has no Kubernetes quantity.") from None
    if not may_be_shown:
        return f"{obj} has something else there"
    return f"{obj} has {'no such field' if found is None else scrubbed(json.dumps(found))[:500]}"


def _search(obj: Obj, path: str) -> Any:
    """The library's errors quote the value that they met, so only their kind is passed on."""
    try:
        found = jmespath.search(path, obj.raw)
        json.dumps(found)
        return found
    except JMESPathTypeError as error:
        why = f"{error.function_name}() takes {' or '.join(error.expected_types)}"
    except JMESPathError as error:
        raise KubevetError(f"{path!r} is not a JMESPath expression: {error}") from None
    except (TypeError, ValueError, ArithmeticError, LookupError, RecursionError) as error:
        why = f"it ends in a {type(error).__name__}"
    raise KubevetError(f"The path {path!r} cannot be evaluated on {obj}: {why}.")


def _may_be_shown(obj: Obj, path: str, found: Any, is_written: bool) -> bool:
    """Say whether the path finds the same in what may be shown of the object."""
    if obj.kind.name == "Secret" or (isinstance(found, str) and names_credential(path.rstrip('"'))):
        return False
    if found is None or isinstance(found, bool):
        return True
    if _ONE_KEY.fullmatch(path) and re.fullmatch(r"[\w.-]{1,20}", str(found)):
        return True  # The feature has named this key, and the name is no credential's.
    public = without(obj.raw, FREE_TEXT) if is_written else disclosed(obj.raw)
    try:
        return bool(jmespath.search(path, public) == found)
    except (JMESPathError, TypeError, ValueError, ArithmeticError):
        return False
