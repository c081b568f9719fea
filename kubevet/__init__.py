"""Acceptance tests for Kubernetes clusters."""

__version__ = "0.2.0"
