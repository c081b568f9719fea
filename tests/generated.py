"""The files that are written from the code. `make generated` runs this; a test checks for drift."""

import inspect
import json
from collections import defaultdict
from pathlib import Path

import yaml
from fidelity import page as fidelity

from kubevet.discovery.extension import basic_rights, policy_kinds, powerful_rights
from kubevet.discovery.permissions import (
    FOR_AUDITS,
    FOR_DIAGNOSIS,
    FOR_MANIFESTS,
    FOR_POOL_EXPIRY,
    FOR_QUEUES,
    rights,
)
from kubevet.platforms.eks import ec2
from kubevet.registry import EXTENSIONS
from kubevet.run.phrases import readable
from kubevet.scenario.bundle import ROOT

NOTICE = "Written by `make generated` from {}; do not edit."
API = "rbac.authorization.k8s.io"
ACCOUNT = {"name": "kubevet", "namespace": "kubevet"}
ALERTS = "examples/prometheus-alerts.yml"


def role(name, rights):
    """A ClusterRole, a Role for each namespace that a right is confined to, and their bindings."""
    for namespace in dict.fromkeys(right.namespace for right in rights):
        verbs = defaultdict(dict)
        for right in (right for right in rights if right.namespace == namespace):
            verbs[right.group, right.resource, right.name][right.verb] = None
        rules = [
            (
                {"nonResourceURLs": [resource]}
                if resource.startswith("/")
                else {"apiGroups": [group], "resources": [resource]}
            )
            | {"verbs": list(allowed)}
            | ({"resourceNames": [only]} if only else {})
            for (group, resource, only), allowed in verbs.items()
        ]
        kind = "Role" if namespace else "ClusterRole"
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        yield {"apiVersion": f"{API}/v1", "kind": kind, "metadata": metadata, "rules": rules}
        yield {
            "apiVersion": f"{API}/v1",
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": API, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", **ACCOUNT}],
        }


def powerful_role():
    """In two parts that Kubernetes joins, since AKS Automatic refuses any role with nodes/proxy."""
    rights = [right for each in powerful_rights(EXTENSIONS).values() for right in each]
    whole, *others = role("kubevet-powerful", rights)
    rules, labels = whole.pop("rules"), {"kubevet.dev/part-of": "kubevet-powerful"}
    for suffix, proxies in (("kubelets", True), ("others", False)):
        metadata = {"name": f"kubevet-powerful-{suffix}", "labels": dict(labels)}
        part = [rule for rule in rules if ("nodes/proxy" in rule["resources"]) == proxies]
        yield whole | {"metadata": metadata, "rules": part}
    yield whole | {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}}
    yield from others


def manifests(documents):
    head = f"# {NOTICE.format('the rights in kubevet/')}\n"
    return head + yaml.safe_dump_all(documents, sort_keys=False, default_flow_style=None, width=120)


def chart_roles(documents, condition):
    """The same roles as a template, bound to the account in the release's namespace."""
    text = manifests(documents).replace(
        f"namespace: {ACCOUNT['namespace']}}}", "namespace: {{ quote .Release.Namespace }}}"
    )
    return f"{{{{- if and {condition} (not .Values.kubeconfigSecret) }}}}\n{text}{{{{- end }}}}\n"


def chart_alerts():
    """A chart can read only its own folder."""
    return f"# {NOTICE.format(ALERTS)}\n{(ROOT / ALERTS).read_text()}"


def iam_policy():
    """A Describe call takes no narrower resource than `*`."""
    statement = {"Effect": "Allow", "Action": [*ec2.RIGHTS.values()], "Resource": "*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]}, indent=2) + "\n"


def steps():
    from behave.runner import the_step_registry

    from kubevet.scenario.bundle import load_steps
    from kubevet.vocabulary import WORDS, register_types

    register_types()
    load_steps()
    subjects = defaultdict(list)
    for keyword, definitions in the_step_registry.steps.items():
        for each in definitions:
            module = Path(inspect.getsourcefile(inspect.unwrap(each.func))).name
            phrase = readable(each.pattern)
            word = "any" if keyword == "step" else keyword.title()
            about = " ".join((inspect.getdoc(each.func) or "").split())
            subjects[module].append(f"| {word} | `{phrase}` | {about} |")
    lines = ["# Steps", "", f"<!-- {NOTICE.format('steps/')} -->"]
    for module in sorted(subjects, key=lambda name: (name != "general.py", name)):
        title = module.removesuffix(".py").replace("_", " ").capitalize()
        purpose = (ROOT / "steps" / module).read_text().split('"""')[1]
        lines += ["", f"## {title}", "", purpose, "", "| | Step | Note |", "|---|---|---|"]
        lines += subjects[module]
    lines += ["", "## Words", "", "| In a step | Write |", "|---|---|"]
    lines += [f"| `<{name}>` | {words} |" for name, words in sorted(WORDS.items()) if words]
    return "\n".join(lines) + "\n"


def files():
    account = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ACCOUNT["namespace"]}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": ACCOUNT},
    ]
    basic = [
        *basic_rights(EXTENSIONS),
        *FOR_MANIFESTS,
        *(r for k in policy_kinds(EXTENSIONS) for r in rights("list watch", k.plural, k.group)),
        *FOR_DIAGNOSIS,
        *(right for each in FOR_AUDITS.values() for right in each),
        *FOR_POOL_EXPIRY,
        *FOR_QUEUES,
        *(r for each in EXTENSIONS for r in each.occasional_rights),
    ]
    return {
        "deploy/rbac.yaml": manifests([*account, *role("kubevet", basic)]),
        "deploy/rbac-powerful.yaml": manifests(powerful_role()),
        "deploy/chart/templates/rbac.yaml": chart_roles(
            role("kubevet", basic), ".Values.rbac.create"
        ),
        "deploy/chart/templates/rbac-powerful.yaml": chart_roles(
            powerful_role(), ".Values.rbac.create .Values.rbac.powerful"
        ),
        "deploy/chart/files/alerts.yml": chart_alerts(),
        ec2.POLICY_FILE: iam_policy(),
        "docs/steps.md": steps(),
        "docs/fidelity.md": fidelity.page(),
    }


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).write_text(text)
