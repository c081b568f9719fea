import os
import socket
from contextlib import contextmanager

import pytest
from bare import bare_cluster, serve_the_custom_kinds
from hypothesis import settings
from sites import RUNNERS, new_site
from written import Written

from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import ControlPlane

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_real_cluster():
    """Whatever the developer's shell says, tests reach only what they start."""
    for name in [each for each in os.environ if each.startswith("AWS_")]:
        del os.environ[name]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ.update(
            dict.fromkeys(
                ("KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull
            ),
            AWS_ACCESS_KEY_ID="dummy",
            AWS_SECRET_ACCESS_KEY="dummy",
            AWS_EC2_METADATA_DISABLED="true",
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}",
        )
        yield


@contextmanager
def bare_control_plane():
    with ControlPlane(binaries("1.34")) as plane:
        plane.start_api()
        plane.wait_for_api()
        plane.start("kube-scheduler")
        plane.start("kube-controller-manager")
        yield plane


# For a module only, since an idle control plane costs more in a minute than starting one does.
@pytest.fixture(scope="module")
def plane():
    """A control plane with no nodes and no stand-ins, shared: use a namespace of your own."""
    with bare_control_plane() as plane:
        yield plane


@pytest.fixture(scope="module")
def plane_with_custom_kinds(plane):
    serve_the_custom_kinds(plane)
    return plane


@pytest.fixture
def bare(plane_with_custom_kinds):
    """That control plane, for a test that writes a cluster's objects and calls our rules."""
    with bare_cluster(plane_with_custom_kinds) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def site():
    """A whole lab, shared: leave it as you found it."""
    with new_site() as site:
        yield site


@pytest.fixture
def cluster():
    """A cluster with no API server, for a test that writes its objects and reads a plan."""
    return Written()


@pytest.fixture(params=RUNNERS)
def runner(request):
    """Each command that runs a suite."""
    return RUNNERS[request.param]
