import pytest

from graphs import assert_same_function, random
from refnet.kernels import arrays


@pytest.mark.parametrize("avx512", [False, True])
def test_a_product_of_few_rows_is_the_plain_product_on_any_cpu(graph, monkeypatch, avx512):
    monkeypatch.setattr(arrays, "cpu_has", lambda _: avx512)
    rows, matrix = random(1, 3), random(3, 5)
    assert_same_function([arrays.product_of_few(rows, matrix)], [rows @ matrix], [rows, matrix])
