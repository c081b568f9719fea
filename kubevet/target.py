"""The one place that chooses between the lab and a named cluster."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kubevet.cluster import kinds
from kubevet.cluster.client import Client, connect
from kubevet.cluster.connection import Connection
from kubevet.cluster.errors import ApiError
from kubevet.cluster.kubeconfig import find_context, has_context, parse_kubeconfig
from kubevet.discovery.cloud import SimulatedCloud
from kubevet.errors import KubevetError
from kubevet.lab.components import ABOUT
from kubevet.settings import Settings, validate

_SELF_CONTAINED = {"token", "client-certificate-data", "client-key-data", "folder"}


@dataclass
class Target:
    client: Client
    settings: Settings
    real: list[str]
    simulated: list[str]
    faults: list[str]
    check: Callable[[], None] = lambda: None
    """It raises if a program of the embedded lab has stopped."""
    program: Sequence[str] = ("kubevet",)
    """The command that runs a suite on such a target."""


def name_of(settings: Settings) -> str:
    if settings.context and settings.capi.cluster:
        return f"{settings.capi.namespace}/{settings.capi.cluster} through {settings.context}"
    return settings.context or "the lab"


def check_tables(tables: Sequence[str], context: str | None) -> list[str]:
    """Refuse a [clusters.NAME] that looks meant for this context, and warn of unknown ones."""
    if not context or context in tables:
        return []
    if not (strays := [name for name in tables if not has_context(name)]):
        return []
    if not has_context(context):
        return []  # connecting says so
    lower = context.lower()
    for name in strays:
        typed = name.lower()
        if typed in lower or lower in typed or get_close_matches(typed, [lower]):
            raise KubevetError(
                f"The settings have [clusters.{name}], which is no context here, and no table for "
                f"{context}. Correct the name, or add an empty [clusters.{json.dumps(context)}]."
            )
    listed = ", ".join(f"[clusters.{name}]" for name in strays)
    return [f"The settings have no table for {context}, and these name no context here: {listed}."]


def require_one_target(defines: Mapping[str, str], written: Mapping[str, Any]) -> None:
    """A settings file may describe both, but a `-D` for the lab shows what is meant."""
    key = next((each for each in defines if each.startswith("lab.")), None)
    if key and (context := written.get("context")):
        raise KubevetError(
            f"-D {key} is for the embedded lab, but this run would judge the cluster {context}. "
            "Leave out one of the two; a settings file may name the context."
        )


def open_target(
    written: Mapping[str, Any], closing: ExitStack, *, reads_cloud: bool = False
) -> Target:
    """`written` is what the user set. With no context there, no kubeconfig is even read.

    The embedded lab switches its cloud's checks on only for a run that `reads_cloud`.
    """
    settings = validate(written)
    of_lab: dict[str, Any] = {}
    if settings.context:
        if settings.fault:
            raise KubevetError("`fault` is for the embedded lab; use `kubevet lab up --fault`.")
        client = reach(settings)
    else:
        if settings.capi.cluster:
            raise KubevetError("capi.cluster needs the management cluster: -D context=NAME.")
        from kubevet.lab.lab import new_lab

        lab = closing.enter_context(new_lab(settings.lab, settings.fault))
        lab.boot()
        closing.callback(lab.check)
        defaults = dict(lab.settings)
        if not (reads_cloud and find_spec("boto3")):
            defaults.pop("cloud", None)
        client, settings = lab.client, validate(defaults, written)
        of_lab = {"check": lab.check_programs, "program": lab.program}
    about: dict[str, str] = {}
    with suppress(ApiError):
        if found := client.find(kinds.CONFIG_MAP, *ABOUT):
            about = found.raw["data"]
    parts = {key: json.loads(about.get(key, "[]")) for key in ("real", "simulated", "faults")}
    return Target(client, settings, **parts, **of_lab)


def cloud_of_lab(client: Client, settings: Settings) -> SimulatedCloud | None:
    """Return a lab's simulated cloud, so that no real cloud is ever asked about a lab."""
    if not (settings.cloud.provider and (about := client.find(kinds.CONFIG_MAP, *ABOUT))):
        return None
    port, _, key = about.get("data", "cloud", default="").partition(" ")
    if not (port.isdecimal() and key):
        raise KubevetError(f"{about} is a lab's, but names no cloud. Unset cloud.provider.")
    return SimulatedCloud(int(port), key)


def reach(settings: Settings) -> Client:
    """Connect to the named cluster, or to the Cluster API workload cluster that it manages."""
    client = connect(settings.context or "")
    if not settings.capi.cluster:
        return client
    name = f"{settings.capi.cluster}-kubeconfig"
    origin = f"secret {settings.capi.namespace}/{name}"
    if not (secret := client.find(kinds.SECRET, name, settings.capi.namespace)):
        raise KubevetError(f"The management cluster has no {origin}. Check [capi] in the settings.")
    if not (value := secret.get("data", "value")):
        raise KubevetError(f"The {origin} has no key `value`.")
    document = parse_kubeconfig(base64.b64decode(value), origin)
    cluster, user = find_context([(document, Path())], document.get("current-context", ""), origin)
    # This kubeconfig comes from a cluster, so it may not run a program or read a local file.
    local = (user.keys() - _SELF_CONTAINED) | (cluster.keys() & {"certificate-authority"})
    if local:
        raise KubevetError(
            f"The {origin} uses {min(local)!r}; only embedded credentials are accepted."
        )
    return Client(Connection(cluster, user)).contact()
