"""One record of a run, and the formats that are written from it."""
