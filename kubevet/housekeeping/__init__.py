"""The janitor's and the capacity advisor's rules."""

from kubevet.housekeeping.capacity import limited_capacity, wanted_capacity

__all__ = ["limited_capacity", "wanted_capacity"]
