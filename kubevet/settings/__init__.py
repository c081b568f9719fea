"""What a user can set, and how it is read."""

from kubevet.settings.loading import read_settings, validate
from kubevet.settings.schema import Settings
from kubevet.settings.values import format_duration, parse_duration

__all__ = ["Settings", "format_duration", "parse_duration", "read_settings", "validate"]
