"""Accelerators: how a pod asks for one, what serves it, and what the pod then sees."""
