import pytest

from refnet.data import Dataset, Example, write_examples
from refnet.scoring.training_overlap import also_in_training

PAGE, OTHER_PAGE = ([f"{letter}{n}" for n in range(100)] for letter in "ab")
TURN = Example("1", PAGE, ["when", "?"], ["at", "noon"])
UNANSWERABLE = TURN._replace(response=None, answerable=False)


@pytest.mark.parametrize(
    "trained, scored, same",
    [
        (TURN, TURN._replace(example_id="2", background=["page", "2", *PAGE[2:]]), True),
        (TURN, TURN._replace(background=PAGE[30:60]), True),
        (TURN._replace(background=PAGE[:50], shortened=True), TURN._replace(background=PAGE[50:]), True),
        (TURN, TURN._replace(background=OTHER_PAGE), False),
        (TURN, TURN._replace(context=["where", "?"]), False),
        (TURN, TURN._replace(response=["at", "dawn"]), False),
        (UNANSWERABLE, UNANSWERABLE, True),
        (UNANSWERABLE, UNANSWERABLE._replace(background=OTHER_PAGE, shortened=True), False),
        (UNANSWERABLE, TURN._replace(response=None), False),
    ],
)
def test_a_turn_is_known_by_its_content(tmp_path, trained, scored, same):
    write_examples(tmp_path / "train.bin", [TURN._replace(context=["hello"]), trained])
    write_examples(tmp_path / "test.bin", [TURN._replace(context=["goodbye"]), scored, scored])
    found = also_in_training(Dataset([tmp_path / "test.bin"]), Dataset([tmp_path / "train.bin"]))
    assert found == ({1, 2} if same else set())
