"""What a run caused in the cloud, and whether any of it is still there after teardown."""

import time
from contextlib import suppress

from kubevet import interrupts
from kubevet.cluster import kinds
from kubevet.cluster.names import RUN
from kubevet.discovery.cloud import Cloud, Remains, Resource, pause
from kubevet.errors import Absent, Inconclusive, KubevetError
from kubevet.platforms.clouds import cloud_of
from kubevet.report import record
from kubevet.scenario import outliving
from kubevet.scenario.sandbox import Sandbox
from kubevet.scenario.scrubbing import scrubbed
from kubevet.scenario.session import Session
from kubevet.scenario.waits import Progress


def note_ids(box: Sandbox) -> None:
    """Record cloud ids after each step, since a team's instance has no tag to find it by later."""
    if not (box.settings.cloud.provider and box.namespaces):
        return
    with suppress(Absent, KubevetError):  # the audit meets the same trouble, and reports it
        cloud = cloud_of(box.session)
        ours = [
            *(each for each in box.ever(kinds.NODE_CLAIM) if box.owns(each)),
            *(each for each in box.ever(kinds.POD) if each.namespace in box.namespaces),
            *(
                each
                for each in box.ever(kinds.VOLUME)
                if each.get("spec", "claimRef", "namespace") in box.namespaces
            ),
        ]
        box.cloud_ids.update(filter(None, map(cloud.id_of, ours)))
        instances = set(map(cloud.id_of, outliving.caused_by(box).values())) - {""}
        box.cloud_ids.update(instances)
        for instance in instances:
            box.cloud_ids.update(part.id for part in cloud.parts_of(instance))


def audit(session: Session, run: record.Run) -> record.CloudAudit | None:
    """Return None unless `cloud.provider` is set."""
    if not session.settings.cloud.provider:
        return None
    try:
        cloud = cloud_of(session)
    except Absent:
        return None
    except KubevetError as error:
        return record.CloudAudit(cloud="the cloud", unknown=scrubbed(str(error)))
    result = record.CloudAudit(cloud=cloud.name)
    try:
        ids = {id for scenario in run.scenarios for id in scenario.cloud_ids}
        left, in_use = _still_there(session, cloud, ids)
        result.left = list(map(str, left))
        result.collectors = {str(each): each.collector for each in left if each.collector}
        result.in_use = list(map(str, in_use))
    except Inconclusive as trouble:
        result.unknown = scrubbed(trouble.cause)
    except KubevetError as error:
        result.unknown = scrubbed(str(error))
    return result


def _still_there(
    session: Session, cloud: Cloud, ids: set[str]
) -> tuple[list[Resource], list[Resource]]:
    """Return the resources that outlived their Kubernetes objects, and those still in use."""
    if interrupts.received:
        raise Inconclusive("the run was interrupted")
    client, settings = session.client, session.settings
    known = cloud.known_to(client)
    known |= {cloud.id_of(pod) for pod in client.each(kinds.POD, labels=f"{RUN}={session.id}")}
    known.discard("")
    if not (cloud.knows(known) or cloud.knows(ids)):
        raise Inconclusive(cloud.not_the_clusters("any instance of the cluster's"))

    def look() -> list[Resource]:
        return [*cloud.find(ids), *cloud.tagged_for(ids - known, session.sandbox_prefix)]

    def forgotten(resources: list[Resource]) -> list[Resource]:
        return [each for each in resources if not {each.id, each.instance} & known]

    limit = settings.timeouts.seconds("cloud")
    progress, remains = Progress("teardown, ", limit), Remains(look, look())
    while True:
        time.sleep(pause(settings))
        if interrupts.received:
            raise Inconclusive("the run was interrupted")
        if not (waiting := forgotten(remains())) or progress.elapsed >= limit:
            left = forgotten(remains.latest)
            return left, [each for each in remains.latest if each not in left]
        progress.report(f"waiting for {waiting[0]} to go from {cloud.name}")
