import pytest

from graphs import assert_same_function, random
from refnet.kernels import arrays


@pytest.mark.parametrize("width", [4, 5])
def test_a_product_in_halves_is_the_plain_product(graph, width):
    rows, matrix = random(1, 3), random(3, width)
    assert_same_function([arrays.product_in_halves(rows, matrix)], [rows @ matrix], [rows, matrix])
