"""Credentials from a kubeconfig's user entry, read as kubectl reads it."""

import base64
import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from kubevet.cluster.objects import Json
from kubevet.errors import KubevetError

UNATTENDED_SECONDS = 60
INTERACTIVE_SECONDS = 180
_FIXED = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}


def current_credentials(user: Json, cluster: Json, folder: Path) -> tuple[Json, datetime]:
    """The user entry with its token file read or its plugin run, and when it expires."""
    user = dict(user)
    plugin, provider = user.pop("exec", None), user.pop("auth-provider", None)
    issued = run_plugin(plugin, cluster, folder) if plugin and not _FIXED & user.keys() else {}
    if issued.get("clientKeyData"):
        user["client-certificate-data"] = _encoded(issued["clientCertificateData"].encode())
        user["client-key-data"] = _encoded(issued["clientKeyData"].encode())
    if issued.get("token"):
        user["token"] = issued["token"]
    elif "tokenFile" in user and ("token" not in user or Path(user["tokenFile"]).exists()):
        user["token"] = Path(user["tokenFile"]).read_text(errors="replace")
    elif provider:
        # Renewing would spend the refresh token, and the kubeconfig is not ours to rewrite.
        user["token"] = (provider.get("config") or {}).get("id-token")
        if not user["token"]:
            raise KubevetError(
                f"The context's auth-provider {provider.get('name')!r} holds no id-token. "
                "Log in with kubectl, or use a credential plugin (`exec`)."
            )
    if "token" in user:
        token = user["token"] = str(user["token"]).strip()
        # http.client would refuse it too, but its error would quote the token.
        if not (token and token.isascii() and token.isprintable()):
            raise KubevetError("The context's token is empty, or is not one line of ASCII.")
    return user, expiry(issued)


def impersonation(user: Json) -> list[tuple[str, str]]:
    """The headers for `as`, `as-groups` and the like, which the official client ignores."""
    wanted = {"User": user.get("as"), "Uid": user.get("as-uid"), "Group": user.get("as-groups")}
    for key, values in (user.get("as-user-extra") or {}).items():
        wanted[f"Extra-{quote(key, safe='')}"] = values
    return [
        (f"Impersonate-{name}", str(value).encode().decode("latin-1"))
        for name, values in wanted.items()
        for value in (values if isinstance(values, list) else [values])
        if value
    ]


def run_plugin(config: Json, cluster: Json, folder: Path) -> Json:
    """The status of the ExecCredential that the plugin prints.

    The official client's runner has no timeout, and only logs a failure.
    """
    if not (command := config.get("command")):
        raise KubevetError("The context's credential plugin (`exec`) names no command.")
    interactive = config.get("interactiveMode") != "Never" and os.isatty(0)
    if config.get("interactiveMode") == "Always" and not interactive:
        raise KubevetError(f"The credential plugin {command!r} needs a terminal, and has none.")
    spec: Json = {"interactive": interactive}
    if config.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": config.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: str(each.get("value", "")) for each in config.get("env") or []}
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
        problem = f"could not be started: {error.strerror}. {config.get('installHint') or ''}"
    except subprocess.TimeoutExpired as error:
        said = (error.stderr or b"").decode(errors="replace")
        problem = f"did not finish within {limit}s. {said[-1000:]}"
    else:
        if done.returncode:
            problem = f"failed with exit code {done.returncode}. {(done.stderr or '')[-1000:]}"
        elif status := _issued(done.stdout):
            return status
        else:
            # Its output is never quoted: it may hold a credential.
            problem = "printed no ExecCredential with a token or a client certificate."
    raise KubevetError(f"The credential plugin {command!r} {problem}".strip())


def expiry(status: Json) -> datetime:
    text = status.get("expirationTimestamp")
    return (
        datetime.fromisoformat(text).astimezone(UTC) if text else datetime.max.replace(tzinfo=UTC)
    )


def _issued(output: str) -> Json:
    try:
        status: Json = json.loads(output)["status"]
        expiry(status)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}
    certificate = status.get("clientCertificateData") and status.get("clientKeyData")
    return status if status.get("token") or certificate else {}


def _cluster_info(cluster: Json) -> Json:
    """The cluster as client.authentication.k8s.io/v1 describes it to a plugin."""
    info = dict(cluster)
    if authority := info.pop("certificate-authority", None):
        info.setdefault("certificate-authority-data", _encoded(Path(authority).read_bytes()))
    for each in info.pop("extensions", []):
        if each["name"] == "client.authentication.k8s.io/exec":
            info["config"] = each["extension"]
    return info


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
