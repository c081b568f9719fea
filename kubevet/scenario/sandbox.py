"""One scenario's share of the cluster, as its steps use it: templates, changes and state."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from kubevet.cluster import kinds
from kubevet.cluster.informer import Informer
from kubevet.cluster.names import SANDBOX
from kubevet.cluster.objects import Json, Kind, Obj, Pod
from kubevet.cluster.official import official_client
from kubevet.cluster.pod_templates import pod_parts
from kubevet.diagnosis.links import Finding
from kubevet.errors import Absent, KubevetError
from kubevet.planning.plan import Plan
from kubevet.scenario import allowed, fence, rewritten_priority, team_templates
from kubevet.scenario.admission import under_rules
from kubevet.scenario.budget import MALFORMED, Budget
from kubevet.scenario.changes import require_harmless_change
from kubevet.scenario.fence_gaps import FenceGaps
from kubevet.scenario.owner import Owner
from kubevet.scenario.probe_failures import require_sound_probes
from kubevet.scenario.session import Session

S = TypeVar("S")
V = TypeVar("V", bound=Obj)


def sandbox(context: Any) -> Sandbox:
    """Return the running scenario's sandbox, from behave's context."""
    box = getattr(context, "kubevet_sandbox", None)
    if not isinstance(box, Sandbox):
        raise KubevetError(
            "This scenario has no sandbox. A before_all or before_scenario of your own "
            "must call the one of the same name in kubevet.hooks."
        )
    return box


class Sandbox(Owner):
    pool_owner: Sandbox

    def __init__(self, session: Session, number: int, plan: Plan | None = None) -> None:
        self.plan = plan or Plan()
        super().__init__(session, number)
        self.node_limit = max(1, self.plan.node_count)
        self.workloads: dict[str, list[Obj]] = {}
        """The workloads of a team's manifests, by the names that steps give them."""
        self.ran: set[str] = set()
        """The uids of the pods that a step saw running."""
        self.observed: list[Obj] = []
        """The diagnosis also reads these objects, which a step read without watching."""
        self.final_notes: list[Callable[[], None]] = [self._note_additions]
        """These write the notes that must wait until the scenario is over."""
        self.old_and_new: dict[str, tuple[str, str]] = {}
        """The reports show each trait of the node that an upgrade replaced, and of the new one."""
        self.cloud_ids: set[str] = set()
        """The ids of the cloud resources that the scenario caused, if `cloud.provider` is set."""
        self.leases: list[str] = []
        self.budget = Budget(session, self.node_limit, self.name)
        self.gate.recount = self._recount
        self.is_fenced = False
        """The pods of its manifests can reach nothing outside the scenario."""
        self.altered_policy = ""
        """The fence has changed what this policy of the team's allows between those pods."""
        self.fence_gaps = FenceGaps(self)
        self.upkeep.append(self._watch_fence)
        self.written: set[str] = set()
        """The uids of the objects that a feature's templates made. Their text is the suite's."""
        self._scripts: set[str] = set()
        self._states: dict[type[Any], Any] = {}

    def _recount(self, grown: Obj, what: str) -> None:
        if self.budget.counts(grown):
            self.budget.resize(grown, what)

    def _watch_fence(self) -> None:
        """The fence's init container gives this some seconds before the team's containers start."""
        if not self.is_fenced:
            return
        try:
            self.fence_gaps.require_none(self.all_pods())
        except Absent:
            self.delete_workloads()
            raise

    def _note_additions(self) -> None:
        pods = (pod for pod in self.ever(kinds.POD) if pod.namespace in self.namespaces)
        if added := sorted({each for pod in pods for each in self.admission.additions(pod)}):
            self.note(f"The cluster added to its pods: {', '.join(added)}.")

    def apply(self, template: str, /, *, into: str | None = None, **values: Any) -> list[Obj]:
        """Render a template, and make its objects as this scenario's own."""
        # A team's template that replaces a shipped one is applied by our own steps.
        is_for_our_steps = self.session.templates.has_shipped(template)
        return self._apply(template, into or self.namespace, values, trusted=is_for_our_steps)

    def apply_for_a_feature(self, template: str, values: Json) -> list[Obj]:
        """Even a shipped template is guarded as a team's own if a feature gives its values."""
        return self._apply(template, self.namespace, values, trusted=False)

    def _apply(self, template: str, namespace: str, values: Json, *, trusted: bool) -> list[Obj]:
        manifests = self.render(template, **{"namespace": namespace} | values)
        is_shipped, what = self.session.templates.is_shipped(template), f"the template {template!r}"
        self.admission.teams_own |= not is_shipped
        for each in manifests:
            if home := self._home(each, namespace):
                each["metadata"]["namespace"] = home
        as_rendered = deepcopy(manifests)
        try:
            if not trusted:
                self._require_inside(manifests, namespace, what)
            elif not is_shipped and namespace == self.name:
                # Some of our steps need cluster-scoped objects, whoever wrote their template.
                namespaced = [each for each in manifests if each["metadata"].get("namespace")]
                self._require_inside(namespaced, namespace, what)
            if trusted and is_shipped:
                self.budget.spend(manifests, "the step", is_ours=True)
            else:
                team_templates.require_harmless(self.session, manifests, self.made, what)
                self.budget.spend(manifests, what)
                self.budget.limit_launches(manifests, self.node_set, self.plan.has_own_pool)
                if team_templates.cut_grace_periods(self.session, manifests):
                    self.note(f"In {what}, {allowed.GRACE_WAS_CUT}.")
        except MALFORMED as error:
            # What the guards cannot read is not sent. The server can usually name the field.
            for each in as_rendered:
                self.client.create(each, dry_run=True)
            raise KubevetError(f"A field of {what} is malformed: {error}") from None
        with under_rules() if is_shipped else nullcontext():
            made = self.submit(manifests, namespace)
        if not trusted:
            self.written.update(each.uid for each in made)
        if is_shipped:
            for manifest, stored in zip(manifests, made, strict=True):
                rewritten_priority.require_kept(self, manifest, stored)
        return made

    def _require_inside(self, manifests: list[Json], namespace: str, what: str) -> None:
        made = [name for kind, name in self.made if kind == kinds.NAMESPACE.name]
        team_templates.require_inside(self.session, manifests, [namespace, *made], what)
        team_templates.require_nobody_repelled(self.session, manifests, self.node_set, what)
        has_manifests = self.plan.manifests or self.is_fenced
        if has_manifests and fence.EGRESS not in self.settings.workloads.allow:
            team_templates.require_fence_stays_shut(manifests, what)

    def dry_run_template(self, template: str, /, **values: Any) -> list[Obj]:
        """Return what admission would make of a template's objects. Nothing is stored."""
        return self.dry_run(self.render(template, **{"namespace": self.namespace} | values))

    def change(self, obj: Obj, change: Json) -> Obj:
        """Make a team's change, once a dry run has shown that it is harmless."""
        self._require_own(obj)  # Teardown would not undo a change to someone else's node.
        self._may_touch(obj)
        old, new = (self.client.patch(obj, each, dry_run=True) for each in ({}, change))
        require_harmless_change(self.session, old, new, self.made)
        if old.spec != new.spec and self.budget.counts(new):
            self.budget.resize(new)
        if old.spec != new.spec:
            self.gate.judge_change(old, change, new)
        return self.client.patch(obj, self.door.judge_change(old, change))

    def watch(self, kind: Kind[V]) -> Informer[V]:
        """Watch the scenario's own objects of that kind."""
        if kind.namespaced:
            return self.informer(kind, self.namespace)
        return self.informer(kind, labels=f"{SANDBOX}={self.name}")

    def pods(self, app: str, *, ever: bool = False) -> Callable[[], list[Pod]]:
        """Return a source of the pods labelled `app`. With `ever`, it has deleted ones too."""
        return lambda: [pod for pod in self.all_pods(ever=ever) if self.is_pod_of(app, pod)]

    def is_pod_of(self, app: str, pod: Pod) -> bool:
        if app not in self.workloads:
            return app in (pod.app, pod.labels.get("app"))
        templates = (part for each in self.workloads[app] for part in pod_parts(each.raw))
        return any(kinds.POD(each).app == pod.app for each in templates)

    def api_client(self) -> Any:
        """Return the `kubernetes` package's ApiClient for this cluster. It has no guards."""
        return official_client(self.client.connection)

    def script(self, name: str, *arguments: object) -> list[str]:
        self._scripts.add(name)
        return self.session.templates.script(name, *arguments)

    def remember(self, state: S) -> S:
        """Keep one value of its type for later steps."""
        self._states[type(state)] = state
        return state

    def recall(self, of: type[S]) -> S:
        if of not in self._states:
            raise KubevetError(f"This step needs an earlier one that sets up its {of.__name__}.")
        state: S = self._states[of]
        return state

    def remembered(self, of: type[S]) -> S | None:
        return self._states.get(of)

    def _interpret(self, finding: Finding) -> Finding:
        finding = super()._interpret(finding)
        finding = fence.as_possible_cause(finding) if self.is_fenced else finding
        finding = self.admission.interpret(finding, self.all_pods(), self.facts.platforms)
        is_unexplained = finding.link == "admitted" and not finding.cause_is_known
        # The dry runs use the scenario's PriorityClass, and a diagnosis must not make it.
        if is_unexplained and (kinds.PRIORITY_CLASS.name, self.priority_class) in self.made:
            return replace(finding, excuse=finding.excuse or self._priority_was_rewritten)
        return finding

    @cached_property
    def _priority_was_rewritten(self) -> Absent | None:
        return rewritten_priority.behind_refusal(self)

    def _require_evidence(self) -> None:
        super()._require_evidence()
        if self._scripts:
            require_sound_probes(self.all_pods(), self._scripts)
        if self.is_fenced:
            fence.require_enforced(self.all_pods(ever=True))
