"""`max_nodes`, shared out so that scenarios which need more nodes later can always get them."""


class NodeLimit:
    """Shares are kept by the number of the sandbox that owns their nodes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._shares: dict[int, tuple[int, int]] = {}

    def take(self, owner: int, count: int, most: int) -> bool:
        """Set the owner's share to `count`, if that is safe. It may later grow to `most`."""
        held, _ = self._shares.get(owner, (0, 0))
        shares = self._shares | {owner: (count, most)}
        if count > held and not self._all_can_finish(list(shares.values())):
            return False
        self._shares[owner] = count, most
        return True

    def settle(self, owner: int) -> None:
        """Record that the owner will need no more than it has."""
        held, _ = self._shares[owner]
        self._shares[owner] = held, held

    def free(self, owner: int) -> None:
        self._shares.pop(owner, None)

    def forfeit(self, owner: int) -> None:
        """The owner's nodes stay for the rest of the run."""
        self.limit -= self._shares.pop(owner, (0, 0))[0]

    def _all_can_finish(self, shares: list[tuple[int, int]]) -> bool:
        """The banker's algorithm: in some order, each gets its most and then gives all back."""
        spare = self.limit - sum(held for held, _ in shares)
        for held, most in sorted(shares, key=lambda share: share[1] - share[0]):
            if most - held > spare:
                return False
            spare += held
        return True
