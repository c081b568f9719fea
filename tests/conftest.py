import gc
import os
import socket
from contextlib import contextmanager

import pytest
from bare import bare_cluster, serve_the_custom_kinds
from hypothesis import settings
from sites import RUNNERS, SHARES_A_PLANE, new_site
from written import Written

from kubevet.lab.binaries import binaries
from kubevet.lab.control_plane import GO_RUNTIME, ControlPlane

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SLOWEST_FOLDERS = ("real_node", "suite", "platforms")

# Workers keep every processor busy, so a control plane's further threads would only spin.
if "PYTEST_XDIST_WORKER" in os.environ:
    GO_RUNTIME["GOMAXPROCS"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Nearly all that is imported stays, so the garbage collector need not search it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole module, and so starts its lab once. The slow modules go first.

    Of the heavy tests, only one on real nodes runs beside another, as it mostly waits.
    """
    items.sort(key=lambda item: item.path.parent.name not in SLOWEST_FOLDERS)
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "xdist_group" not in marks:
            in_turn = "heavy" in marks and "real" not in marks
            item.add_marker(pytest.mark.xdist_group("heavy" if in_turn else item.path.stem))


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


@pytest.fixture(scope="session")
def lasting_plane():
    with bare_control_plane() as plane:
        yield plane


@pytest.fixture(scope="module")
def plane(request):
    """A control plane with no nodes and no stand-ins, shared: use a namespace of your own.

    It is the module's own, unless the module is marked SHARES_A_PLANE.
    """
    if SHARES_A_PLANE.mark in request.node.iter_markers():
        yield request.getfixturevalue("lasting_plane")
    else:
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


@pytest.fixture(params=["kubevet", pytest.param("behave", marks=pytest.mark.long)])
def runner(request):
    """Each command that runs a suite. Only kubevet's start is sped up by `forked.py`."""
    return RUNNERS[request.param]
