"""A sandbox that owns nothing but a pool, which several scenarios then use."""

from kubevet.cluster.objects import Json, Obj
from kubevet.errors import Inconclusive
from kubevet.scenario.sandbox import Sandbox


class PoolOwner(Sandbox):
    """Each of those scenarios asks it for the same objects. Only the first one's are made."""

    def __init__(self, user: Sandbox, number: int, *, inherited: bool) -> None:
        super().__init__(user.session, number)
        self.inherited = inherited
        self.admission = user.admission

    def _prepare_namespace(self, namespace: str) -> None:
        if not self.inherited:
            super()._prepare_namespace(namespace)

    def _send(self, manifests: list[Json], namespace: str | None) -> list[Obj]:
        if not self.inherited:
            return super()._send(manifests, namespace)
        return [self._existing(each, self._home(each, namespace)) for each in manifests]

    def _existing(self, manifest: Json, home: str | None) -> Obj:
        kind, name = self.client.kind_of(manifest), manifest["metadata"]["name"]
        if (kind.name, name) not in self.made:
            if not (found := self.client.find(kind, name, home)) or found.terminating:
                raise Inconclusive(f"{kind.name} {name}, which an earlier scenario made, is gone")
            self.made[kind.name, name] = found
        return self.made[kind.name, name]
