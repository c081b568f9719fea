"""Where a report came from: who ran what, with which settings, on which add-ons."""

import getpass
import os
import re
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path

from kubevet import __version__
from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.echoes import LEFT_OUT
from kubevet.cluster.errors import ApiError
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError
from kubevet.platforms.add_ons import add_ons
from kubevet.report import record
from kubevet.run.behave_adapter.suite import Suite
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.scrubbing import names_credential, scrubbed
from kubevet.settings import Settings
from kubevet.settings.showing import as_text
from kubevet.target import name_of

RERUN_FOLDER = "rerun"
_WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


def new_record(context: str | None) -> record.Run:
    """The record begins with what is known even if the settings do not load."""
    program = Path(sys.argv[0])
    name = program.parent.name if program.stem == "__main__" else program.name
    return record.Run(
        id=secrets.token_hex(4),
        kubevet=__version__,
        started=datetime.now(UTC),
        target=record.Target(name=context) if context else record.Target(),
        origin=record.Origin(command=[name, *_public_words(sys.argv[1:])], user=_user()),
    )


def target_of(settings: Settings) -> record.Target:
    """The lab never takes a cluster's name, or a forgotten context would pass for that cluster."""
    if settings.context:
        return record.Target(name=settings.display_name or name_of(settings))
    shown = f" ({settings.display_name})" if settings.display_name else ""
    return record.Target(name=record.LAB + shown, embedded=True)


def add_request(origin: record.Origin, suite: Suite, settings: Settings) -> None:
    origin.reference = scrubbed(settings.reference or "")
    origin.selection = list(map(scrubbed, suite.selection))
    add_settings(origin, settings)
    # A rerun of a part must not take the place of the whole run's reports or metrics.
    defines = {**suite.defines, "reports": RERUN_FOLDER}
    if settings.pushgateway:
        defines["pushgateway"] = "off"
    pairs = (_public_define(f"{key}={value}") for key, value in defines.items())
    origin.rerun_options = [word for pair in pairs for word in ("-D", pair)]
    folder = suite.folder.resolve()
    if folder != (Path.cwd() if Path("features").is_dir() else ROOT):
        origin.suite = os.path.relpath(folder)


def add_settings(origin: record.Origin, settings: Settings) -> None:
    origin.settings = {
        key: LEFT_OUT if text and _is_a_command(key) else scrubbed(text)
        for key, text in as_text(settings).items()
    }


def _is_a_command(setting: str) -> bool:
    """A command line may hold a credential in a form that no pattern knows."""
    return setting.endswith(".command")


def add_cluster(run: record.Run, client: Client, facts: ClusterFacts, settings: Settings) -> None:
    """Record the cluster's identity and add-ons. A read that is refused does not stop the run."""
    add_settings(run.origin, settings)  # the embedded lab brings some of its own
    with suppress(ApiError):
        review = client.request(
            "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", _WHO_AM_I
        )
        run.origin.cluster_user = review["status"]["userInfo"].get("username", "")
    identify(run.target, client)
    with suppress(ApiError):
        workloads = chain(facts.daemon_sets, facts.inventory.team_objects(kinds.DEPLOYMENT))
        run.add_ons = [
            record.AddOn(role=role, name=name, version=version)
            for role, name, version in sorted(add_ons(workloads))
        ]


def identify(target: record.Target, client: Client) -> None:
    target.server = client.connection.server
    with suppress(ApiError):
        system = client.find(kinds.NAMESPACE, "kube-system")
        target.uid = system.uid if system else ""


def simulated_by_provider(facts: ClusterFacts) -> list[str]:
    with suppress(KubevetError):  # The scenarios' plans have the same error.
        if facts.active_provider and facts.active_provider.simulated:
            return [facts.active_provider.simulated]
    return []


def _public(word: str) -> str:
    parts = word.split("=")
    for count, part in enumerate(parts[:-1], 1):
        if names_credential(part) or _is_a_command(part):
            return scrubbed("=".join([*parts[:count], LEFT_OUT]))
    return scrubbed(word)


def _public_define(define: str) -> str:
    """A team's own setting may hold anything, so its value is never shown."""
    key, equals, _ = define.partition("=")
    is_ours = key.split(".")[0] in (*Settings.model_fields, "settings")
    return _public(define) if is_ours or not equals else scrubbed(f"{key}={LEFT_OUT}")


def _public_words(words: list[str]) -> Iterator[str]:
    for earlier, word in pairwise(["", *words]):
        if found := re.fullmatch(r"(?s)(-D|--define=)(.+)", word):
            yield found[1] + _public_define(found[2])
        else:
            yield _public_define(word) if earlier in ("-D", "--define") else _public(word)


def _user() -> str:
    """In CI, the user is whoever started the job."""
    name = os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN")
    try:
        name = name or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = f"uid {os.getuid()}"
    return f"{name} on {socket.gethostname()}"
