"""Reading manifests as kubectl does. PyYAML parses the syntax, and the values are built here."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from kubevet import limits
from kubevet.cluster import kinds, scalars
from kubevet.cluster.objects import Node, Obj, Pod
from kubevet.cluster.selectors import reaches

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATOR = re.compile(r"^---(.*)\n", re.MULTILINE)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def read_yaml(text: str | bytes, what: str = "The YAML") -> list[Any]:
    """Parse all documents. `what` names the input in the error if it is too large or too deep."""
    return list(_Builder(what).documents(text))


def read_documents(text: str, what: str) -> list[Any]:
    """Parse the text of a file for `kubectl --filename`: JSON values in a row, or YAML.

    The content decides which, and the file's name does not. Bad syntax raises a ValueError.
    """
    documents, end = _leading_json(text, what)
    # What only begins like JSON may be YAML in flow style, or JSON with `---` between objects.
    documents += _yaml_parts(text[end:], text.count("\n", 0, end), what)
    # As the server will get them: each alias a copy, and nothing that JSON cannot say.
    try:
        sent = json.dumps(documents, allow_nan=False, ensure_ascii=False)
    except ValueError:
        raise ValueError("JSON has no such number as .inf or .nan; put it in quotes") from None
    return list(json.loads(_LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", sent)))


def _leading_json(text: str, what: str) -> tuple[list[Any], int]:
    """Return the JSON values with which the text begins, and the place where they end."""

    def number(digits: str) -> int | float:
        is_short_integer = len(digits) <= 20 and digits.lstrip("-").isdigit()
        return scalars.as_sent(int(digits) if is_short_integer else float(digits))

    def after_space(place: int) -> int:
        space = _JSON_SPACE.match(text, place)
        return space.end() if space else place

    def refuse_constant(word: str) -> None:
        raise ValueError(f"{word} is not a JSON value")

    values: list[Any] = []
    if not text.startswith("{", after_space(0)):
        return values, 0
    decoder = json.JSONDecoder(parse_float=number, parse_int=number, parse_constant=refuse_constant)
    end = 0
    while (start := after_space(end)) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise limits.TooDeep(what) from None
        except ValueError:
            if len(values) > 1:
                raise
            return values, end
        limits.check_nesting(value, what)
        values.append(value)
    return values, len(text)


def _yaml_parts(text: str, lines_before: int, what: str) -> Iterator[Any]:
    """kubectl cuts the text at `---` before it parses, and takes one document from each part."""
    builder = _Builder(what)
    # kubectl ends the last line too, which shows in a block scalar at the end of the file.
    pieces = _SEPARATOR.split(text.removesuffix("\n") + "\n")
    for part, after_dashes in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        try:
            documents = list(builder.documents(part))
        except yaml.MarkedYAMLError as error:
            line = lines_before + 1 + (error.problem_mark.line if error.problem_mark else 0)
            problem = ", ".join(filter(None, (error.context, error.problem)))
            raise ValueError(f"line {line}: {problem}") from None
        except yaml.reader.ReaderError as error:
            before = part.partition(chr(error.character))[0]
            line = lines_before + 1 + before.count("\n")
            raise ValueError(f"line {line}: {error.reason}") from None
        if len(documents) > 1:
            raise ValueError(
                f"kubectl would drop all but the first document from line {lines_before + 1} on, "
                "since it sees `---` only between LF or CRLF line endings"
            )
        yield from documents
        lines_before += part.count("\n") + 1
        if after_dashes.partition("#")[0].strip():
            raise ValueError(f"line {lines_before}: only a comment may follow `---` on its line")


@dataclass(slots=True)
class _Node:
    """A value, with the size and the depth that it has once its aliases are expanded."""

    value: Any
    size: int = 1
    depth: int = 0
    is_merge_key: bool = False


class _Builder:
    """Makes values of the parser's events, and checks the limits as it goes.

    libyaml's own composer crashes on deep nesting, and refuses an anchor that is defined twice.
    """

    def __init__(self, what: str) -> None:
        self._what = what
        self._size = 0
        self._anchors: dict[str | None, _Node] = {}

    def documents(self, text: str | bytes) -> Iterator[Any]:
        events = yaml.parse(text, _PARSER)
        try:
            for event in events:
                if isinstance(event, yaml.NodeEvent):
                    self._anchors = {}
                    yield _value_of(self._node(event, events, 0))
        except yaml.MarkedYAMLError as error:
            # Some builds of libyaml have a limit of their own, and meet it as they look ahead.
            if "nesting depth" in str(error.problem):
                raise limits.TooDeep(self._what) from None
            raise

    def _node(self, event: Any, events: Iterator[Any], level: int) -> _Node:
        try:
            if isinstance(event, yaml.AliasEvent):
                return self._counted(self._alias(event), level)
            if isinstance(event, yaml.ScalarEvent):
                self._anchors[event.anchor] = _scalar(event)
                return self._counted(self._anchors[event.anchor], level)
            return self._collection(event, events, level)
        except ValueError as error:
            raise yaml.MarkedYAMLError(problem=str(error), problem_mark=event.start_mark) from None

    def _alias(self, event: yaml.AliasEvent) -> _Node:
        if event.anchor not in self._anchors:
            raise ValueError("no anchor of this name comes before the alias in its document")
        return replace(self._anchors[event.anchor], is_merge_key=False)

    def _collection(self, start: Any, events: Iterator[Any], level: int) -> _Node:
        node = self._anchors[start.anchor] = self._counted(_Node(None, depth=1), level)
        # Until it ends, an alias of it would lie inside it, and so nest without end.
        node.depth = limits.NESTING
        children = []
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            children.append(self._node(event, events, level + 1))
        node.size += sum(each.size for each in children)
        node.depth = 1 + max((each.depth for each in children), default=0)
        is_mapping = isinstance(start, yaml.MappingStartEvent)
        node.value = _mapping(children) if is_mapping else [_value_of(each) for each in children]
        return node

    def _counted(self, node: _Node, level: int) -> _Node:
        self._size += node.size
        if level + node.depth > limits.NESTING:
            raise limits.TooDeep(self._what)
        if self._size > limits.YAML_BYTES:
            raise limits.TooLarge(f"{self._what}, with its aliases written out,", limits.YAML_BYTES)
        return node


def _scalar(event: yaml.ScalarEvent) -> _Node:
    is_plain = event.implicit[0]
    return _Node(
        scalars.resolve(event.value, event.tag, is_plain),
        size=1 + len(event.value),
        is_merge_key=event.value == "<<" and (is_plain or event.tag == f"{scalars.TAG}merge"),
    )


def _value_of(node: _Node) -> Any:
    return scalars.as_sent(node.value) if type(node.value) in (int, float) else node.value


def _mapping(children: list[_Node]) -> dict[str, Any]:
    """The last of two equal keys wins, and a merge key overrides the keys that precede it."""
    mapping: dict[str, Any] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not key.is_merge_key:
            mapping[scalars.as_key(key.value)] = _value_of(node)
            continue
        for merged in reversed(node.value) if isinstance(node.value, list) else [node.value]:
            if not isinstance(merged, dict):
                raise ValueError("the merge key `<<` needs a mapping or a list of mappings")
            mapping.update(merged)
    return mapping


def pod_template(workload: Obj) -> Pod:
    return kinds.POD(workload.spec["template"])


def reaching(node: Node, daemon_sets: Iterable[Obj]) -> list[Obj]:
    """List the DaemonSets that should have a pod on the node."""
    specs = ((each, pod_template(each).spec) for each in daemon_sets)
    return [each for each, spec in specs if reaches(spec, node.labels, node.taints, node.name)]
