"""One run of the suite under behave: from choosing the target to the exit status."""
