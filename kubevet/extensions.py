"""All that the core is given from outside. It imports none of it itself."""

from kubevet.accelerators.extension import Accelerators
from kubevet.discovery.platform import Extension
from kubevet.platforms.known import PLATFORMS
from kubevet.upgrades import capabilities  # noqa: F401 (registers them)

EXTENSIONS: list[Extension] = [*PLATFORMS, Accelerators()]
