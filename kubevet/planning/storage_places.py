"""A new PersistentVolume may stand for data that exists, if its class says where the data is.

A provisioner names that place after the volume, whose name is unique, unless a parameter of the
class says otherwise. Only the volume's name and the claim's namespace or uid are the run's own.
"""

import re

from kubevet.cluster.objects import Obj

_VARIABLE = re.compile(r"\$\{[^}]*\}|\{\{.*?\}\}")
_UNIQUE = re.compile(r"(?i)\bpv\.?(metadata\.)?name|namespace|\buid\b")
_DESCRIBES = re.compile(r"(?i)tag|label|secret|description|comment")
_PLACES = re.compile(
    r"(?i)sub.?(dir|path)|path.?pattern|(share|disk|volume|container|folder|bucket).?name$|^reuse"
)


def shared_place(storage_class: Obj) -> str:
    """Name the parameter by which a claim in a new namespace could get someone else's data."""
    for key, value in (storage_class.raw.get("parameters") or {}).items():
        variables = _VARIABLE.findall(str(value))
        is_set = str(value).lower() not in ("", "false")
        chooses = is_set and (_PLACES.search(key) or (variables and not _DESCRIBES.search(key)))
        if chooses and not any(map(_UNIQUE.search, variables)):
            return str(key)
    return ""
