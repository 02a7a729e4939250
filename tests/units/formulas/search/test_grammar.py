"""The normal form and the printed form keep a formula's values, and the tape its derivatives."""

import numpy as np

from symlift._core.expression import add, call, exact, fitted, multiply, power, variable
from symlift._dimensions.parsing import parse_unit
from symlift._units.formulas.dimensions import with_units
from symlift._units.formulas.presentation import presented
from symlift._units.formulas.printing import TEXT
from symlift._units.formulas.search.grammar import simplified
from symlift._units.formulas.solver.least_squares import linearise
from symlift._units.formulas.solver.tape import Tape

COLUMNS = dict(zip("xy", np.random.default_rng(0).uniform(0.3, 2, (2, 8)), strict=True))


def random_tree(rng, depth):
    kind = rng.integers(5) if depth else 0
    if kind == 0:
        return multiply(
            fitted(rng.normal()), power(variable(rng.choice(["x", "y"])), rng.choice([1, 1, 2, -1]))
        )
    one = random_tree(rng, depth - 1)
    other = [exact(1), fitted(rng.normal()), random_tree(rng, depth - 1)][rng.integers(3)]
    if kind == 1:
        return call(str(rng.choice(["exp", "log", "sin", "cos", "tanh", "Abs", "sign"])), one)
    if kind == 2:
        return power(one, [exact(2), exact(-1), exact(0.5), fitted(1.3)][rng.integers(4)])
    return (add if kind == 3 else multiply)(other, one)


def trees():
    rng = np.random.default_rng(0)
    drawn = (random_tree(rng, 4) for _ in range(600))
    return [tree for tree in drawn if (np.abs(tree.evaluate(COLUMNS)) < 1e3).all()]


def test_the_normal_form_and_the_printed_form_keep_the_values():
    for tree in trees():
        with np.errstate(all="ignore"):
            normal = simplified(tree)
            shown = presented(normal, ["x", "y"], [])
        for other in (normal, shown):
            np.testing.assert_allclose(other.evaluate(COLUMNS), tree.evaluate(COLUMNS), 1e-6, 1e-9)
        assert len(shown.parameters) == len(normal.parameters)


def test_a_fitted_power_beside_a_term_with_a_unit_can_be_given_units():
    x, units = variable("x"), {"x": parse_unit("min"), "y": parse_unit("V")}
    bracket = add(power(x, -2), multiply(fitted(0.3), power(x, fitted(0.55))))
    tree = multiply(fitted(1.7), power(bracket, -1))
    given = with_units(presented(simplified(tree), ["x"], []), units, {"x", "y"})[0]
    np.testing.assert_allclose(given.evaluate(COLUMNS), tree.evaluate(COLUMNS))


def test_the_tape_agrees_with_finite_differences_and_knows_what_is_linear():
    for tree in trees()[:100]:
        with np.errstate(all="ignore"):
            tape = Tape(tree, COLUMNS, 8)
            values, jacobian = linearise(tape, tape.start)
            steps = 1e-7 * np.eye(len(tape.start))
            slopes = (tape.forward(tape.start + steps) - tape.forward(tape.start - steps)) / 2e-7
            jump = np.isin(range(len(tape.start)), tape.linear) * 3.0
            moved = tape.forward((tape.start + jump)[None])[0]
        np.testing.assert_allclose(jacobian, slopes.T, rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(moved, values + jacobian @ jump, atol=1e-8)


def test_a_quadratic_exponent_is_shown_as_a_peak():
    x = variable("x")
    exponent = add(multiply(fitted(12), x), multiply(fitted(-4), power(x, 2)))
    shown = presented(simplified(multiply(fitted(-np.exp(-9)), call("exp", exponent))), ["x"], [])
    assert TEXT.write(shown) == "-a1*exp(-((x - a2)/a3)^2)"
    np.testing.assert_allclose([leaf.value for leaf in shown.parameters], [1, 1.5, 0.5])
