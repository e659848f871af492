import copy
import math

import numpy as np
import pytest

import golden_tiny
from golden_tiny import EXAMPLES, answers
from refnet.batcher import Batch
from refnet.beam_search import Repeats
from refnet.corpus.vocabulary import START, STOP
from refnet.data import Example
from refnet.settings import Settings
from refnet.span_choice import Band, Spans
from refnet.storage import checkpoints

ALLOWED = {"both": {"quoted", "copied", "predicted"}, "quote": {"quoted"}, "generate": {"copied", "predicted"}}
DECODER = "seq2seq/hybrid_decoder/attention_decoder/"


def searching(model, **search):
    model = copy.copy(model)
    model.settings = model.settings.replace(**search)
    return model


def repeats(tokens, n):
    runs = [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]
    return len(set(runs)) < len(runs)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    """The tiny model cut down to three words, and to responses of three tokens."""
    folder = tmp_path_factory.mktemp("short")
    weights = dict(checkpoints.read(golden_tiny.TINY / "mlp-plain" / "model.ckpt-0"))
    for name, axis in (("embedding/embedding", 0), ("generation_decoding/w", 1), ("generation_decoding/v", 0)):
        weights[f"seq2seq/{name}"] = weights[f"seq2seq/{name}"].take(range(7), axis)
    weights[DECODER + "calculate_switcher/Linear/Bias"] = np.float32([0, 0, 3])
    checkpoints.write(folder / "model.ckpt-0", weights)
    return golden_tiny.refnet.load(
        None, folder / "model.ckpt-0", golden_tiny.TINY / "vocab", max_dec_steps=3, max_span_len=1
    )


def exhaustive(loaded, batch, encoded):
    """Every possible text, with the score of its best route."""
    model, search, background, best = loaded._model, loaded.settings, batch.backgrounds[0], {}

    def finish(tokens, score):
        if not (search.no_repeat_ngram and repeats(tokens, search.no_repeat_ngram)):
            text = " ".join(batch.word(0, token) for token in tokens)
            best[text] = max(best.get(text, -math.inf), score)

    def explore(state, tokens, unfed, score):
        if len(tokens) >= 3:
            finish(tokens, score)
            return
        for token in unfed:
            state, decision = model.inference_step(encoded, [0], state, [token])
        words, predicted, copied = model.run_word_head(encoded, [0], decision, 7)
        for word, probability in dict(zip(words[0].tolist(), (predicted + copied)[0])).items():
            gain = math.log(probability) + search.word_reward
            if word != STOP:
                explore(state, [*tokens, word], [word], score + gain)
            elif len(tokens) >= search.min_dec_steps:
                finish(tokens, score + gain)
        (start,), (end,) = model.run_span_head(encoded, [0], decision)
        spans = {(i, j): start[i] * end[j] for i in range(len(start)) for j in (i, i + 1) if j < len(end)}
        inside = [sum(p for (i, j), p in spans.items() if i <= k <= j) / sum(spans.values()) for k in range(len(end))]
        for i, j in spans:
            gain = math.log(decision.switch[0, 2]) + sum(math.log(p) + search.quote_reward for p in inside[i : j + 1])
            explore(state, tokens + background[i : j + 1], background[i : j + 1], score + gain)

    explore(encoded.first_state, [], [START], 0.0)
    return best


@pytest.mark.parametrize("reward, no_repeat, least", [(0.0, 0, 1), (1.0, 2, 2)])
def test_a_wide_beam_equals_exhaustive_search(short, reward, no_repeat, least):
    example = Example("x", "the zara the is".split(), ["is"])
    model = searching(
        short, beam_size=5000, n_best=30, word_reward=reward, no_repeat_ngram=no_repeat, min_dec_steps=least
    )
    (best,), _ = answers(model, [example])
    found = [best, *best.alternatives]
    batch = Batch([example], model.vocab, model.settings)
    with model._model.run_encoder(batch) as encoded:
        wanted = sorted(exhaustive(model, batch, encoded).items(), key=lambda item: -item[1])[:30]
    assert [response.response for response in found] == [text for text, _ in wanted]
    assert [response.score for response in found] == pytest.approx([score for _, score in wanted], abs=1e-4)
    assert any(response.quotes for response in found)


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("stop_bias", [100, -100])
def test_when_all_end_together_or_none_ends(short, width, stop_bias):
    weights = short._model.get_weights()
    forced = {
        DECODER + "calculate_switcher/Linear/Bias": [100, 0, 0],
        "seq2seq/generation_decoding/v": stop_bias * np.eye(7)[STOP],
    }
    short._model.set_weights({**weights, **forced})
    responses, _ = answers(searching(short, beam_size=width, min_dec_steps=0))
    short._model.set_weights(weights)
    assert {len(response.tokens) for response in responses} == {0 if stop_bias > 0 else 3}
    assert all(response.response for response in responses)


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("actions", ["both", "quote", "generate"])
def test_the_halves_alone_even_on_a_background_of_one_token_or_none(tiny_model, width, actions):
    examples = [*EXAMPLES, Example("one", ["ship"], []), Example("none", [], [])]
    responses, _ = answers(searching(tiny_model, beam_size=width, actions=actions), examples)
    assert not responses[-1].quotes
    assert all(action == [0, 0] for action in responses[-2].actions if isinstance(action, list))
    for response in responses[:-1]:
        origins = {token.origin for token in response.tokens}
        assert origins <= ALLOWED[actions]
        assert response.spans.split() == [token.word for token in response.tokens if token.origin == "quoted"]
    used = {token.origin == "quoted" for response in responses[:-1] for token in response.tokens}
    assert used == {origin == "quoted" for origin in ALLOWED[actions]}


@pytest.mark.parametrize("width", [1, 3])
def test_least_length_and_no_repeats(tiny_model, width):
    assert any(repeats(response.response.split(), 2) for response in answers(tiny_model)[0])
    for response in answers(searching(tiny_model, beam_size=width, min_dec_steps=6, no_repeat_ngram=2))[0]:
        assert len(response.tokens) >= 6 and not repeats(response.response.split(), 2)


def test_a_beam_does_not_depend_on_its_batch_and_lists_each_text_once(tiny_model):
    model = searching(tiny_model, beam_size=4, n_best=4)
    for example, best in zip(EXAMPLES, answers(model)[0]):
        assert answers(model, [example])[0][0].actions == best.actions
        found = [best, *best.alternatives]
        assert len({response.response for response in found}) == len(found) > 1
        assert [response.score for response in found] == sorted((response.score for response in found), reverse=True)


@pytest.mark.parametrize(
    "before, more, first",
    [("aaa", "a", 0), ("abcdab", "cd", 1), ("x", "abcdabcd", None), ("x", "aaaa", None), ("abcab", "c", None)],
)
def test_avoiding_loops_lets_only_a_quote_repeat_itself(before, more, first):
    assert Repeats(tuple(before), Settings(avoid_loops=True)).first(more) == first


def test_the_overlap_that_a_span_can_expect():
    rng = np.random.RandomState(0)
    spans = Spans(Band(9, 3), rng.dirichlet(np.ones(9)), rng.dirichlet(np.ones(9)))
    covered = {(i, n): set(range(i, i + n + 1)) for i in range(9) for n in range(4) if i + n < 9}
    chances = [spans.joint[span] for span in covered]
    for span, ours in covered.items():
        scores = [2 * len(ours & gold) / (len(ours) + len(gold)) for gold in covered.values()]
        assert [spans.overlaps()[span], spans.overlap(*span)] == pytest.approx(
            [np.average(scores, weights=chances)] * 2
        )


def test_an_unlikely_word_gives_way_to_a_quote_or_to_the_end(tiny_model):
    usual, careful = (answers(searching(tiny_model, min_word_probability=least))[0] for least in (0, 1))
    assert any(token.origin != "quoted" for response in usual for token in response.tokens)
    assert all(response.quotes and response.spans == response.response for response in careful)
    assert min(response.score for response in careful) > -30


@pytest.mark.parametrize("width", [1, 4])
def test_a_quote_alone_ends_as_readily_as_the_switcher_would_write(short, width):
    weights = short._model.get_weights()
    forced = {
        DECODER + "calculate_switcher/Linear/Bias": [9, 0, 0],
        "seq2seq/generation_decoding/v": -100 * np.eye(7)[STOP],
    }
    short._model.set_weights({**weights, **forced})
    responses, _ = answers(searching(short, beam_size=width, actions="quote"))
    short._model.set_weights(weights)
    assert all(len(response.quotes) == 1 and response.score > -30 for response in responses)
