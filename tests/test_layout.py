"""One home for each vendor."""

import re

from sites import ROOT

VENDORS = re.compile(
    r"\b(aws|amazon\w*|eks|ec2\w*|ebs|efs|vpc\w*|eni|sgp|fargate|bottlerocket|al2023"
    r"|azure|aks\w*|gke|google|openshift|kwok\w*|nvidia|cuda|neuron|gaudi|habana|amd|efa)\b",
    re.IGNORECASE,
)
HOMES = ("platforms/", "accelerators/", "lab/")
# What users write names the vendors: words in steps, and keys in settings.
USERS_WORDS = ("vocabulary.py", "planning/props.py", "settings/schema.py", "settings/loading.py")
# A log may hold any cloud's credentials, and a refusal any webhook's words, whatever
# the cluster runs on.
EXEMPT = (*HOMES, *USERS_WORDS, "scenario/scrubbing.py", "cluster/errors.py")


def test_the_core_names_no_vendor():
    package = ROOT / "kubevet"
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    core = {name: path for name, path in files.items() if not name.startswith(EXEMPT)}
    assert "scenario/sandbox.py" in core
    found = {name: VENDORS.findall(p.read_text().replace("_", " ")) for name, p in core.items()}
    assert {name: words for name, words in found.items() if words} == {}
