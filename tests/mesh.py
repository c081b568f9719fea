"""A webhook on loopback that changes the objects in kubevet's namespaces, whatever they ask for."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROBE = {"metadata": {"name": "probe", "namespace": "default"}}
PROBE |= {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "c", "image": "i"}]}}


@contextmanager
def mutating(site, patch, *, group="", resource="pods"):
    """`patch` is a JSON patch. The probe, a pod, shows when the webhook is in force."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen = {"op": "add", "path": "/spec/hostname", "value": "mutated"}
            is_pod = review["request"]["kind"]["kind"] == "Pod"
            changes = [*patch * (resource == "pods"), seen] if is_pod else patch
            encoded = base64.b64encode(json.dumps(changes).encode()).decode()
            verdict = {"uid": review.pop("request")["uid"], "allowed": True, "patch": encoded}
            body = json.dumps(review | {"response": verdict | {"patchType": "JSONPatch"}})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    folder, tls = site.lab.folder, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        pods = {
            "apiGroups": [*{"", group}],
            "apiVersions": ["v1"],
            "resources": [*{"pods", resource}],
        }
        system = {"key": "kubernetes.io/metadata.name", "operator": "NotIn"}
        hook = {
            "name": "mesh.lab.invalid",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "namespaceSelector": {"matchExpressions": [system | {"values": ["kube-system"]}]},
            "rules": [pods | {"operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode((folder / "ca.pem").read_bytes()).decode(),
            },
        }
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "mesh"}}
        head["kind"] = "MutatingWebhookConfiguration"
        made = site.client.create(head | {"webhooks": [hook]})
        site.lab.wait(lambda: "hostname" in site.client.create(PROBE, dry_run=True).spec, "mesh")
        try:
            yield
        finally:
            site.client.delete(made)
            server.shutdown()
