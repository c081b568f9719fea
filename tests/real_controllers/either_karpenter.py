"""A lab whose Karpenter is the real one for AWS, or the stand-in. It has no node groups."""

from contextlib import contextmanager

import pytest
from controllers import program
from sites import Site, new_site, upstream_crds
from with_aws import lab_with_aws

GROUPS = ["cluster-autoscaler"]
"""Beside an empty node group, no workload is known to have nowhere to go."""
REAL = pytest.param("real", marks=pytest.mark.heavy)


@contextmanager
def site_with(karpenter, folder, crds=None):
    """`crds` is for the stand-in, since the real Karpenter always has the upstream CRDs."""
    if karpenter == "real":
        binary = program("KUBEVET_KARPENTER_AWS", "the controller of Karpenter's AWS provider")
        with lab_with_aws(binary, None, upstream_crds(), folder, without=GROUPS) as lab:
            yield Site(lab)
    else:
        with new_site(without=GROUPS, crds=crds) as site:
            yield site
