"""EC2's three Describe calls, through boto3, which is imported only with `cloud.provider`."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kubevet.cluster.objects import Json
from kubevet.discovery.cloud import SimulatedCloud, Sort
from kubevet.errors import Inconclusive

POLICY_FILE = "deploy/iam-policy.json"
CALLS: dict[Sort, tuple[str, str]] = {
    "instance": ("describe_instances", "Reservations[].Instances[]"),
    "interface": ("describe_network_interfaces", "NetworkInterfaces[]"),
    "disk": ("describe_volumes", "Volumes[]"),
}
RIGHTS = {sort: f"ec2:{call.title().replace('_', '')}" for sort, (call, _) in CALLS.items()}
MOST_VALUES = 190
"""EC2 accepts at most 200 values in a request's filters."""
PAGE = 500
_PATIENCE = {"connect_timeout": 10, "read_timeout": 30, "retries": {"mode": "standard"}}
_DENIED = ("UnauthorizedOperation", "AccessDenied")
_THROTTLED = ("RequestLimitExceeded", "Throttling")


class Denied(Inconclusive):
    pass


class Ec2:
    def __init__(self, region: str | None, simulated: SimulatedCloud | None = None) -> None:
        """If `region` is None, boto3 uses its default region."""
        self._region, self._simulated = region, simulated
        self._clients: dict[int, Any] = {}

    def describe(
        self, sort: Sort, by: str, values: Collection[str], also: Mapping[str, str] | None = None
    ) -> list[Json]:
        """Search by filter, since a list of ids fails as a whole if one of them is unknown."""
        call, items = CALLS[sort]
        others = [{"Name": name, "Values": [value]} for name, value in (also or {}).items()]
        wanted, found = sorted(values), list[Json]()
        for start in range(0, len(wanted), MOST_VALUES):
            filters = [{"Name": by, "Values": wanted[start : start + MOST_VALUES]}, *others]
            with _explained(RIGHTS[sort]):
                pages = self._client.get_paginator(call).paginate(
                    Filters=filters,
                    IncludeManagedResources=True,  # or an account may hide Auto Mode's
                    PaginationConfig={"PageSize": PAGE},
                )
                found += pages.search(f"{items} || `[]`")
        return found

    def allows(self, sort: Sort) -> bool:
        try:
            with _explained(RIGHTS[sort]):
                getattr(self._client, CALLS[sort][0])(DryRun=True)
        except Denied:
            return False
        return True

    @property
    def _client(self) -> Any:
        """Each process has its own client, since a fork must not share its parent's connections."""
        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = self._connect()
        return self._clients[os.getpid()]

    def _connect(self) -> Any:
        from boto3 import Session
        from botocore.config import Config

        if not self._simulated:
            return Session(region_name=self._region).client("ec2", config=Config(**_PATIENCE))
        with _without_the_users_configuration():
            return Session(self._simulated.key, "unused", region_name="us-east-1").client(
                "ec2",
                endpoint_url=f"http://127.0.0.1:{self._simulated.port}",
                config=Config(proxies={}, **_PATIENCE),
            )


@contextmanager
def _without_the_users_configuration() -> Iterator[None]:
    """Even with keys and an endpoint given, some settings make boto3 call elsewhere, or fail."""
    theirs = {name: os.environ.pop(name) for name in [*os.environ] if name.startswith("AWS_")}
    ours = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(theirs)


@contextmanager
def _explained(right: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.parsers import ResponseParserError

    try:
        yield
    except ClientError as error:
        code = error.response["Error"].get("Code") or ""
        # Assuming a role is a call too, and its refusal is no missing right of ours.
        if not error.operation_name.startswith("Describe"):
            raise Inconclusive(f"there are no credentials for {right}: {error}") from None
        if code.startswith(_DENIED):
            raise Denied(f"EC2 denied {right}; {POLICY_FILE} grants it") from None
        if code.startswith(_THROTTLED):
            raise Inconclusive(f"EC2 throttled {right}") from None
        if code != "DryRunOperation":
            raise Inconclusive(f"EC2 refused {right}: {error}") from None
    except (BotoCoreError, ResponseParserError, ValueError, OSError) as error:
        raise Inconclusive(f"{right} could not be called: {error}") from None
