import os
import subprocess
import sys
from pathlib import Path

import pytest

from refnet import backend
from refnet.runtime import devices
from refnet.runtime.sessions import new_session
from refnet.util import UserError


@pytest.mark.parametrize("cuda, generation, refused", [("10", 8, True), ("10", 7, False), ("12", 8, False)])
def test_cuda_10_refuses_ampere_before_opening_a_session(monkeypatch, cuda, generation, refused):
    monkeypatch.setattr(backend.build_info, "cuda_version_number", cuda, raising=False)
    monkeypatch.setattr(devices, "visible_gpus", lambda: [devices.Gpu("Mock GPU", generation)])
    if refused:
        monkeypatch.setattr(backend.tf, "Session", None)
        with pytest.raises(UserError, match=r"(?s)Mock GPU.*--build-arg BASE=nvcr.io.*CUDA_VISIBLE_DEVICES"):
            new_session(backend.tf.Graph())
    else:
        assert new_session(backend.tf.Graph()).list_devices()


@pytest.mark.slow
def test_a_result_does_not_depend_on_which_session_the_process_opened_first():
    def product(before):
        program = (
            f"from refnet.runtime.sessions import new_session, tf; {before}"
            "x = tf.random_normal([20_000, 16], seed=1); gram = tf.matmul(x, x, transpose_a=True);"
            "print(new_session(tf.get_default_graph()).run(gram).tolist())"
        )
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        return subprocess.check_output(
            [sys.executable, "-c", program], cwd=Path(backend.__file__).parent.parent, env=environment
        )

    assert product("tf.Session();") == product("")
