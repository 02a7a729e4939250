import math
from fractions import Fraction

import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symlift import InputError
from symlift._dimensions.dimension import Dimension
from symlift._dimensions.headers import split_header
from symlift._dimensions.parsing import parse_quantity, parse_unit


@pytest.mark.parametrize(
    ("text", "dimension", "scale"),
    [
        ("m s-1", "m/s", 1),
        ("kg/m3", "kg/m^3", 1),
        ("g.cm-3", "kg/m^3", 1000),
        ("m²", "m^2", 1),
        ("km·h⁻¹", "m/s", 1 / 3.6),
        ("µm", "m", 1e-6),
        ("[-]", "1", 1),
        ("1e-3 m", "m", 1e-3),
        ("10^3 kg", "kg", 1e3),
        ("Msun", "kg", 1.9884e30),
        ("MJy/sr", "kg/s^2", 1e-20),
        ("AU", "m", 1.49598e11),
        ("kNm", "kg*m^2/s^2", 1e3),
        ("mPas", "kg/(m*s)", 1e-3),
        ("G", "kg/(s^2*A)", 1e-4),
        ("degree", "1", math.pi / 180),
        ("%", "1", 0.01),
        ("rpm", "1/s", math.pi / 30),
        ("J/kg/degC", "m^2/(s^2*K)", 1),
        ("W/(m °F)", "kg*m/(s^3*K)", 1.8),
        ("delta_degC", "K", 1),
        ("MPa*m^0.5", "kg/(m^(1/2)*s^2)", 1e6),
        ("mol%", "1", 0.01),
        ("cfm", "m^3/s", 4.7195e-4),
        ("mTorr", "kg/(m*s^2)", 0.13332),
        ("miles per hour", "m/s", 0.44704),
    ],
)
def test_what_people_type(text, dimension, scale):
    unit = parse_unit(text)
    assert (str(unit.dimension), unit.offset) == (dimension, 0)
    assert unit.scale == pytest.approx(scale, rel=1e-4, abs=0)


@pytest.mark.parametrize(("text", "boiling"), [("°C", 100), ("deg C", 100), ("degF", 212)])
def test_temperatures_go_to_kelvin(text, boiling):
    assert parse_unit(text).to_si(boiling) == pytest.approx(373.15)


@pytest.mark.parametrize(("text", "note"), [("rpm", "2π"), ("C", "coulomb"), ("AU", "astronom")])
def test_doubtful_readings_are_noted(text, note):
    assert note in parse_unit(text).notes[0]


@pytest.mark.parametrize(
    ("text", "column", "advice"),
    [
        ("W/m K", "k", r"/\(m\*K\)"),
        ("W/mK", "k", r"W/\(m\*K\)"),
        ("ms-1", "v", "m/s"),
        ("m^1/2", "x", r"m\^\(1/2\)"),
        ("dB", "gain", "logarithmic"),
        ("pH", "acid", "logarithmic"),
        ("meeter", "x", "Did you mean 'meter'"),
        ("kgm", "x", r"kg\*m"),
        ("eVs", "action", r"eV\*s"),
        ("cpt", "x", "not a known unit"),
        ("ppt", "salt", "per thousand"),
        ("M/S^2", "GRAVITY", "capitals"),
        ("M", "HEIGHT", "'m' for a length"),
        ("g", "peak acceleration", "g_0"),
        ("ton", "load", "tonne"),
        ("C", "wall temperature", "degC"),
        ("degC", "dT", "delta_degC"),
        ("", "x", "pure number"),
        (None, "x", "pure number"),
        ("9**9**9**9", "x", "product of powers"),
        ("((m^99)^99)^99", "x", "at most 100"),
        ("1e999 m", "x", "between"),
        ("m/0", "x", "between"),
        ("(m", "x", "at its end"),
        pytest.param("m*" * 500_000, "x", "limit is 200", id="megabyte"),
        ("bbl", "oil", "42 US gallons.*31.5"),
        ("mb", "p", "mbar.*millibarn"),
        ("db", "p", "dbar.*decibel"),
        ("Nm3/h", "flow", "gas"),
        ("slm", "flow", "standard conditions"),
        ("sccm", "flow", "standard conditions"),
        ("PH", "acid", "pH.*petahenry"),
        ("RH", "air", "humidity"),
        ("print(1)", "x", "not a known unit"),
    ],
)
def test_refusals_name_the_column_and_a_remedy(text, column, advice):
    with pytest.raises(InputError, match=f"Column '{column}'.*{advice}") as caught:
        parse_unit(text, column)
    assert len(str(caught.value)) < 400


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.tuples(*[st.fractions(-4, 4, max_denominator=6)] * 7))
def test_a_dimension_prints_in_a_form_that_parses_back(exponents):
    dimension = Dimension(exponents)
    assert parse_unit(str(dimension)).dimension == dimension
    assert (dimension ** Fraction(1, 3)) ** 3 / dimension == Dimension()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("mkgsK°C%()[]{}^*/ .-+e019_²µ", max_size=10))
def test_any_text_gives_a_unit_or_one_clear_error(text):
    try:
        unit = parse_unit(text)
    except InputError:
        return
    assert 0 < unit.scale < math.inf


SIZES = {
    "km": (1e3, "m"),
    "g": (1e-3, "kg"),
    "h": (3600, "s"),
    "kPa": (1e3, "kg/(m*s^2)"),
    "mol": (1, "mol"),
    "L": (1e-3, "m^3"),
}
SUPERSCRIPTS = str.maketrans("-123", "⁻¹²³")
POWERS = [
    "^{}".format,
    "**{}".format,
    "^({})".format,
    str,
    lambda power: str(power).translate(SUPERSCRIPTS),
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([*SIZES]), st.sampled_from([-3, -2, -1, 1, 2, 3])),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(POWERS),
    st.sampled_from(["*", " ", "·", ".", " * "]),
    st.booleans(),
)
def test_every_way_of_writing_a_product_gives_its_value(factors, power, times, inverted):
    text = times.join(name + power(n) for name, n in factors)
    sign = -1 if inverted else 1
    unit = parse_unit(f"1/({text})" if inverted else text)
    dimension = Dimension()
    for name, n in factors:
        dimension *= parse_unit(SIZES[name][1]).dimension ** (sign * n)
    assert unit.dimension == dimension
    expected = math.prod(SIZES[name][0] ** (sign * n) for name, n in factors)
    assert unit.scale == pytest.approx(expected, rel=1e-12, abs=0)


def test_constants():
    quantity = pint.get_application_registry().Quantity(2, "km/h")
    for value, si in [("-5 degC", 268.15), ("6e23 /mol", 6e23), (0.5, 0.5), (quantity, 2 / 3.6)]:
        number, unit = parse_quantity(value, "c")
        assert unit.to_si(number) == pytest.approx(si)
    for bad in ("m/s", "0 m", "1e999 m", "10^3 m", float("nan")):
        with pytest.raises(InputError, match="Constant 'c'"):
            parse_quantity(bad, "c")


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        ("speed [m/s]", ("speed", "m/s")),
        ("cp (J/(kg K))", ("cp", "J/(kg K)")),
        ("T (inlet) [K]", ("T (inlet)", "K")),
        ("速度（m/s）", ("速度", "m/s")),
        ("ratio []", ("ratio", "-")),
        ("mass/kg", ("mass", "kg")),
        ("mass, kg", ("mass", "kg")),
        ("T / K", ("T", "K")),
        ("speed/(m/s)", ("speed", "(m/s)")),
        ("cp, J/(kg K)", ("cp", "J/(kg K)")),
        ("L/d", ("L/d", None)),
        ("dx/dt", ("dx/dt", None)),
        ("depth, mean", ("depth, mean", None)),
        ("speed", ("speed", None)),
        ("(m)", ("(m)", None)),
    ],
)
def test_headers(header, parts):
    assert split_header(header) == parts


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("9.81(2) m/s^2", 9.81),
        ("6.67430(15)e-11 m", 6.6743e-11),
        ("3 1/s", 3),
        ("2 10⁻³ m", 0.002),
        ("2 × 10^3 m", 2000),
    ],
)
def test_the_error_of_a_constant_is_no_factor(text, value):
    number, unit = parse_quantity(text, "c")
    assert unit.to_si(number) == pytest.approx(value)


@pytest.mark.parametrize("text", ["299 792 458 m/s", "9.806 65 m/s^2", "9.81 (2) m", "1.500.250"])
def test_the_groups_of_digits_in_a_constant_are_not_multiplied(text):
    with pytest.raises(InputError, match="one number"):
        parse_quantity(text, "c")
