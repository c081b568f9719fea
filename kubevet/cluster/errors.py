"""What can go wrong between us and an API server."""

import json
import re

from kubevet.cluster.echoes import without_echoes
from kubevet.errors import KubevetError

# Admission reads from caches, which may not yet hold what was stored a moment ago.
ADMISSION_LAGS = (
    "no PriorityClass with name kubevet-",
    "status unknown for quota",
    "Failed to get Matching SGP",  # EKS's webhook does not have the pod's ServiceAccount yet.
)

# The API server's words when its authorizer refuses, or a check that consults it does.
_LACKS_RIGHT = re.compile(
    r'forbidden: (User ".*" cannot \w+ (resource|path) "'
    r"|user .* is attempting to grant RBAC permissions not currently held"
    r"|cannot set (an ownerRef|blockOwnerDeletion))"
)

# How each kind of admission policy names itself. Any other refusal is for something that is
# missing or broken.
_POLICIES = {
    r'admission webhook "([^"]+)" denied the request': "the admission webhook {}",
    r"ValidatingAdmissionPolicy '([^']+)'.* denied request: (?!failed to configure)": (
        "the ValidatingAdmissionPolicy {}"
    ),
    r'violates PodSecurity "([^"]+)"': "the Pod Security level {}",
    r"(?:exceeded|failed) quota: ([\w.-]*\w)": "the ResourceQuota {}",
    r"insufficient quota to (?:consume|match)": "the lack of a ResourceQuota",
    r"(?:maximum|minimum) \S+ usage per|max limit to request ratio per": "a LimitRange",
    r"against any security context constraint": "the SecurityContextConstraints",
    r"conflicts? with its namespace": "the namespace's node selector or tolerations",
    r"image policy webhook backend denied": "the image policy webhook",
}
_QUOTED_OBJECT = re.compile(
    r"(?<=Invalid value: )[\w.&*]*(?:\{|\[\{|\[\][\w.]+\{).*\}\]?"
    r'|(?<=Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"'
    r"|(?<=\n)(?:@@ |\s+\w+\.\w+\{).*",
    re.DOTALL,
)
"""A refused change is quoted whole, or as a diff, with its variables and command lines."""
_VALUE_IN_A_NAME = re.compile(r'((?:[dD]ata\[|(?:\]|\.name): Invalid value: ")[-.\w]*[=:])[^"\]]+')
"""A typo such as `PIN:1234` makes a value part of a key or a name, which is then quoted."""
_WEBHOOK_DOWN = re.compile(r'failed calling webhook "([^"]+)"')


def policy_behind(message: str) -> str:
    """Name the admission policy or quota that made a refusal, if one did."""
    for pattern, name in _POLICIES.items():
        if found := re.search(pattern, message):
            return name.format(*found.groups())
    return ""


def is_rule(message: str) -> bool:
    return bool(policy_behind(message))


def webhooks_down(message: str) -> list[str]:
    """Name the webhooks that the API server could not call."""
    return _WEBHOOK_DOWN.findall(message)


def admission_lags(message: str) -> bool:
    return any(words in message for words in ADMISSION_LAGS)


class Unreachable(KubevetError):
    """The API server did not answer."""


class UnknownKind(KubevetError):
    """The cluster does not serve that kind in that API version."""


class NoCredentials(KubevetError):
    """The context's credentials could not be loaded or renewed."""


class ApiError(KubevetError):
    """The API server refused a request. `message` is in its own words."""

    def __init__(
        self, request: str, status: int, body: bytes, retry_after: str = "", sent: object = None
    ) -> None:
        try:
            answer = json.loads(body)
            self.message: str = answer["message"].strip()
        except (ValueError, KeyError, TypeError, AttributeError):
            answer, self.message = {}, body.decode(errors="replace").strip()[:500]
        if status == 422:
            self.message = _QUOTED_OBJECT.sub("(left out)", self.message)
            self.message = _VALUE_IN_A_NAME.sub(r"\1(left out)", self.message)
        self.message = without_echoes(self.message, sent)
        self.request = request
        self.status = status
        self.reason: str = answer.get("reason", "")
        # A gateway in front of the server has its own idea of `details`.
        details = answer.get("details")
        self.causes: list[dict[str, str]] = (
            details.get("causes") or [] if isinstance(details, dict) else []
        )
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0
        """The pause that the server asked for, in seconds."""
        hint = ". The context's credentials are wrong or have expired." if status == 401 else ""
        super().__init__(f"The cluster refused {request} ({status}): {self.message}{hint}")

    @property
    def for_lack_of_rights(self) -> bool:
        """Whether the request was refused for the user's credentials or rights."""
        return self.status == 401 or (
            self.status == 403 and bool(_LACKS_RIGHT.search(self.message))
        )

    @property
    def shows_a_fault(self) -> bool:
        """Whether admission refused it because something of the cluster's is missing or down."""
        is_forbidden = self.status in (403, 422) and "is forbidden: " in self.message
        is_ours_to_mend = self.for_lack_of_rights or "being terminated" in self.message
        refused = is_forbidden and not (is_ours_to_mend or is_rule(self.message))
        return refused or bool(webhooks_down(self.message))

    @property
    def by_budget(self) -> bool:
        """Whether a PodDisruptionBudget refused it, other than one still being processed."""
        return any(
            cause.get("reason") == "DisruptionBudget"
            and "still being processed" not in cause.get("message", "")
            for cause in self.causes
        )

    @property
    def retryable(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        final = ("denied the request", "more than one PodDisruptionBudget", "typed patch object")
        refused = self.by_budget or any(words in self.message for words in final)
        overloaded = self.status in (429, 500, 502, 503, 504) and not refused
        return overloaded or admission_lags(self.message)
