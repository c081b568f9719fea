"""Finds the first broken link in a snapshot of cluster objects. It makes no API request."""
