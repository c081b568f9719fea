"""Every platform. A new one is a module beside this, and a line here."""

from kubevet.discovery.platform import AcceleratorPlatform, Platform, implementing
from kubevet.platforms.aks.platform import Aks
from kubevet.platforms.aks.provisioning import AutoProvisioning
from kubevet.platforms.eks.auto_mode import AutoMode
from kubevet.platforms.eks.platform import Eks
from kubevet.platforms.gke import Autopilot, Gke
from kubevet.platforms.k3s import K3s
from kubevet.platforms.kind import Kind
from kubevet.platforms.kwok import Kwok
from kubevet.platforms.openshift import OpenShift

PLATFORMS: list[Platform] = [
    Eks(),
    AutoMode(),
    Aks(),
    AutoProvisioning(),
    Gke(),
    Autopilot(),
    OpenShift(),
    K3s(),
    Kind(),
    Kwok(),
]
ACCELERATOR_PLATFORMS = implementing(AcceleratorPlatform, PLATFORMS)
