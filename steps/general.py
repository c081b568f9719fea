"""Steps for any template, resource or field that no other step covers."""

from typing import Any

from behave import step, then
from behave.runner import Context

from kubevet.cluster import kinds
from kubevet.cluster.errors import ApiError
from kubevet.cluster.informer import Informer
from kubevet.cluster.objects import Event, Obj
from kubevet.discovery.extension import custom_kinds
from kubevet.errors import KubevetError, nearest
from kubevet.planning.demand import Use, needs
from kubevet.planning.props import Prop
from kubevet.scenario import Every, Sandbox, checks, matcher, sandbox
from kubevet.scenario.fields import as_value, field_that
from kubevet.scenario.workloads import one_successor

RESOURCE = 'the {kind:Kind} "{name:Name}"'


def values_for(context: Context, template: str) -> dict[str, Any]:
    """Read the step's table. A value is text, unless it reads as JSON: 3, true, ["a"]."""
    if context.table is None:
        return {}
    if len(context.table.headings) != 2 or context.table.headings[1] != "value":
        raise KubevetError("The table of values needs two columns: | name | value |")
    values = {name: as_value(text) for name, text in context.table}
    sandbox(context).session.templates.refuse_unused(template, values)
    return values


def watched(box: Sandbox, kind: str, name: str) -> Informer[Obj]:
    """`kind` is one that the scenario made, a common one, or `group/version/Kind`."""
    api_version, _, kind = kind.rpartition("/")
    namespace, _, name = name.rpartition("/")
    common = [*kinds.KNOWN.values(), *custom_kinds(box.extensions)]
    known = {each.name: each for each in (*common, *(obj.kind for obj in box.made.values()))}
    if api_version:
        known[kind] = box.client.kind_of({"apiVersion": api_version, "kind": kind})
    elif kind not in known:
        raise KubevetError(f"Write the kind {kind} as group/version/{kind}. {nearest(kind, known)}")
    return box.named(
        known[kind], name, (namespace or box.namespace) if known[kind].namespaced else None
    )


@step('the template "{template}" is applied')
@needs(use=Use.EXCLUSIVE, opaque=True)
def apply_template(context: Context, template: str) -> None:
    """It takes a table of `name` and `value`, if the template has variables."""
    sandbox(context).apply_for_a_feature(template, values_for(context, template))


@step(RESOURCE + " is deleted")
@needs(gives=(Prop.DISPLACEMENT,), besides=one_successor)
def delete(context: Context, kind: str, name: str) -> None:
    """The object must be one that the scenario made, or be in the scenario's namespace."""
    box = sandbox(context)
    for obj in box.eventually(watched(box, kind, name), Every(checks.present()), within="reaction"):
        box.remove(obj)


@then(RESOURCE + ' comes to have "{path}" {relation:Relation} "{value}"')
@then(RESOURCE + ' comes to have "{path}" {relation:Relation} "{value}" within {within:Time}')
def comes_to_have(
    context: Context,
    kind: str,
    name: str,
    path: str,
    relation: str,
    value: str,
    within: str = "start",
) -> None:
    """The path is JMESPath. If it finds a list, each item is compared, except by `containing`.

    Without `within`, the deadline is `timeouts.start`.
    """
    box = sandbox(context)
    wanted = Every(field_that(path, relation, value, box.client, box.written))
    box.eventually(watched(box, kind, name), wanted, within=within, patient=True)


@then(RESOURCE + ' keeps "{path}" {relation:Relation} "{value}"')
@then(RESOURCE + ' keeps "{path}" {relation:Relation} "{value}" for {during:Time}')
def keeps(
    context: Context,
    kind: str,
    name: str,
    path: str,
    relation: str,
    value: str,
    during: str = "quiet",
) -> None:
    """Without `for`, the window is `hold.quiet`."""
    box = sandbox(context)
    box.consistently(
        watched(box, kind, name),
        Every(field_that(path, relation, value, box.client, box.written)),
        during=during,
    )


@then(RESOURCE + " is gone")
def is_gone(context: Context, kind: str, name: str) -> None:
    """A terminating object is not gone. The step fails for a name that the scenario never saw."""
    box = sandbox(context)
    source = watched(box, kind, name)
    if not any(
        name in (obj.name, obj.qualified) for obj in (*box.ever(source.kind), *box.made.values())
    ):
        raise KubevetError(f"This scenario has never seen a {kind} {name!r}. Is that its name?")
    box.eventually(source, checks.none_left(kind), within="start", patient=True)


@then('an event "{reason}" is seen for ' + RESOURCE)
@needs(use=Use.FRESH)
def event_is_seen(context: Context, reason: str, kind: str, name: str) -> None:
    box = sandbox(context)
    found = watched(box, kind, name).kind
    namespace, _, name = name.rpartition("/")
    home = (namespace or box.namespace) if found.namespaced else "default"
    about = f"involvedObject.kind={found.name},involvedObject.name={name}"
    events = box.informer(kinds.EVENT, home, fields=about)
    box.eventually(events, including(reason), within="start", patient=True)


@then('applying the template "{template}" is refused with "{words}"')
def is_refused(context: Context, template: str, words: str) -> None:
    """The template is applied as a dry run, so nothing is made if the cluster accepts it.

    A refusal for kubevet's own lack of rights, or by an overloaded server, is an error.
    """
    box = sandbox(context)
    manifests = box.render(template, **{"namespace": box.namespace} | values_for(context, template))
    try:
        box.dry_run(manifests)
        answer = None
    except ApiError as refusal:
        # A pod's PriorityClass is made first, and its refusal says nothing about the template.
        plurals = {box.client.kind_of(each).plural for each in manifests}
        about_template = refusal.request.rpartition("/")[2] in plurals
        if refusal.for_lack_of_rights or refusal.retryable or not about_template:
            raise KubevetError(f"The template {template!r} was never judged. {refusal}") from None
        answer = refusal.message
    box.now(answer, refusal_with(words), chain=())


@matcher("an event with the reason {reason}")
def including(events: list[Event], reason: str) -> str | None:
    reasons = sorted({event.reason for event in events})
    return None if reason in reasons else f"there were {', '.join(reasons) or 'none'}"


@matcher("a refusal that says {words!r}")
def refusal_with(answer: str | None, words: str) -> str | None:
    if answer is None:
        return "the cluster accepted it"
    return None if words in answer else f"it said: {answer}"
