"""The life of a run: settings, target, plans, scenarios, teardown, reports, exit status."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial, wraps
from typing import Any

from kubevet import interrupts
from kubevet.errors import KubevetError
from kubevet.planning.demand import DeclaredStep
from kubevet.planning.needs import WHOLE_CLUSTER
from kubevet.registry import check_names_in
from kubevet.report import earlier, record
from kubevet.report.text import printable
from kubevet.report.verdict import sweep_command
from kubevet.run import acceptances, cloud_audit, provenance
from kubevet.run.behave_adapter.errors import cause_of
from kubevet.run.behave_adapter.steps import declared, wrap_steps
from kubevet.run.behave_adapter.suite import Suite
from kubevet.run.cases import Case, plan_unselected, planner_for, select, select_and_plan
from kubevet.run.conclusions import conclude
from kubevet.run.estimate import estimate
from kubevet.run.lingering import Lingering
from kubevet.run.mistakes import check_suite
from kubevet.run.output import outlast_output, say
from kubevet.run.reports import Reports
from kubevet.run.scenario_run import ScenarioRun
from kubevet.run.schedule import USED_UP, Schedule
from kubevet.run.scope import check_scope
from kubevet.run.teardowns import Teardowns
from kubevet.run.watchdog import watchdog
from kubevet.scenario import doorkeeper
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.outliving import still_there
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.sweep import release_all, sweep_sandbox
from kubevet.scenario.teardown import ServerAway, Spared
from kubevet.scenario.templates import Templates
from kubevet.scenario.waits import Progress
from kubevet.settings import Settings, read_settings, validate
from kubevet.target import check_tables, cloud_of_lab, open_target, require_one_target
from kubevet.upgrades.candidates import setting_of
from kubevet.upgrades.proposal import require_a_change


def run_of(suite: Suite) -> "Run":
    run: Run = suite.run or Run(suite)
    suite.run = run
    return run


def break_off(suite: Suite, error: BaseException) -> None:
    run_of(suite).break_off(error)


class Run:
    """It is also one of behave's reporters, so that `end` is called after every hook."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.record = provenance.new_record(suite.defines.get("context"))
        self.cases: list[Case] = []
        self.session: Session | None = None
        self.schedule: Schedule
        self.teardowns: Teardowns
        """These two are set together with the session."""
        self.jobs = 1
        self.current: ScenarioRun | None = None
        self.reports = Reports(suite.defines)
        self.announce: Callable[[Case], None] = self._has_ended
        """This is called with each case that has ended."""
        self.show: Callable[[Case], None] = lambda case: None
        self.label_progress = False
        self._by_scenario: dict[int, Case] = {}
        self._unselected: list[tuple[str, record.Scenario]] = []
        self._ending = False
        self._broken_by = ""
        self._began = time.monotonic()
        self._closing = ExitStack()

    def start(self) -> None:
        self.suite.add_reporter(self)
        outlast_output()
        interrupts.install()
        try:
            with interrupts.outright():
                self._prepare()
        except interrupts.Interrupted:
            pass
        except KubevetError as error:
            self.record.error = scrubbed(str(error))
        except Exception as error:
            self.record.error = scrubbed(f"kubevet could not start: {cause_of(error)}")
        finally:
            if self.session is None:
                self.suite.run_nothing(only_reporter=self)

    def _prepare(self) -> None:
        tables: list[str] = []
        written = read_settings(self.suite.defines, tables)
        require_one_target(self.suite.defines, written)
        settings = validate(written)
        self.record.target = target = provenance.target_of(settings)
        provenance.add_request(self.record.origin, self.suite, settings)
        warnings = [*self.reports.use(settings), *check_tables(tables, settings.context)]
        judged = f"the cluster {target.name}"
        if target.embedded:
            judged = f"{target.name}: a real control plane with a simulated cloud"
        say(f"kubevet run {self.record.id} judges {judged}")
        check_names_in(settings)
        require_a_change(settings)
        self.record.candidate = setting_of(settings)
        if settings.with_shipped:
            self.suite.add_shipped()
        for warning in (*warnings, *check_suite(self.suite)):
            self.warn(warning)
        self.record.features, self.cases = select(self.suite, settings)
        check_scope(settings.scope, self.record.scenarios, self.suite)
        if settings.context:
            target.options = ["--context", settings.context]
            if capi := settings.capi.cluster:
                target.options += ["-D", f"capi.cluster={capi}"]
                target.options += ["-D", f"capi.namespace={settings.capi.namespace}"]
            interrupts.exit_message = (
                f"Left at once. To clean up: {sweep_command(self.record)} --yes"
            )
        # A name may be that of a row which only the cluster supplies.
        if not (self.cases or self.suite.selects_by_name):
            self.reports.begin(self.record)
            return
        reads_cloud = any("cloud" in case.demand.capabilities for case in self.cases)
        with ThreadPoolExecutor(1) as meanwhile:  # The lab's start is mostly waiting.
            begun = meanwhile.submit(self.reports.begin, self.record)
            if settings.context:
                begun.result()  # A run that has reached a cluster always leaves a record.
            opened = open_target(written, self._closing, reads_cloud=reads_cloud)
        begun.result()
        client = opened.client
        planner = planner_for(self.suite, client, opened.settings)
        facts = planner.facts
        self.record.origin.program = list(opened.program)
        target.server, target.version = client.connection.server, client.version
        target.real, target.simulated, target.faults = opened.real, opened.simulated, opened.faults
        self.record.features, self.cases = select_and_plan(self.suite, planner)
        if any(case.plan.nodes for case in self.cases):
            target.simulated += provenance.simulated_by_provider(facts)
        self._unselected = plan_unselected(self.suite, planner)
        names = {each.name for each in (*self.record.scenarios, *(s for _, s in self._unselected))}
        self.record.accept = acceptances.recorded(settings.accept, names)
        provenance.add_cluster(self.record, client, facts, opened.settings)
        if not all(case.plan.skip or case.plan.error for case in self.cases):
            before = earlier.runs_before(self.record, self.reports.folder).values()
            figures = estimate(self.cases, facts, opened.settings, self.jobs, before)
            say(f"Estimate: {figures}{', if this host keeps up' if target.embedded else ''}")
        wrap_steps(self._wrapped)
        for case in self.cases:
            self._by_scenario[id(case.entry.scenario)] = case
            case.entry.repeat_while(partial(self._tries_again, case))
        templates = Templates([self.suite.folder / "templates", ROOT / "templates"])
        session = Session(
            self.record.id,
            client,
            opened.settings,
            facts,
            templates,
            self.suite.folder,
            opened.check,
            cloud_of_lab(client, opened.settings),
            planner.candidate,
        )
        self.schedule = Schedule(
            self.cases, opened.settings, self.jobs, Lingering(session, self.cases)
        )
        self.teardowns = Teardowns(session, self.schedule)
        if any(case.demand.pods and not case.plan.skip for case in self.cases):
            # List the pods before any worker is forked, so that the workers share the list.
            with suppress(KubevetError):
                _ = session.constrained_pods
        if settings.context and not settings.keep:
            seconds = settings.timeouts.seconds("teardown")
            self._closing.enter_context(watchdog(target.options, self.record.id, seconds))
        self.session = session

    def _takes_leases(self, settings: Settings) -> bool:
        """A step may take the CNI's Lease even where no tag has announced it."""
        return any(c.plan.locks or c.plan.share for c in self.cases) or "cni" in settings.allow

    def warn(self, text: str) -> None:
        text = scrubbed(text)
        self.record.warnings.append(text)
        say(f"Warning: {printable(text)}")

    def sandbox_numbers(self, case: Case) -> tuple[int, int]:
        """Return the numbers of the sandboxes for its first and its second try."""
        return case.number, case.number + len(self.cases)

    def _wrapped(self, function: Any) -> Any:
        @wraps(function)
        def step(*args: Any, **kwargs: Any) -> None:
            if self.current:
                called = DeclaredStep(function.__name__, declared(function), kwargs)
                self.current.call_step(partial(function, *args, **kwargs), called)
                return
            try:
                function(*args, **kwargs)
            except KubevetError as error:
                raise AssertionError(error) from None  # which behave shows without a traceback

        return step

    def begin(self, context: Any, scenario: Any) -> None:
        case = self._by_scenario.get(id(scenario))
        if self.session is None or case is None:
            return
        try:
            self._make_room(case)
        except interrupts.Interrupted:
            self.suite.abort()
            return
        first, second = self.sandbox_numbers(case)
        self.current = running = ScenarioRun(
            self.session, case, second if case.first_try else first
        )
        context.kubevet_sandbox = running.box
        running.box.progress_label = f"{case.result.name}: " if self.label_progress else ""
        context.add_cleanup(self._conclude, running)
        if case.plan.skip:
            case.skip_as_planned()

    def _make_room(self, case: Case) -> None:
        """Earlier scenarios' nodes count against `max_nodes` until they are gone."""
        interrupts.check()
        if case.first_try:
            self._reserve(case)
        elif not case.allotment:  # Under --jobs, the parent has already given it one.
            if case.plan.node_count:  # a hook may have skipped the scenario that one was kept for
                self._retire_idle_pools(but_for=case)
            _until(lambda: WHOLE_CLUSTER not in case.plan.locks or not self.teardowns.busy)
            _until(partial(self.schedule.start, case))

    def _reserve(self, case: Case) -> None:
        progress = Progress(f"{case.result.name}: ", self.teardowns.session.settings.lifetime)
        waiting = partial(progress.report, "waiting for room under max_nodes")

        def is_settled() -> bool:
            if (granted := self.teardowns.reservations.reserve(case.number)) is None:
                case.plan = USED_UP
            return granted is not False

        _until(is_settled, waiting)

    def _retire_idle_pools(self, but_for: Case | None = None) -> None:
        for case in self.schedule.give_up_idle_pools(but_for):
            self.teardowns.retire(case, self.schedule.retired[case.number])

    def _conclude(self, running: ScenarioRun) -> None:
        self.current = None
        try:
            running.end()
            result = running.case.result
            result.ended_after = time.monotonic() - self._began
            result.accepted = acceptances.in_force(self.record, result) if result.red else None
            if result.red and not result.accepted:
                acceptances.offer_entry(self.record, result)
        finally:
            self.teardowns.follow(running)
        if not running.case.deserves_second_try:
            self.announce(running.case)

    def _has_ended(self, case: Case) -> None:
        if case.result.red:
            self.reports.keep_failures(self.record)
        self.show(case)

    def _tries_again(self, case: Case) -> bool:
        """An inconclusive scenario is tried again, once all of its first try is gone."""
        if not (case.deserves_second_try and self.teardowns.has(case)):
            return False
        remains = self.teardowns.problems(case)
        if remains or interrupts.received or self.suite.aborted or case.entry.has_failed:
            why = (
                "its teardown left something" if remains else "a signal or a failed hook came first"
            )
            case.result.notes.append(f"Not tried again, as {why}.")
            self.teardowns.reservations.free(case.number)
            self.announce(case)
            return False
        case.start_over()
        return True

    def feature(self, _: object) -> None:
        """behave calls this on every reporter."""

    def break_off(self, error: BaseException) -> None:
        """End properly, although behave is on its way out and will call nothing more."""
        if self._ending:
            return
        outlast_output()
        if isinstance(error, KeyboardInterrupt):
            interrupts.received = interrupts.received or signal.SIGINT
        elif self.session:
            self._broken_by = scrubbed(f"The run broke off: {cause_of(error)}")
        else:
            self.record.error = self.record.error or scrubbed(cause_of(error))
        try:
            if running := self.current:
                self._conclude(running)
                running.case.result.status, running.case.result.message = "error", self._broken_by
        finally:
            self.end()

    def end(self) -> None:
        """Wait until all is gone, write the reports, and leave with the run's exit status."""
        run, self._ending = self.record, True
        try:
            with self._closing:
                if self.session:
                    self._retire_idle_pools()
                    run.leftovers += self.teardowns.problems()
                    self._leave(self.session)
        except Exception as error:
            run.leftovers.append(cause_of(error))
        run.leftovers = list(dict.fromkeys(map(scrubbed, run.leftovers)))
        self._record_unfinished()
        run.signal, run.seconds = interrupts.received, time.monotonic() - self._began
        for each in run.scenarios:
            ours = each.red and each.message != self._broken_by
            each.accepted = acceptances.in_force(run, each) if ours else None
        if self.session and not run.error:
            standing, settings = self.reports.standing_before(run), self.session.settings
            conclude(run, self._unselected, standing, self.reports.baseline, settings)
        status = self.reports.finish(run)
        if status or any(each.accepted for each in run.scenarios):  # behave would exit with 1
            raise SystemExit(status)

    def _leave(self, session: Session) -> None:
        """Put back what was changed for the whole run, and name the nodes that outlive it."""
        run = self.record
        away = any(isinstance(line, ServerAway) for line in run.leftovers)
        if self._takes_leases(session.settings):
            seconds = 0 if away else session.settings.timeouts.seconds("teardown")
            run.leftovers += release_all(session.client, run.id, seconds)
        has_doorkeeper = any(case.plan.has_own_pool for case in self.cases)
        keeps_a_node = session.settings.keep and any(
            case.plan.has_own_pool and case.result.red for case in self.cases
        )
        if has_doorkeeper and not (keeps_a_node or away or run.target.embedded):
            run.leftovers += sweep_sandbox(session, doorkeeper.SANDBOX_NUMBER)
        run.outliving = [str(line) for line in run.leftovers if isinstance(line, Spared)]
        run.leftovers = [line for line in run.leftovers if not isinstance(line, Spared)]
        launched = sorted({name for each in run.scenarios for name in each.launched})
        if away:
            run.outliving += [f"{name}, as far as is known" for name in launched]
        elif not run.target.embedded:
            run.outliving += still_there(session.client, launched, run.id)
        if not away:
            run.cloud = cloud_audit.audit(session, run)

    def _record_unfinished(self) -> None:
        """Record the scenarios that never began, and failures in a suite's own hooks."""
        if self.record.error:
            self.record.features = []
            return
        stopped = self.suite.stops_at_first_failure and any(
            c.ended and c.result.status != "passed" for c in self.cases
        )
        for case in self.cases:
            if not case.ended and stopped and not interrupts.received:
                case.entry.skip("an earlier scenario failed, and --stop was given")
            if not case.ended or (case.result.status == "passed" and case.entry.has_failed):
                case.take_result()
                if self._broken_by and case.result.red:
                    case.result.message = self._broken_by
        if self._broken_by and not any(c.result.message == self._broken_by for c in self.cases):
            if any(case.result.red for case in self.cases):  # an error would hide their results
                self.warn(self._broken_by)
            else:
                self.record.error = self._broken_by
        if self.suite.hook_failed and not self.record.exit_status:
            self.record.error = (
                "A hook in the suite's own environment.py failed; see the output above."
            )


def _until(granted: Callable[[], bool], meanwhile: Callable[[], None] = lambda: None) -> None:
    while not granted():
        meanwhile()
        interrupts.check()
        time.sleep(0.1)
