"""The cloud that `cloud.provider` names. None is contacted without that setting."""

from functools import cache

from kubevet.discovery.cloud import Cloud
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import Absent, NotAllowed
from kubevet.planning.plan import Needs, capability
from kubevet.platforms.eks.cloud import Aws, runs_on_aws


@cache
def cloud_of(facts: ClusterFacts) -> Cloud:
    """It calls nothing yet."""
    if not runs_on_aws(facts):
        raise Absent("kubevet reads the cloud's side only on AWS", "cloud")
    if not facts.settings.cloud.provider:
        raise NotAllowed("it reads EC2 with your AWS credentials; set cloud.provider=aws", "cloud")
    return Aws(facts)


@capability("cloud")
def cloud(needs: Needs) -> None:
    cloud_of(needs.facts)
