"""All that touches behave's internals, as of behave 1.3.3. The rest of `run` goes through this."""
