from kubevet.hooks import *  # noqa: F403
