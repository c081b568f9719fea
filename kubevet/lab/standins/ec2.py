"""EC2's three Describe calls over the lab's inventory, on loopback. Any other call is refused."""

import secrets
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, takewhile
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from kubevet.cluster.objects import Json
from kubevet.lab.standins.decisions import decision
from kubevet.lab.standins.inventory import BRANCH, Inventory, Resource

LAG_SECONDS = 1
"""EC2 is eventually consistent: it shows a creation or a deletion only after this delay."""
VPC, ROOT_DEVICE = "vpc-0lab", "/dev/xvda"
# By call: the start of the ids, the filter for one, and the list in the answer.
_CALLS = {
    "DescribeInstances": ("i", "instance-id", "reservationSet"),
    "DescribeNetworkInterfaces": ("eni", "network-interface-id", "networkInterfaceSet"),
    "DescribeVolumes": ("vol", "volume-id", "volumeSet"),
}


class Refusal(Exception):
    """An HTTP status, an error code and a message."""


@decision
def refusal(call: str) -> Refusal | None:
    return None


def state_of(resource: Resource) -> str:
    """The resource's state in EC2's terms; empty if EC2 does not list it."""
    past, instance = time.time() - LAG_SECONDS, resource.id.startswith("i-")
    if resource.created > past:
        return ""
    if resource.deleted and resource.deleted <= past:
        return "terminated" if instance else ""
    if instance:
        return "shutting-down" if resource.deleted else "running"
    if resource.deleted and resource.id.startswith("vol-"):
        return "deleting"
    return "in-use" if resource.instance else "available"


def _attached_to(resource: Resource) -> str:
    """The id of the instance. A branch interface is attached to a trunk, and so has none."""
    return "" if resource.description == BRANCH else resource.instance


def _described(resource: Resource, state: str) -> Json:
    created = datetime.fromtimestamp(resource.created, UTC).isoformat()
    tags = {"tagSet": [{"key": key, "value": value} for key, value in resource.tags.items()]}
    host = _attached_to(resource)
    if resource.id.startswith("i-"):
        own = {"instanceId": resource.id, "instanceState": {"name": state}, "launchTime": created}
        own["placement"] = {"availabilityZone": resource.zone}
        own["subnetId"] = resource.subnet
        return {"instancesSet": [own | tags | {"rootDeviceName": ROOT_DEVICE, "vpcId": VPC}]}
    if resource.id.startswith("vol-"):
        disk = {"volumeId": resource.id, "status": state, "createTime": created}
        attached = [{"instanceId": host, "device": ROOT_DEVICE}] if host else []
        return disk | tags | {"attachmentSet": attached}
    return {
        "networkInterfaceId": resource.id,
        "status": state,
        "description": resource.description,
        "subnetId": resource.subnet,
        "privateIpAddress": resource.address,
        "groupSet": [{"groupId": each} for each in resource.groups],
        **({"attachment": {"instanceId": host}} if host else {}),
        **tags,
    }


def _numbered(form: dict[str, str], pattern: str) -> Iterator[str]:
    return takewhile(bool, (form.get(pattern.format(n), "") for n in count(1)))


def _meets(resource: Resource, state: str, form: dict[str, str], by_id: str) -> bool:
    traits = {
        by_id: resource.id,
        "attachment.instance-id": _attached_to(resource),
        "addresses.private-ip-address": resource.address,
        "status": state,
        "vpc-id": VPC,
    }
    for number, name in enumerate(_numbered(form, "Filter.{}.Name"), 1):
        if not (name in traits or name.startswith("tag:")):
            raise Refusal(400, "InvalidParameterValue", f"The filter '{name}' is invalid")
        value = traits.get(name) or resource.tags.get(name.removeprefix("tag:"))
        wanted = _numbered(form, f"Filter.{number}.Value.{{}}")
        if not (value and any(fnmatchcase(value, each) for each in wanted)):
            return False
    return True


def answer(inventory: Inventory, form: dict[str, str]) -> Json:
    if (call := form.get("Action", "")) not in _CALLS:
        raise Refusal(400, "InvalidAction", f"The lab's cloud does not answer {call}")
    if refused := refusal(call):
        raise refused
    if form.get("DryRun") == "true":
        raise Refusal(412, "DryRunOperation", "Request would have succeeded")
    prefix, by_id, listed = _CALLS[call]
    states = ((each, state_of(each)) for each in inventory.all(prefix))
    found = [_described(r, state) for r, state in states if state and _meets(r, state, form, by_id)]
    return {f"{call}Response": {listed: found}}


def _xml(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(part)}</{name}>" for name, part in value.items())
    if isinstance(value, list):
        return "".join(_xml({"item": each}) for each in value)
    return escape(str(value))


class Ec2(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, inventory: Inventory) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.inventory, self.key = inventory, secrets.token_hex(10)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Ec2

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        try:
            # Without this check, a client of a stopped lab could reach another lab that has its
            # port.
            if f"Credential={self.server.key}/" not in self.headers.get("Authorization", ""):
                raise Refusal(401, "AuthFailure", "These credentials are not the lab's")
            status, content = 200, answer(self.server.inventory, form)
        except Refusal as refused:
            status, code, message = refused.args
            content = {"Response": {"Errors": {"Error": {"Code": code, "Message": message}}}}
        self.send_response(status)
        body = _xml(content).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass
