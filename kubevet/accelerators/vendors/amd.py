"""AMD's GPUs."""

from kubevet.accelerators import names
from kubevet.discovery.accelerator import Accelerator
from kubevet.planning.capabilities import has_settings
from kubevet.planning.needs import WithCapabilities
from kubevet.settings import Settings
from kubevet.settings.schema import CustomImage


class Amd(Accelerator, WithCapabilities):
    name = "amd"
    resources = {"AMD GPU": names.AMD_GPU}
    vendor_pattern = "amd|amdgpu|rocm"
    device_files = ""
    architecture = "amd64"
    pool_capabilities = ("ec2", "amd-image")
    plugin_template = "amd-plugin"
    needs_custom_image = True
    capabilities = {"amd-image": has_settings("amd.ami", "amd.user_data")}

    def custom_image(self, settings: Settings) -> CustomImage:
        return settings.amd
