"""Stand-ins for the nodes and the cloud. They act only on API objects, in their own process."""
