"""Reading manifests."""

from typing import Any

import yaml


def read_yaml(text: str | bytes) -> list[Any]:
    """Its documents, through libyaml where PyYAML was built with it."""
    return list(yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
