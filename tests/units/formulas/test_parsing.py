"""The text of a formula is parsed, never evaluated, and prints in a form that parses back."""

import numpy as np
import pytest

from symlift import InputError
from symlift._units.formulas.parsing import parse_formula
from symlift._units.formulas.printing import LATEX, TEXT, concise

COLUMNS = {"x": 2.0, "Tl-T0": 3.0, "flow rate": 5.0, "lambda": 7.0}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2 + 2**-1", -3.5),
        ("2^3^2/x/4", 64),
        ("y = x/(Tl-T0) - flow rate*lambda", 2 / 3 - 35),
        ("1 - (x - 3) - -x", 4),
        ("π·x² − x⁻¹", 4 * np.pi - 0.5),
        ("x*(1 - e^2)", 0),  # a parameter, which starts at 1
        ("e^(-x/2)*ln(x)*log10(1e3)", 3 * np.log(2) / np.e),
        ("sqrt(x/lambda)/(-x*(1/x + 1))*abs(1 - x)", -np.sqrt(2 / 7) / 3),
        ("(x*lambda)^-0.5/(x/3)^x", 14**-0.5 * 9 / 4),
    ],
)
def test_a_formula_has_its_usual_value_and_prints_back(text, value):
    tree = parse_formula(text, COLUMNS, "y")
    assert tree.evaluate(COLUMNS) == pytest.approx(value)
    assert float(
        tree.sympy().subs({s: COLUMNS[s.name] for s in tree.sympy().free_symbols})
    ) == pytest.approx(value)
    assert parse_formula(TEXT.write(tree), COLUMNS, "y").evaluate(COLUMNS) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*exp(-x/b", "at its end: a bracket is not closed"),
        ("2x", r"character 2\): write \* between"),
        ("a*epx(x)", "Did you mean exp"),
        ("a*np.exp(x)", "bare name"),
        ("a*sin x", "argument in brackets"),
        ("a*x +", "is missing"),
        ("1,5*x", "with a point"),
        ("a*X + b", "does not use the column 'x'"),
        ("a*t + b", "uses no column"),
        ("a*y + x", "its own target"),
        ("x = a*lambda", "left side must be the target"),
        ("__import__('os').getcwd()", "none of the functions"),
        ("x*(9^999)^999", "too large"),
        ("1e999*x", "too large"),
        ("(" * 400 + "x" + ")" * 400, "nested"),
        ("x+" * 600 + "x", "limit is 1000"),
        (lambda x: x, "must be text"),
    ],
    ids=lambda case: str(case)[:20] if isinstance(case, str) else "function",
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, COLUMNS, "y")


def test_latex_joins_roots_and_escapes_names():
    tree = parse_formula("tau*sqrt(x)/sqrt(a%b)*exp(-x^2)", ["x", "a%b"], "y")
    assert LATEX.write(tree) == r"\tau \exp\left(-{x}^{2}\right) \sqrt{\frac{x}{\text{(a\%b)}}}"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("T_critical*x + term", r"T_{\mathrm{critical}} x + \mathrm{term}"),
        ("E*I*lambda*Gamma0/S_nu", r"\frac{E I \lambda \Gamma_{0}}{S_{\nu}}"),
        ("2*3^x", r"2 \cdot {3}^{x}"),
        ("log10(x)", r"\frac{\ln\left(x\right)}{\ln\left(10\right)}"),
    ],
)
def test_latex_says_what_the_text_says(text, written):
    assert LATEX.write(parse_formula(text, COLUMNS, "y")) == written


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (5.0012, 0.021, ("5.00(2)", 0)),
        (1.30012, 0.0123, ("1.300(12)", 0)),
        (-0.0004, 0.3, ("0.0(3)", 0)),
        (72.46, 1.31, ("72.5(1.3)", 0)),
        (503.2, 31, ("503(31)", 0)),
        (6.6281e-34, 4e-37, ("6.628(4)", -34)),
        (40312, 520, ("4.03(5)", 4)),
        (2.0, np.inf, ("2(?)", 0)),
    ],
)
def test_a_number_is_rounded_to_its_error(value, error, expected):
    assert concise(value, error) == expected
