"""When a change can be previewed."""

from collections.abc import Mapping

from kubevet.errors import Absent, NeedsSetting
from kubevet.planning.needs import Capability, Needs


def proposed_change(needs: Needs) -> None:
    if not needs.facts.has_karpenter:
        raise Absent(
            "a preview asks Karpenter what it would replace, and the cluster has no Karpenter v1",
            "karpenter",
        )
    if not (needs.settings.preview.files or needs.settings.preview.removed):
        raise NeedsSetting("it judges a proposed change; give its files to `kubevet preview`")


CAPABILITIES: Mapping[str, Capability] = {"proposed-change": proposed_change}
