"""When a keyword, a tag or a setting counts as a typo of a known one."""

from collections.abc import Iterable


def is_typo(typed: str, known: str) -> bool:
    """Whether they differ only in case, and in one letter that is dropped, doubled or swapped.

    A changed letter or a dropped initial does not count, since that often makes another real word.
    """
    word = known.lower()
    if abs(len(typed.lower()) - len(word)) > 1:  # most pairs end here, which saves much time
        return False
    cuts = [(word[:index], word[index:]) for index in range(len(word))]
    return typed.lower() != word[1:] and any(
        typed.lower() == head + changed
        for head, tail in cuts
        for changed in (tail, tail[1:], tail[0] + tail, tail[1::-1] + tail[2:])
    )


def meant_by(typed: str, known: Iterable[str]) -> str | None:
    """The known word of which this is a typo."""
    return next((each for each in known if is_typo(typed, each)), None)
