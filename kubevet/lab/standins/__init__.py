"""Stand-ins for machines and cloud. They act on API objects alone, in a process of their own."""
