"""Replacing nodes: an upgrade's rehearsal, the end of a node's life, and what blocks either."""
