"""Where a scenario's nodes come from. Each source is a module with a NodePlan and a NodeSet."""
