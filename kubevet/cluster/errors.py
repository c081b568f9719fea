"""What can go wrong between us and an API server."""

import json

from kubevet.errors import KubevetError


class Unreachable(KubevetError):
    """No answer came."""


class ApiError(KubevetError):
    """The server said no; `message` is in its own words."""

    def __init__(self, request: str, status: int, body: bytes) -> None:
        try:
            answer = json.loads(body)
            self.message: str = answer["message"]
        except (ValueError, KeyError, TypeError):
            answer, self.message = {}, body.decode(errors="replace").strip()[:500]
        self.status = status
        self.reason: str = answer.get("reason", "")
        self.causes: list[dict[str, str]] = (answer.get("details") or {}).get("causes") or []
        super().__init__(f"The cluster refused {request} ({status}): {self.message}")

    @property
    def by_budget(self) -> bool:
        """A PodDisruptionBudget's 429 is a result, not throttling."""
        return any(cause.get("reason") == "DisruptionBudget" for cause in self.causes)

    @property
    def passing(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        refused = self.by_budget or "denied the request" in self.message
        return self.status in (429, 500, 502, 503, 504) and not refused
