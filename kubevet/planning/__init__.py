"""From a scenario's needs, the cluster's facts and the settings to a plan. It has no client."""
