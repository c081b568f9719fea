"""The fields of a NodePool that kubevet reads. A lax definition, such as the lab's, checks none."""

from typing import Annotated, Literal

from pydantic import BaseModel, StrictInt, StringConstraints, ValidationError

from kubevet.cluster import kinds
from kubevet.cluster.objects import Obj


class _Requirement(BaseModel):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: list[str] = []


class _Taint(BaseModel):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class _Reference(BaseModel):
    group: str
    kind: str
    name: str


class _NodeClaimSpec(BaseModel):
    nodeClassRef: _Reference
    requirements: list[_Requirement]
    taints: list[_Taint] = []
    startupTaints: list[_Taint] = []


class _Metadata(BaseModel):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(BaseModel):
    metadata: _Metadata = _Metadata()
    spec: _NodeClaimSpec


class _Budget(BaseModel):
    nodes: Annotated[str, StringConstraints(pattern=r"^((100|[0-9]{1,2})%|[0-9]+)$")] = "10%"
    reasons: list[str] = []


class _Disruption(BaseModel):
    budgets: list[_Budget] = []


class _Spec(BaseModel):
    template: _Template
    disruption: _Disruption = _Disruption()
    limits: dict[str, str | int] = {}
    weight: StrictInt = 0
    replicas: StrictInt = 0


def why_malformed(obj: Obj) -> str:
    if not (obj.spec and isinstance(obj.spec, dict)):
        return "it has no spec"
    try:
        if obj.kind is kinds.NODE_POOL:
            _Spec.model_validate(obj.spec)
    except ValidationError as error:
        problems = (f"spec.{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return "; ".join(problems)
    return ""
