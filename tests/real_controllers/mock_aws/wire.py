"""AWS's protocols, by botocore's models: a call arrives and is answered in boto3's shapes."""

import json
import threading
import traceback
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.etree.ElementTree import Element, SubElement, tostring

import botocore.session
from botocore import xform_name

IAM_VERSION = "2010-05-08"


class Refused(Exception):
    """An error code, and its message."""


@cache
def model(service):
    return botocore.session.get_session().get_service_model(service)


def _nested(form):
    tree = {}
    for path, value in parse_qsl(form, keep_blank_values=True):
        *parents, leaf = (each.lower() for each in path.split(".") if each != "member")
        branch = tree
        for each in parents:
            branch = branch.setdefault(each, {})
        branch[leaf] = value
    return tree


def _parsed(shape, tree):
    match shape.type_name:
        case "structure":
            names = {
                name: (each.serialization.get("queryName") or each.serialization.get("name", name))
                for name, each in shape.members.items()
            }
            return {
                name: _parsed(shape.members[name], tree[sent.lower()])
                for name, sent in names.items()
                if sent.lower() in tree
            }
        case "list":
            return [_parsed(shape.member, tree[index]) for index in sorted(tree, key=int)]
        case "integer" | "long":
            return int(tree)
        case "boolean":
            return tree == "true"
    return tree


def _write(element, shape, value):
    match shape.type_name:
        case "structure":
            for name, part in value.items():
                member = shape.members[name]
                _write(SubElement(element, member.serialization.get("name", name)), member, part)
        case "list":
            for part in value:
                name = shape.member.serialization.get("name", "member")
                _write(SubElement(element, name), shape.member, part)
        case "timestamp":
            element.text = value.isoformat()
        case "boolean":
            element.text = json.dumps(value)
        case _:
            element.text = str(value)


def _xml_error(service, code, message):
    root = Element("ErrorResponse" if service == "iam" else "Response")
    error = SubElement(root if service == "iam" else SubElement(root, "Errors"), "Error")
    SubElement(error, "Code").text, SubElement(error, "Message").text = code, message
    return tostring(root)


class Server(ThreadingHTTPServer):
    """The call `CreateFleet` goes to the method `create_fleet` of the first API that has one."""

    request_queue_size = 256

    def __init__(self, lock, apis, documents):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lock, self.apis, self.documents = lock, apis, documents
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.problems = []
        """Calls that it does not model, and its own faults. A run with any proves nothing."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def call(self, action, asked):
        if asked.get("DryRun"):
            raise Refused("DryRunOperation", "Request would have succeeded, but DryRun is set.")
        name = xform_name(action)
        if not (api := next((each for each in self.apis if hasattr(each, name)), None)):
            raise NotImplementedError(action)
        return getattr(api, name)(asked) or {}

    def query(self, form):
        tree = _nested(form)
        service = "iam" if tree["version"] == IAM_VERSION else "ec2"
        operation = model(service).operation_model(tree["action"])
        try:
            answer = self.call(operation.name, _parsed(operation.input_shape, tree))
        except Refused as refused:
            return 400, _xml_error(service, *refused.args)
        root = Element(f"{operation.name}Response")
        if shape := operation.output_shape:
            wrapper = shape.serialization.get("resultWrapper")
            _write(SubElement(root, wrapper) if wrapper else root, shape, answer)
        return 200, tostring(root)

    def answer(self, path, target, body):
        if path != "/":
            return 200, json.dumps(self.documents[path]).encode()
        if not target:
            return self.query(body)
        try:
            return 200, json.dumps(self.call(target.partition(".")[2], json.loads(body))).encode()
        except Refused as refused:
            code, message = refused.args
            return 400, json.dumps({"__type": code, "message": message}).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # The VPC controller cancels a request once it has the headers, so the body must come with them.
    wbufsize = 2**20

    def handle(self):
        with suppress(ConnectionError):  # a controller has hung up
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        try:
            with self.server.lock:
                status, answer = self.server.answer(self.path, self.headers["X-Amz-Target"], body)
        except Exception:
            self.server.problems.append(traceback.format_exc())
            status, answer = 501, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.send_header("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "21600")
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
