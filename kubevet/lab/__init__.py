"""A real control plane, with stand-ins for the nodes and the cloud."""
