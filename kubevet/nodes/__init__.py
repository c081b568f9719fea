"""Where nodes come from: Karpenter pools, node groups, fixed nodes and synthetic ones."""
