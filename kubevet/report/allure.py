"""For `behave -f kubevet.report.allure:Allure`. Needs allure-behave, which is optional."""

from typing import Any

from allure_behave.formatter import AllureFormatter  # type: ignore


class Allure(AllureFormatter):  # type: ignore[misc]
    """allure-behave 2.16 silently leaves out every scenario that is under a `Rule`."""

    def feature(self, feature: Any) -> None:
        self._wrap_scenario(feature.walk_scenarios())
