import pytest

import backend
from util import UserError


@pytest.mark.parametrize("cuda, generation, refused", [("10", 8, True), ("10", 7, False), ("12", 8, False)])
def test_cuda_10_refuses_ampere_before_opening_a_session(monkeypatch, cuda, generation, refused):
    monkeypatch.setattr(backend.build_info, "cuda_version_number", cuda, raising=False)
    monkeypatch.setattr(backend, "_visible_gpus", lambda: [backend.Gpu("Mock GPU", generation)])
    if refused:
        monkeypatch.setattr(backend.tf, "Session", None)
        with pytest.raises(UserError, match=r"(?s)Mock GPU.*--build-arg BASE=nvcr.io.*CUDA_VISIBLE_DEVICES"):
            backend.new_session(backend.tf.Graph())
    else:
        assert backend.new_session(backend.tf.Graph()).list_devices()
