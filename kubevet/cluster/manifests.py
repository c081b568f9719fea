"""Reading manifests."""

from dataclasses import dataclass
from typing import Any

import yaml

from kubevet import limits
from kubevet.cluster import kinds
from kubevet.cluster.objects import Obj, Pod


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Through libyaml where PyYAML has it. A date or `=` is text, as it is to kubectl."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


@dataclass
class _Extent:
    """The size and depth of one YAML node, with its aliases expanded."""

    size: int = 1
    depth: int = 0
    anchor: str | None = None


def read_yaml(text: str | bytes, what: str = "The YAML") -> list[Any]:
    """Parse all documents. `what` names the input in the error if it is too large or too deep."""
    try:
        _check_extent(text, what)
    except yaml.MarkedYAMLError as error:
        # Some builds of libyaml have a limit of their own, and meet it as they look ahead.
        if "nesting depth" in str(error.problem):
            raise limits.TooDeep(what) from None
        raise
    return list(yaml.load_all(text, _Loader))


def _check_extent(text: str | bytes, what: str) -> None:
    """Check the limits on the parser's events, since deep nesting crashes libyaml's composer."""
    anchors: dict[str | None, _Extent] = {}
    parents = [_Extent()]
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append(_Extent(depth=1, anchor=event.anchor))
            # Until it ends, an alias of it would lie inside it, and so nest without end.
            anchors[event.anchor] = _Extent(depth=limits.NESTING)
            node = _Extent()
        elif isinstance(event, yaml.CollectionEndEvent):
            node = parents.pop()
            anchors[node.anchor] = node
        elif isinstance(event, yaml.ScalarEvent):
            node = anchors[event.anchor] = _Extent(size=1 + len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, _Extent())
        else:
            continue
        parents[-1].size += node.size
        parents[-1].depth = max(parents[-1].depth, 1 + node.depth)
        if len(parents) - 1 + node.depth > limits.NESTING:
            raise limits.TooDeep(what)
        if parents[-1].size > limits.YAML_BYTES:
            raise limits.TooLarge(f"{what}, with its aliases written out,", limits.YAML_BYTES)


def pod_template(workload: Obj) -> Pod:
    return kinds.POD(workload.spec["template"])
