"""A before_all or before_scenario of your own must call the one in kubevet.hooks."""

from kubevet.hooks import *  # noqa: F403
from kubevet.scenario.bundle import load_steps

load_steps()
