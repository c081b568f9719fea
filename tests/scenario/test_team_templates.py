"""A team's templates are guarded together, in whatever order they come."""

import pytest

from kubevet.errors import NotAllowed
from kubevet.scenario.team_templates import require_harmless

POD = {"containers": [{"name": "main", "image": "any"}], "restartPolicy": "Never"}


def thing(api_version, kind, name="it", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


def test_a_class_that_comes_after_its_workload_may_not_let_it_preempt(bare):
    box = bare.sandbox()
    waiting = {"template": {"spec": POD | {"priorityClassName": box.name + "-later"}}}
    box.submit([thing("batch/v1", "Job", spec=waiting)])
    later = thing("scheduling.k8s.io/v1", "PriorityClass", box.name + "-later", value=1000)
    with pytest.raises(NotAllowed, match="could preempt"):
        require_harmless(box.session, [later], box.made, "it")
    require_harmless(box.session, [later | {"preemptionPolicy": "Never"}], box.made, "it")


@pytest.mark.parametrize(
    ("policy", "size", "words"), [("Retain", "1Gi", "retains"), ("Delete", "16Ti", "1 TiB")]
)
def test_a_claim_of_its_own_class_is_guarded_too(bare, policy, size, words):
    own = thing("storage.k8s.io/v1", "StorageClass", provisioner="a.b", reclaimPolicy=policy)
    spec = {"storageClassName": "it", "resources": {"requests": {"storage": size}}}
    claim = thing("v1", "PersistentVolumeClaim", spec=spec)
    with pytest.raises(NotAllowed, match=words):
        require_harmless(bare.sandbox().session, [own, claim], {}, "it")


def test_a_cron_jobs_runs_do_not_pile_up(bare):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": POD}}}}
    (stored,) = bare.sandbox().submit([thing("batch/v1", "CronJob", spec=spec)])
    assert stored.spec["concurrencyPolicy"] == "Forbid"
