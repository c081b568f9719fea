"""Showing that each fault is caught, and that each scenario can fail."""
