"""Objects and identities that the cluster layer's tests make on a control plane."""

import secrets
import threading

from kubevet.cluster import kinds
from kubevet.cluster.client import Client
from kubevet.cluster.connection import Connection
from kubevet.cluster.informer import Informer


class Watched(Informer):
    """An informer that a test can wait on; `also` is called at each change."""

    def __init__(self, *args, **options):
        self.also = lambda: None
        self._news = threading.Condition()
        super().__init__(*args, changed=self._tell, **options)

    def names(self):
        return sorted(obj.name for obj in self())

    def until(self, holds):
        with self._news:
            assert self._news.wait_for(holds, 60), f"The informer saw {self.history()}"

    def _tell(self):
        self.also()
        with self._news:
            self._news.notify_all()


def manifest(kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def new_namespace(client):
    return client.create(manifest(kinds.NAMESPACE, f"test-{secrets.token_hex(4)}")).name


def config_map(name, namespace, labels=None, **data):
    return manifest(kinds.CONFIG_MAP, name, namespace, labels, data=data)


def account_token(client, namespace, name):
    """The token of a new service account, which may do nothing yet."""
    account = client.create(manifest(kinds.SERVICE_ACCOUNT, name, namespace))
    return client.request("POST", f"{account.path}/token", {"spec": {}})["status"]["token"]


def reader(plane, namespace, *verbs):
    """A user entry that may use these verbs on the namespace's config maps, and no others."""
    user = {"token": account_token(plane.client, namespace, "reader")}
    group = "rbac.authorization.k8s.io"
    common = {"apiVersion": f"{group}/v1", "metadata": {"name": "reader", "namespace": namespace}}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}
    binding = {
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}],
    }
    plane.client.create(common | {"kind": "Role", "rules": [rule]})
    plane.client.create(common | {"kind": "RoleBinding"} | binding)
    client = Client(Connection(plane.cluster, user))
    plane.wait(lambda: client.send("GET", kinds.CONFIG_MAP.path(namespace)), "role binding")
    return user


def whoami(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    answer = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    return answer["status"]["userInfo"]
