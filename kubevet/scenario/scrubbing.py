"""Keeping credentials out of reports and logs."""

import re

LEFT_OUT = "(left out)"
_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)"
    r"|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|\bk8s-aws-v1\.[\w-]+|\b(AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
    r"|(?P<name>(?i:bearer |authorization: basic |--[\w-]*(password|secret|token|key) "
    r"|(password|passwd|secret|token|\bsig|signature|(_|api|access|account|secret)-?key)"
    r"[\"']?(=|: ?)[\"']?))[^\s\"']{6,}",
    re.DOTALL,
)


def scrubbed(text: str) -> str:
    """The text without whatever looks like a credential."""
    return _CREDENTIAL.sub(lambda found: (found["name"] or "") + LEFT_OUT, text)
