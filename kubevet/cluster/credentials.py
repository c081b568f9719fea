"""Credential plugins. The client's own runner has no timeout and only logs a failure."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError

UNATTENDED_SECONDS = 10
INTERACTIVE_SECONDS = 180


def run_plugin(config: Json, cluster: Json, folder: Path) -> Json:
    """The status of the ExecCredential that the plugin prints."""
    command = config.get("command", "")
    interactive = (
        config.get("interactiveMode") != "Never" and sys.stdin is not None and sys.stdin.isatty()
    )
    spec: Json = {"interactive": interactive}
    if config.get("provideClusterInfo"):
        spec["cluster"] = cluster
    request = {"apiVersion": config.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in config.get("env") or []}
    limit = INTERACTIVE_SECONDS if interactive else UNATTENDED_SECONDS
    try:
        done = subprocess.run(
            [folder / command if "/" in command else command, *map(str, config.get("args") or [])],
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            text=True,
            errors="replace",
            timeout=limit,
        )
    except OSError as error:
        problem = f"could not be started: {error.strerror}. {config.get('installHint', '')}"
    except subprocess.TimeoutExpired:
        problem = f"did not finish within {limit}s"
    else:
        problem = f"failed with exit code {done.returncode}: {(done.stderr or '')[-1000:]}"
        if done.returncode == 0:
            # Its output is never quoted: it may hold a credential.
            problem = "printed no token or client certificate"
            try:
                status: Json = json.loads(done.stdout)["status"]
                expiry(status)
                if (
                    status.get("token")
                    or (status["clientCertificateData"]
                    and status["clientKeyData"])
                ):
                    return status
            except (ValueError, KeyError, TypeError, AttributeError):
                pass
    raise KubevetError(f"The credential plugin {command!r} {problem}".strip())


def expiry(status: Json) -> datetime:
    text = status.get("expirationTimestamp")
    return (
        datetime.fromisoformat(text).astimezone(UTC) if text else datetime.max.replace(tzinfo=UTC)
    )
