"""How large an input may be. docs/limits.md states the same numbers."""

from pathlib import Path

from kubevet.errors import KubevetError

MIB = 2**20
SETTINGS_BYTES = 1 * MIB
TEMPLATE_BYTES = 4 * MIB
YAML_BYTES = 16 * MIB
"""The limit for a kubeconfig or a rendered template, also with its aliases expanded."""
LOG_BYTES = 16 * MIB
RECORD_BYTES = 128 * MIB
NESTING = 100
SELECTOR_CHARACTERS = 10_000
RANGE = 100_000
YEARS = 100
MACHINES = 10_000
REPLICAS = 50_000


class TooLarge(KubevetError):
    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{what} is larger than the limit of {limit // MIB} MiB.")


class TooDeep(KubevetError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is nested deeper than the limit of {NESTING} levels.")


def read_limited(path: Path, limit: int, what: str) -> bytes:
    """Read no further than the limit, since a pipe or a device has no size to check."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise TooLarge(what, limit)
    return data


def check_nesting(value: object, what: str) -> None:
    level = [value]
    for _ in range(NESTING):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if any(isinstance(each, dict | list) for each in level):
        raise TooDeep(what)


def check_count(count: int, most: int, what: str) -> None:
    if not 0 <= count <= most:
        raise KubevetError(f"{what} must be from 0 to {most:,}, not {count:,}.")
