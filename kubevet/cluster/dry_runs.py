"""Asking what admission would make of an object that a controller is going to create."""

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError, Unreachable, admission_lags, webhooks_down
from kubevet.cluster.objects import Json, Obj


def unless_refused(client: Client, manifest: Json) -> Obj | None:
    """Return None for a refusal, which the scenario will meet. Retry only transient errors."""
    try:
        return client.create(manifest, dry_run=True, patience=0)
    except Unreachable:
        pass
    except ApiError as error:
        if webhooks_down(error.message) or not (error.retryable or error.for_lack_of_rights):
            return None
    try:
        return client.create(manifest, dry_run=True)
    except ApiError as error:
        if error.retryable and not admission_lags(error.message):
            raise
        return None
