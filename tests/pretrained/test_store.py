import os
from contextlib import closing

import numpy as np
import pytest

from refnet.batcher import Read
from refnet.pretrained.store import Store, current_store, remembering

READS = {bytes([n]): Read(np.full((n + 1, 4), n, np.float16), np.ones(4) * n, np.zeros((n + 1, 2))) for n in range(20)}


def test_it_gives_back_what_it_got_and_shows_no_file(tmp_path):
    with closing(Store(tmp_path)) as store:
        for key, read in READS.items():
            store.put(key, read)
        np.testing.assert_equal({key: store.get(key) for key in READS}, READS)
        assert store.get(b"other") is None and not list(tmp_path.iterdir())


@pytest.mark.parametrize("raises", [True, False])
def test_a_full_disk_gives_a_warning_and_no_wrong_entry(tmp_path, monkeypatch, caplog, raises):
    write = os.pwrite

    def limited(file, content, place):
        if raises and place + len(content) > 5000:
            raise OSError(28, "No space left on device")
        return write(file, content[: 5000 - place], place)

    monkeypatch.setattr(os, "pwrite", limited)
    with closing(Store(tmp_path)) as store:
        for key, read in READS.items():
            store.put(key, read)
        kept = {key: store.get(key) for key in READS if key in store}
        assert store.full and 0 < len(kept) < len(READS) and caplog.text.count("cannot hold") == 1
        np.testing.assert_equal(kept, {key: READS[key] for key in kept})


def test_the_outer_block_owns_the_store(tmp_path):
    with remembering(tmp_path):
        outer = current_store()
        with remembering(tmp_path):
            assert current_store() is outer
        assert not outer.full
    assert current_store() is None
