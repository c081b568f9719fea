import pytest

from kubevet.notes import Note, NoteKind, from_text


@pytest.mark.parametrize(
    ("text", "weakens"),
    [
        ("Weaker check: no id.", True),
        ("weaker check, since there is no id", True),
        (" Not judged: one group.", True),
        ("It is no weaker check.", False),
    ],
)
def test_a_teams_note_keeps_its_words_and_is_weaker_by_its_prefix(text, weakens):
    assert (str(from_text(text)), from_text(text).weakens) == (text, weakens)


def test_our_own_note_is_weaker_by_its_kind_alone():
    assert str(Note("any would do.", NoteKind.WEAKER)) == "Weaker check: any would do."
    assert not Note("Weaker check is the name of that pod.").weakens
