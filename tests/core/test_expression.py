import pytest

from symlift import Expression
from symlift._core.expression import add, call, fitted, multiply, variable

NINE, HUGE = ["exact", 9, ""], ["exact", 999, ""]


def test_numbers_of_one_name_are_one_parameter():
    a, x = fitted(1, "a"), variable("x")
    tree = add(a, multiply(fitted(1), call("exp", multiply(a, x))), fitted(1))
    assert len(tree.parameters) == 3
    assert tree.with_numbers([0, 2, 3]).evaluate({"x": 5}) == 5
    assert Expression._from_plain(tree._to_plain()) == tree


@pytest.mark.parametrize(
    "plain",
    [["eval", ["variable", 0, "x"]], ["exp", NINE, NINE], ["+"], ["^", ["^", NINE, HUGE], HUGE]],
)
def test_a_stored_expression_holds_only_plain_arithmetic(plain):
    with pytest.raises(ValueError, match="no part of a formula"):
        Expression._from_plain(plain)
