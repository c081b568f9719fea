"""What the server's own schema says of a field that an object lacks."""

from functools import cache

from kubevet.cluster.client import Client
from kubevet.cluster.errors import ApiError
from kubevet.cluster.objects import Json, Kind, Obj, api_root, dig


def is_omitted_zero(client: Client, obj: Obj, path: str) -> bool:
    """Whether the field is absent because it is 0.

    That is true only of a number that the schema has, in a status that is up to date.
    """
    first, *rest = path.split(".")
    if first != "status" or not obj.status:
        return False
    if _type(client, obj.kind, path) not in ("integer", "number"):
        return False
    counts_generations = _type(client, obj.kind, "status.observedGeneration")
    current = obj.status.get("observedGeneration", 0) >= obj.metadata.get("generation", 0)
    return isinstance(obj.get("status", *rest[:-1]), dict) and (current or not counts_generations)


@cache
def _schemas(client: Client, api_version: str) -> Json:
    try:
        document = client.request("GET", f"/openapi/v3{api_root(api_version)}")
        return dict(document["components"]["schemas"])
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return {}


@cache
def _type(client: Client, kind: Kind[Obj], path: str) -> str:
    schemas = _schemas(client, kind.api_version)
    named = (
        s
        for s in schemas.values()
        for k in s.get("x-kubernetes-group-version-kind", [])
        if (k["group"], k["kind"]) == (kind.group, kind.name)
    )
    schema: Json = next(named, {})
    for key in path.split("."):
        schema = dig(schema, "properties", key, default={})
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            schema = schemas[reference.rpartition("/")[2]]
    return str(schema.get("type", ""))
