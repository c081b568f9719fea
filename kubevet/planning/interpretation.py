"""What a broken link means on this platform."""

from dataclasses import replace

from kubevet.diagnosis.links import Finding, OperatorAdvice
from kubevet.errors import Absent
from kubevet.planning.survey import Survey


def interpret(survey: Survey, finding: Finding) -> Finding:
    if finding.node and (default := survey.default_behind(finding.link, finding.node)):
        fixed = None if default.cure else Absent(f"{finding.text}: {default}")
        return replace(finding, default=default.what, advice=default.cure, excuse=fixed)
    if isinstance(finding.advice, OperatorAdvice) and survey.classes_for("linux"):
        return replace(finding, advice=survey.provider.instead_of_logs or finding.advice)
    return finding
