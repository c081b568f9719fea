"""The records of runs on real components, and the tables of docs/fidelity.md that they give."""
