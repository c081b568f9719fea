"""A real control plane, with stand-ins for machines and cloud."""
