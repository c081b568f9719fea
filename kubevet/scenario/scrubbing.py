"""Keeping credentials out of reports and logs.

No pattern may read a long stretch and then fail from each place in it: that takes quadratic time.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from kubevet.cluster.echoes import LEFT_OUT
from kubevet.scenario.sent_secrets import SentSecrets

_PASSWORD = r"(?:pass(?:word|wd|phrase)|(?<=[a-z_-])pwd|(?<![a-z])pass(?<=[_-]pass))"
_SECRET = (
    r"(?:secret|token|credentials?|\bsig|signature"
    r"|(?:_|api|access|account|secret|private|license)[ -]?key)"
)
_NAME = rf"(?:{_PASSWORD}|{_SECRET})"
_QUOTE = r"""(?:\\*+["'])?"""
_ASSIGNS = rf"{_QUOTE}[ \t]*+(?:=>|:=|==?|:|\|)[ \t]*+(?:[|>][+-]?\n\s*+)?+"
# What lies between two items of a list: in a shell, in JSON, or in YAML of either style.
_NEXT_ITEM = rf"{_QUOTE}[,\s]++(?:- )?+"


def _value(name: str, least: int) -> re.Pattern[str]:
    """After the name: all up to the closing quote if there is an opening one, or else one word."""
    forms = (
        r'(?<=\\")(?:[^"\\\n]|\\++(?!"))',  # in JSON that is itself quoted
        r'(?<=")(?:[^"\\\n]|\\.)',
        r"(?<=')[^'\n]",
        r"""(?:[^\s"'\\]|\\++(?!"))""",
    )
    value = "|".join(f"{form}{{{least},}}+" for form in forms)
    return re.compile(rf"(?i)(?P<name>(?>{name}{_QUOTE}))(?!{re.escape(LEFT_OUT)})(?:{value})")


_CREDENTIALS = (
    re.compile(r"(?s)-----BEGIN [A-Z ]*+(?<=PRIVATE KEY)-----.*?(?:-----END [A-Z ]*+-----|$)"),
    re.compile(r"\beyJ[\w-]{8,}(?:\.[\w-]+){0,2}|\bk8s-aws-v1\.[\w-]+|\bA[KS]IA[A-Z0-9]{16}\b"),
    # In a URL: a password with or without a user, or a token in the user's place.
    re.compile(r"""(?<=://)[^/\s:@"]*+:[^/\s"]+(?=@(?!sha256:))"""),
    re.compile(r"""(?<=://)[^/\s:@"]*+:(?!\d++/)[^\s"]{1,200}(?=@(?!sha256:))"""),
    # Go's database drivers write no scheme.
    re.compile(r"""(?<=\w:)[^\s:@"]{1,200}+(?=@(?:tcp|unix)\()"""),
    re.compile(r"""(?:(?<=https://)|(?<=http://))[^/\s:@"]++(?=@)"""),
    _value(rf"(?:bearer |authorization{_ASSIGNS}{_QUOTE}(?:basic|token) )", 6),
    _value(rf"{_PASSWORD}{_ASSIGNS}", 1),
    # A short word here is mostly prose or a flag, as in `automountServiceAccountToken: false`.
    _value(rf"{_SECRET}{_ASSIGNS}", 6),
    _value(rf"(?<![\w-])--?[\w-]*(?:{_NAME}|key){_NEXT_ITEM}(?!{_QUOTE}--)", 1),
    # A variable or a header, written as a name and a value.
    _value(rf"(?:{_NAME}|authorization){_NEXT_ITEM}{_QUOTE}value{_ASSIGNS}(?:basic )?", 1),
)
_COMMAND = re.compile(r'(?<=the command ")[^"\n]++')
_SHORT_OPTION = re.compile(
    r"(?<= )(-[apPu] |-p|--user[ =])(?![-/.$])(?!\d+(?!\S))(?!\(left out)\S+"
)
"""Clients take a password after these options. A path, a port or a variable is left in."""
_NAMES_ONE = re.compile(rf"(?i)(?:{_NAME}|authorization)$")


def names_credential(text: str) -> bool:
    return bool(_NAMES_ONE.search(text))


SENT_SECRETS = SentSecrets(names_credential)


def scrubbed(text: str) -> str:
    """Remove whatever looks like a credential from the text, and those that this process sent."""
    for pattern in _CREDENTIALS:
        text = pattern.sub(lambda found: found.groupdict().get("name", "") + LEFT_OUT, text)
    # The patterns come first, since a Secret's value may be a word that they need, like `password`.
    text = SENT_SECRETS.taken_from(text)
    return _COMMAND.sub(lambda found: _SHORT_OPTION.sub(rf"\1{LEFT_OUT}", found[0]), text)


def without(value: Any, hidden: Collection[str]) -> Any:
    """Return a scrubbed copy of an object, without those fields and its variables' values."""
    if isinstance(value, list):
        return [without(each, hidden) for each in value]
    if not isinstance(value, dict):
        # Scrub before writing YAML, whose escapes would hide what the text says.
        return scrubbed(value) if isinstance(value, str) else value

    def shown(key: str, each: Any) -> Any:
        if key == "env" and isinstance(each, list):
            return [{"name": entry.get("name")} for entry in each if isinstance(entry, dict)]
        return LEFT_OUT if key in hidden or key == "env" else without(each, hidden)

    return {key: shown(key, each) for key, each in value.items() if key != "managedFields"}


def scrubbed_table(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Scrub each cell, and hide those whose heading or left neighbour names a credential."""
    names = [list(map(names_credential, row)) for row in rows]

    def public(y: int, x: int) -> str:
        below_name, beside_name = y > 0 and names[0][x], x > 0 and names[y][x - 1]
        return LEFT_OUT if below_name or beside_name else scrubbed(rows[y][x])

    return [[public(y, x) for x in range(len(row))] for y, row in enumerate(rows)]
