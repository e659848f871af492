"""The decoder and the losses as the paper writes them: plain NumPy, one example at a time. It is the tests' oracle."""

from typing import NamedTuple

import numpy as np

from refnet.corpus.vocabulary import START, UNK

DECODER = "hybrid_decoder/attention_decoder/"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def surprise(probability):
    return -np.log(probability + 1e-10)


class Step(NamedTuple):
    c: np.ndarray
    h: np.ndarray
    cb: np.ndarray
    cq: np.ndarray
    attention: np.ndarray = None
    switch: np.ndarray = None
    output: np.ndarray = None


class Decoder:
    """For one example: its background's ids, and the encoder's m, q and first state."""

    def __init__(self, weights, background, m, q, c, h):
        self.w = {name.replace("seq2seq/", ""): np.float64(value) for name, value in weights.items()}
        self.background, self.m, self.q, self.first = background, m, q, (c, h)
        self.vocab_size = len(self.w["embedding/embedding"])

    def linear(self, scope, *inputs):
        name = f"{DECODER}{scope}Linear/"
        return np.concatenate(inputs) @ self.w[name + "Matrix"] + self.w[name + "Bias"]

    def attend(self, scope, key, v, values, c, h):
        if f"{DECODER}{scope}alpha" in self.w:
            bias = self.w.get(f"{DECODER}{scope}b_alpha", np.zeros(len(values)))[: len(values)]
            return softmax(values @ (h @ self.w[f"{DECODER}{scope}alpha"]) + bias)
        return softmax(np.tanh(values @ self.w[DECODER + key][0, 0] + self.linear(scope, c, h)) @ self.w[DECODER + v])

    def attended(self, c, h):
        a = self.attend("background_attention/", "W_h", "v", self.m, c, h)
        return Step(c, h, a @ self.m, self.attend("context_attention/", "W_q", "v_q", self.q, c, h) @ self.q, a)

    def start(self, attend):
        step = self.attended(*self.first)
        return step if attend else step._replace(cb=0 * step.cb, cq=0 * step.cq)

    def step(self, before, token):
        x = self.linear(
            "", self.w["embedding/embedding"][token if token < self.vocab_size else UNK], before.cb, before.cq
        )
        z = np.concatenate([x, before.h]) @ self.w[DECODER + "lstm_cell/kernel"] + self.w[DECODER + "lstm_cell/bias"]
        i, j, f, o = np.split(z, 4)
        c = before.c * sigmoid(f + 1) + sigmoid(i) * np.tanh(j)
        now = self.attended(c, sigmoid(o) * np.tanh(c))
        switch = softmax(self.linear("calculate_switcher/", now.cb, now.cq, now.c, now.h, x))
        return now._replace(switch=switch, output=self.linear("AttnOutputProjection/", now.h, now.cb, now.cq))

    def word(self, step, word):
        predicted = softmax(step.output @ self.w["generation_decoding/w"] + self.w["generation_decoding/v"])
        copied = step.attention[np.equal(self.background, word)].sum()
        return step.switch[0] * (predicted[word] if word < self.vocab_size else 0) + step.switch[1] * copied

    def span(self, output):
        w = {name.replace("reference_decoding/", ""): value for name, value in self.w.items()}

        def point(z):
            return softmax(np.tanh(self.m @ w["W_b"] + z @ w["W_step"] + w["bias_step"]) @ w["v"])

        start = point(output)
        r = start @ self.m
        if "W_mlp" in w:
            return start, point(np.concatenate([output, r]) @ w["W_mlp"] + w["bias_mlp"])
        gates = sigmoid(np.concatenate([r, output]) @ w["gru_cell/gates/kernel"] + w["gru_cell/gates/bias"])
        reset, keep = np.split(gates, 2)
        new = np.tanh(
            np.concatenate([r, reset * output]) @ w["gru_cell/candidate/kernel"] + w["gru_cell/candidate/bias"]
        )
        return start, point(keep * output + (1 - keep) * new)

    def loss_sums(self, example, targets):
        """This example's share of the switch, generation and reference sums."""
        step, switch, generation, reference = self.start(attend=False), 0, 0, 0
        for t, (token, target) in enumerate(zip([START, *targets], targets)):
            step = self.step(step, token)
            generation += surprise(self.word(step, target))
            if t == example.r_start:
                switch += surprise(step.switch[2])
                reference += surprise(step.switch[2])
                if 0 <= example.b_start < len(self.m):
                    start, end = self.span(step.output)
                    reference += surprise(start[example.b_start]) + surprise(end[min(example.b_end, len(end) - 1)])
            elif not example.r_start < t <= example.r_end:
                switch += surprise(step.switch[0] + step.switch[1])
        return np.array([switch, generation, reference])
