"""One run's use of the reports folder, which never shows an earlier result as this one's."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kubevet.errors import KubevetError
from kubevet.report import archive, earlier, metrics
from kubevet.report.files import INDEX, RECORD, folder_for, write_reports
from kubevet.report.record import Run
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

    def use(self, settings: Settings, run: Run) -> list[str]:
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
        elif settings.keep_runs:
            with suppress(KubevetError):
                last = earlier.read_baseline(self.folder)
                if earlier.is_complete(last) and last.cluster == run.cluster:
                    self.baseline = last
        return []

    def begin(self, run: Run) -> None:
        """Write failing reports now. A killed run leaves these, and they test the folder early."""
        with suppress(KubevetError):
            last = earlier.read_baseline(self.folder)
            self.earlier_seconds = {each.key: each.seconds for each in last.scenarios}
        self._write(run.model_copy(update={"leftovers": [UNFINISHED]}), None)

    def finish(self, run: Run) -> int:
        """Write the reports, and say the closing words in any case. Returns the exit status."""
        if gateway := self._settings.pushgateway:
            try:
                metrics.push(tidied(run), gateway)
            except KubevetError as error:
                run.warnings.append(str(error))
        try:
            self._write(run, self.baseline)
        except KubevetError as error:
            say(f"\n{closing_words(run, None, self.baseline)}")
            if str(error) != run.error:
                say(printable(str(error)))
            return run.exit_status or 2
        if earlier.is_complete(run):
            earlier.discard(self.folder / earlier.ASIDE)
        say(f"\n{closing_words(run, self.folder, self.baseline)}")
        try:
            if most := self._settings.keep_runs:
                archive.keep(run, self.folder, most)
        except KubevetError as error:
            say(printable(str(error)))
            return run.exit_status or 2
        return run.exit_status

    def _write(self, run: Run, baseline: Run | None) -> None:
        if not self._cleared:
            earlier.clear(self.folder)
            self._cleared = True
        write_reports(run, self.folder, baseline)
