"""What `train` and `reproduce` choose for a user's own data."""

import shutil

import numpy as np
import pytest

import golden_tiny
from helpers import FORMAT_2, ROOT, SMALL, created, named, read_json, recorded, succeeds, write_lines
from refnet.corpus.vocabulary import UNK
from refnet.data import Dataset
from refnet.settings import Flags
from refnet.storage.experiment import Experiment, sole_trainer
from refnet.storage.history import History
from refnet.storage.new_experiment import open_for_training

BERT = ROOT / "tests" / "tiny_bert"
TINY_ENCODER = {"pretrained_encoder": str(BERT), "hidden_dim": 8, "emb_dim": 8}


@pytest.mark.parametrize("score", ["rouge_l", "answer_f1"])
@pytest.mark.parametrize("any_length, best, waited", [(True, 3, 0), (False, 1, 2)])
def test_short_answers_are_not_picked_by_bleu(tmp_path, score, any_length, best, waited):
    history, figures = History(tmp_path), ((1, 0.4, 11), (2, 0, 60), (3, 0, 97))
    history.write(
        [{"epoch": n, "step": n, "data": "", "bleu": b, score: s, "any_length": any_length} for n, b, s in figures]
    )
    assert (history.best_steps()[0], history.epochs_without_gain()) == (best, waited)


def test_only_a_new_experiment_on_own_data_picks_so(experiment, tmp_path):
    assert all(entry["any_length"] for entry in read_json(experiment / "validation.json")["epochs"])
    created(tmp_path / "holl-e", data_path=golden_tiny.TINY / "examples.bin", vocab_path=golden_tiny.TINY / "vocab")
    stored = [path.parent for path in FORMAT_2.rglob("experiment.json")]
    assert stored and not any(Experiment.open(root).any_length for root in (*stored, tmp_path / "holl-e"))


def test_train_ends_with_its_score_beside_the_baselines(experiment):
    best = max(entry["rouge_l"] for entry in read_json(experiment / "validation.json")["epochs"])
    said = succeeds("train", **named(experiment)).err
    assert f"Best validation ROUGE-L: {best:.2f}" in said and "so this model is no better" in said


@pytest.mark.parametrize("quoting, probability, borrows", [(2, 0, False), (24, 0.3, True)])
def test_chit_chat_is_neither_made_to_quote_nor_to_decline(tmp_path, quoting, probability, borrows):
    facts = {name: f"The {name} is by the town of it." for name in (a + b + "x" for a in "abcdef" for b in "ghij")}
    turns = [
        {"background": fact, "context": f"What is {name}?", "response": fact if n < quoting else "Oh, how nice!"}
        for n, (name, fact) in enumerate(facts.items())
    ]
    said = created(tmp_path / "run", data_path=write_lines(tmp_path / "raw/train.jsonl", turns).parent, **TINY_ENCODER)
    settings = recorded(tmp_path / "run")
    assert (settings["min_word_probability"], settings["answerability"]) == (probability, borrows)
    assert ("none are borrowed" not in said, Experiment.open(tmp_path / "run").train_examples > 24) == (
        borrows,
        borrows,
    )


@pytest.mark.parametrize("encoder, asked_first", [("tiny_bert", 0), ("tiny_roberta", 5)])
def test_later_turns_are_asked_first_only_of_an_encoder_with_an_answer_head(tmp_path, encoder, asked_first):
    facts = {name: f"The {name} is by the town of it." for name in (a + b + "x" for a in "abcdef" for b in "ghij")}
    turns = [
        {"background": fact, "context": [f"What is {name}?", *later], "response": fact}
        for name, fact in facts.items()
        for later in ([], [fact, "Where?"])
    ]
    data = write_lines(tmp_path / "raw/train.jsonl", turns).parent
    created(tmp_path / "run", data_path=data, pretrained_encoder=str(ROOT / "tests" / encoder))
    added = Dataset([tmp_path / "run/data/added/train.bin"])
    assert sum(example.turns == ["Where?"] for example in added) == asked_first


def test_a_run_that_joins_an_older_grid_is_picked_as_its_siblings_are(experiment, raw, tmp_path):
    older = Experiment.open(experiment)._replace(any_length=False)
    with sole_trainer(tmp_path / "new"):
        assert not open_for_training(Flags("train", data_path=raw, **named(tmp_path / "new")), older).any_length


@pytest.mark.parametrize("beam_size", [1, 3])
def test_an_unknown_word_is_written_only_for_holl_e(beam_size):
    model = golden_tiny.load(beam_size=beam_size, actions="generate")
    weights = model._model.get_weights()
    bias = {"seq2seq/generation_decoding/v": 30 * np.eye(len(model.vocab))[UNK]}
    switcher = {name: np.array([30, 0, 0]) for name in weights if name.endswith("switcher/Linear/Bias")}
    model._model.set_weights({**weights, **bias, **switcher})
    assert "[UNK]" in golden_tiny.answers(model)[0][0].response
    assert "UNK" not in model.respond("It is foggy here.", "How is it?").text.upper()


def test_a_beam_writes_no_word_that_is_too_unlikely():
    def words(least):
        model = golden_tiny.load(beam_size=3, quote_reward=-20, min_word_probability=least)
        return [token for each in golden_tiny.answers(model)[0] for token in each.tokens if token.origin != "quoted"]

    assert words(0) and not words(0.99)


@pytest.mark.slow
def test_a_grid_keeps_one_encoder_and_says_each_warning_once(raw, tmp_path):
    folder, root = shutil.copytree(BERT, tmp_path / "bert"), tmp_path / "grid"
    flags = {"data_path": raw, "models": "gttp", "max_steps": 1, **SMALL, **named(root)}
    said = succeeds("reproduce", seeds="1,2", pretrained_encoder=folder, **flags).err
    assert said.count("The model can learn little") == 1
    moved = shutil.move(str(folder), tmp_path / "moved")
    succeeds("reproduce", seeds="1,2", pretrained_encoder=moved, **flags)
    folder.mkdir()  # and now something else has its name
    succeeds("reproduce", seeds="1,3", pretrained_encoder=folder, **flags)
    kept = list(root.glob("*/data/encoder/model.safetensors"))
    assert len(kept) == 3 and len({path.stat().st_ino for path in kept}) == 1
