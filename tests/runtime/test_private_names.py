"""What needs TensorFlow's private names, which a new release may change."""

import re

import numpy as np

from helpers import ROOT
from refnet.backend import tf
from refnet.runtime.folding import fold_weights
from refnet.runtime.sessions import Call


def test_a_call_gives_what_a_run_gives(graph):
    fed = tf.placeholder(tf.float32, [None])
    with tf.Session() as session:
        for spread in (False, True):
            np.testing.assert_equal(Call(session, [fed], [2 * fed, fed])([1, 2], spread=spread), [[2, 4], [1, 2]])


def test_folded_weights_are_computed_once_for_each_filling(graph):
    weight, fed = tf.Variable([2.0], use_resource=False), tf.placeholder(tf.float32, [1])
    result, fill = tf.square(weight) * fed, fold_weights(tf.get_default_graph())
    with tf.Session() as session:
        session.run(weight.initializer)
        session.run(fill)
        weight.load([3.0], session)
        assert session.run(result, {fed: [10]}) == 40
        session.run(fill)
        assert session.run(result, {fed: [10]}) == 90


def test_no_other_folder_uses_them():
    private = re.compile(r"\b(op|graph|session|tensor|tf)\._[a-z]|tensorflow\.python")
    users = {path for path in (ROOT / "refnet").rglob("*.py") if private.search(path.read_text(encoding="utf-8"))}
    assert {path.relative_to(ROOT / "refnet").parts[0] for path in users} <= {"runtime", "backend.py"}
