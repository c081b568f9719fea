"""Intel's Gaudi accelerators."""

from kubevet.accelerators import names
from kubevet.discovery.accelerator import Accelerator
from kubevet.planning.capabilities import has_settings
from kubevet.planning.needs import WithCapabilities
from kubevet.settings import Settings
from kubevet.settings.schema import CustomImage


class Gaudi(Accelerator, WithCapabilities):
    name = "gaudi"
    resources = {"Gaudi accelerator": names.GAUDI}
    vendor_pattern = "habana|habanalabs|gaudi"
    device_files = ""
    cpus = 96
    architecture = "amd64"
    pool_capabilities = ("ec2", "gaudi-image")
    plugin_template = "gaudi-plugin"
    needs_custom_image = True
    probe_image = "gaudi"
    capabilities = {"gaudi-image": has_settings("gaudi.ami")}

    def custom_image(self, settings: Settings) -> CustomImage:
        return settings.gaudi
