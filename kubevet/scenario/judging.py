"""A check that is a link of its own, since its objection is all that a diagnosis could say."""

from collections.abc import Callable
from dataclasses import dataclass

from kubevet.diagnosis.links import Chain, Findings, broken, link
from kubevet.diagnosis.snapshot import Snapshot
from kubevet.scenario.matchers import Check, Final
from kubevet.scenario.waits import Waiter


@dataclass(frozen=True)
class LinkCheck:
    link: str
    wanted: str
    advice: str
    objection: Callable[[], str | None]
    """Returns what is wrong, or None. A `Final` ends a wait at once."""

    def now(self, box: Waiter, after: Chain = ()) -> None:
        box.now(None, self._check, chain=(*after, *self._chain))

    def eventually(
        self, box: Waiter, within: str, after: Chain = (), every: float | None = None
    ) -> None:
        """The links in `after` may explain the objection, and so come first."""
        chain = (*after, *self._chain)
        box.eventually(lambda: None, self._check, within=within, chain=chain, every=every)

    def consistently(self, box: Waiter, during: str) -> None:
        box.consistently(lambda: None, self._check, during=during, chain=self._chain)

    @property
    def _check(self) -> Check[None]:
        return Check(self.wanted, lambda _: self.objection())

    @property
    def _chain(self) -> Chain:
        @link(self.link, self.advice)
        def inspect(_: Snapshot) -> Findings:
            if said := self.objection():
                yield broken(said, final=isinstance(said, Final))

        return (inspect,)
