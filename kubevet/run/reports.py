"""One run's use of the reports folder, which never shows an earlier result as this one's."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report import archive, earlier, pushgateway
from kubevet.report.files import INDEX, RECORD, folder_for, write_reports
from kubevet.report.record import Run
from kubevet.report.standing import Standing
from kubevet.report.terminal import closing_words
from kubevet.report.text import printable, tidied
from kubevet.run.output import say
from kubevet.settings import Settings
from kubevet.settings.loading import reports_folder

UNFINISHED = "The run is still under way, or it ended before it could clean up and report."


class Reports:
    def __init__(self, defines: Mapping[str, str]) -> None:
        self.folder = reports_folder(defines)
        self.baseline: Run | None = None
        self.earlier_seconds: dict[str, float] = {}
        self._settings = Settings()
        self._cleared = False
        self._baseline_folder: Path | None = None
        self._taken_over: list[Path] = []

    def use(self, settings: Settings) -> list[str]:
        """Take the folder and the baseline from the settings, and return any warnings."""
        self.folder, self._settings = Path(settings.reports), settings
        if settings.baseline:
            path = Path(settings.baseline)
            if settings.context and not os.path.exists(path / RECORD):  # noqa: PTH110
                own = path / folder_for(settings.context)
                if os.path.exists(own / RECORD):  # noqa: PTH110
                    path = own
                elif os.path.exists(path / INDEX):  # noqa: PTH110
                    return [f"The baseline {path} has no run of {settings.context}."]
            self.baseline = earlier.read_baseline(path)
            self._baseline_folder = path.parent if path.suffix == ".json" else path
        return []

    def standing_before(self, run: Run) -> Standing:
        """Read what earlier runs left, and settle the baseline now that the cluster is known."""
        own = earlier.runs_before(run, self.folder)
        self._taken_over, runs = list(own), list(own.values())
        named, folder = self.baseline, self._baseline_folder
        is_own = bool(folder and folder.resolve() == self.folder.resolve())
        if folder and not is_own and (folder / RECORD).exists():
            theirs = list(earlier.runs_before(run, folder).values())
            runs += theirs
            if named and not earlier.is_same_cluster(named, run):
                self.baseline = _last_complete(theirs) or named
        elif (named and is_own and not earlier.is_same_cluster(named, run)) or (
            not self._settings.baseline and self._settings.keep_runs
        ):
            self.baseline = _last_complete(runs)
        if named and earlier.is_same_cluster(named, run):
            runs.append(named)
        if run.is_preview:
            self.baseline = None
        return Standing(runs)

    def begin(self, run: Run) -> None:
        """Write failing reports now. A killed run leaves these, and they test the folder early."""
        with suppress(KubevetError):
            last = earlier.read_baseline(self.folder)
            self.earlier_seconds = {each.key: each.seconds for each in last.scenarios}
        self._write(run.model_copy(update={"leftovers": [UNFINISHED]}), None)

    def keep_failures(self, run: Run) -> None:
        """A failure must stay in the standing even if the run is killed."""
        with suppress(OSError):
            earlier.hold(tidied(run.model_copy(update={"leftovers": [UNFINISHED]})), self.folder)

    def finish(self, run: Run) -> int:
        """Write the reports, and say the closing words in any case. Returns the exit status."""
        if (gateway := self._settings.pushgateway) and not run.is_preview:
            try:
                pushgateway.push(tidied(run), gateway)
            except KubevetError as error:
                run.warnings.append(str(error))
        try:
            self._write(run, self.baseline)
        except KubevetError as error:
            say(f"\n{closing_words(run, None, self.baseline)}")
            if str(error) != run.error:
                say(printable(str(error)))
            return run.exit_status or 2
        if run.earlier is not None:
            # The record of a failure that still stands has its diagnosis.
            needed = {folder_for(each.run) for each in run.earlier if each.red}
            spent = [path for path in self._taken_over if path.parent.name not in needed]
            earlier.release([*spent, earlier.held(run, self.folder)], self.folder)
        if earlier.is_complete(run):
            earlier.discard(self.folder / earlier.ASIDE)
        status = run.exit_status
        try:
            if (most := self._settings.keep_runs) and not run.is_preview:
                archive.keep(run, self.folder, most, self._settings.baseline)
        except KubevetError as error:
            say(printable(str(error)))
            status = status or 2
        say(f"\n{closing_words(run, self.folder, self.baseline)}")
        return status

    def _write(self, run: Run, baseline: Run | None) -> None:
        if not self._cleared:
            earlier.clear(self.folder)
            self._cleared = True
        else:
            earlier.hold_if_another(run, self.folder)
        write_reports(run, self.folder, baseline)


def _last_complete(runs: list[Run]) -> Run | None:
    complete = filter(earlier.is_complete, runs)
    return max(complete, key=lambda each: each.started.timestamp(), default=None)
