"""From a snapshot of cluster objects to the first broken link. Pure: it makes no request."""
