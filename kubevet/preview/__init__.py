"""What a proposed change to NodePools and node classes would do, before it is applied."""
