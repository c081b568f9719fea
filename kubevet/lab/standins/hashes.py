"""The hashes by which Karpenter notices that a NodePool or a node class has changed.

As in its 1.14, the order of a list plays no part, nor how a duration is written.
"""

import json
import zlib
from contextlib import suppress

from kubevet.cluster import kinds
from kubevet.cluster.objects import Json, Obj
from kubevet.lab.standins.providers import PROVIDERS
from kubevet.settings import parse_duration


def key_of(obj: Obj) -> str:
    return f"{obj.kind.group}/{obj.kind.name.lower()}-hash"


def hash_of(obj: Obj) -> str:
    """A NodePool's requirements are left out: a node drifts only once it no longer meets them."""
    if obj.kind is kinds.NODE_POOL:
        template = obj.spec["template"]
        hashed = template | {"spec": template["spec"] | {"requirements": None}}
    else:
        hashed = PROVIDERS[obj.kind.name].hashed(obj)
    return str(zlib.crc32(json.dumps(_plain(hashed), sort_keys=True).encode()))


def annotations_for(obj: Obj) -> Json:
    """The object gets these, and so does each NodeClaim that is launched from it."""
    return {key_of(obj): hash_of(obj), f"{key_of(obj)}-version": "v3"}


def _plain(value: object, key: str = "") -> object:
    if isinstance(value, dict):
        return {k: _plain(v, k) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return sorted(json.dumps(_plain(each), sort_keys=True) for each in value)
    with suppress(ValueError):
        return parse_duration(value) if key in ("expireAfter", "terminationGracePeriod") else value
    return value
