"""Steps' patterns, as people read them."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher


def readable(pattern: str) -> str:
    phrase = re.sub(r"\{(\w+):([A-Z]\w*)\}", r"<\2>", pattern.replace("{:Plural}", "(s)"))
    return re.sub(r"\{(\w+)(:d)?\}", r"<\1>", phrase)


def nearest_step(written: str, patterns: Iterable[str]) -> str:
    def bare(text: str) -> str:
        """Replace values and placeholders with the same mark, so that they compare equal."""
        text = text.replace("{:Plural}", "").replace("{name:Workload}", "the workload")
        return re.sub(r'"[^"]*"|\{[^}]*\}|\b\d\S*', "_", text)

    def likeness(pattern: str) -> float:
        return SequenceMatcher(None, bare(written), bare(pattern), autojunk=False).ratio()

    return readable(max(sorted(patterns), key=likeness, default="none is defined"))
