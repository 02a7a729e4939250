"""What one unit name means: Pint's definitions, mended where they surprise people."""

import difflib
import re
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

from symlift._core.errors import InputError
from symlift._dimensions.dimension import Dimension, Meaning, Unit

_PINT_BASES = (
    "[mass]",
    "[length]",
    "[time]",
    "[current]",
    "[temperature]",
    "[substance]",
    "[luminosity]",
)

# The astronomical masses are the IAU 2015 nominal mass parameters, divided by G.
_DEFINITIONS = (
    "solar_mass = 1.3271244e20 * m**3 / s**2 / gravitational_constant = Msun = M_sun = Msol",
    "earth_mass = 3.986004e14 * m**3 / s**2 / gravitational_constant = Mearth = M_earth",
    "jupiter_mass = 1.2668653e17 * m**3 / s**2 / gravitational_constant = Mjup = M_jup",
    "solar_radius = 6.957e8 * m = Rsun = R_sun = Rsol",
    "earth_radius = 6.3781e6 * m = Rearth = R_earth",
    "jupiter_radius = 7.1492e7 * m = Rjup = R_jup",
    "solar_luminosity = 3.828e26 * W = Lsun = L_sun = Lsol",
    "jansky = 1e-26 * W / m**2 / Hz = Jy",
    "parts_per_billion = 1e-9 = ppb",
    "gallon_per_minute = gallon / minute = gpm",
    "liter_per_minute = liter / minute = lpm",
    "cubic_foot_per_minute = foot**3 / minute = cfm",
    "@alias torr = Torr",
    "newton_meter = N * m = Nm",
    "pascal_second = Pa * s = Pas",
    # Pint gives these three the dimensions of the Gaussian system, which do not convert to SI.
    "gauss = 1e-4 * T = G",
    "oersted = 250 / pi * A / m = Oe",
    "maxwell = 1e-8 * Wb = Mx",
)
_SYNONYMS = {
    "AU": "astronomical_unit",
    "°": "degree",
    "°K": "K",
    "Kg": "kg",
    "KW": "kW",
    "Ohm": "ohm",
    "kmph": "kph",
    "pct": "percent",
    "ppmv": "ppm",
    "lbm": "lb",
    "psia": "psi",
    "rev": "turn",
    "RPM": "rpm",
    "dimensionless": "count",
    "unitless": "count",
    "pixel": "count",
    "pixels": "count",
    "px": "count",
}
_AMBIGUOUS = {
    "mil": "'thou' for a thousandth of an inch, or 'mrad' for an angle",
    "kt": "'knot' or 'kilotonne'",
    "mt": "'tonne' or 'mT'",
    "MT": "'tonne' or 'megatonne'",
    "gr": "'g' or 'grain'",
    "ton": "'tonne', 'short_ton' or 'long_ton'",
    "tons": "'tonne', 'short_ton' or 'long_ton'",
    "ppt": "'1e-3' for parts per thousand, or '1e-12' for parts per trillion",
    "dpi": "'1/inch' or 'dry_pint'",
    "mD": "'millidarcy' or 'millidebye'",
    "MBtu": "'1e3 Btu' or '1e6 Btu'",
    "R": "'degR' for Rankine, or 'roentgen'",
    "k": "'K' for kelvin, or '1e3' for thousands",
    "pa": "'Pa' for pascal, or 'pA' for picoampere",
    "PA": "'Pa' for pascal, or 'pA' for picoampere",
    "MM": "'mm' for millimetre, or 'mM' for millimolar",
    "Gs": "'gauss' or 'gigasecond'",
    "nt": "'nT' for nanotesla, or 'cd/m^2' for nit",
    "bbl": "'oil_barrel' for 42 US gallons, or 'barrel' for 31.5",
    "mb": "'mbar' for a pressure, or 'millibarn' for a cross-section",
    "db": "'dbar' for a pressure, or '-' for decibels",
    "cb": "'cbar' for a pressure, or 'centibarn' for a cross-section",
    "kb": "'kbar' for a pressure, 'kilobarn' for a cross-section, or '1e3' for kilobases",
    "rd": "'rad' for an angle, or 'rod' for a length",
    "PH": "'-' for the pH, or 'petahenry'",
    "PS": "'metric_horsepower' or 'petasiemens'",
    "PF": "'pF' for picofarad, '-' for a power factor, or 'petafarad'",
    "RH": "'%' for a relative humidity, or 'ronnahenry'",
    "psig": "'psi', after adding the ambient pressure if the absolute pressure matters",
    "barg": "'bar', after adding the ambient pressure if the absolute pressure matters",
}
# Pint lets any unit take any prefix, and so reads "cpt" as a hundredth of a pint.
_TAKES_PREFIX = re.compile(
    r"meter.*|gram|second|ampere.*|kelvin|mole|candela|hertz|newton.*|pascal.*|joule|watt.*"
    r"|coulomb|volt.*|farad|ohm|siemens|mho|weber|tesla|henry|lumen|lux|becquerel|gray|sievert"
    r"|katal|radian|steradian|degree|arcsecond|liter|molar|bar|torr|electron_volt|.*calorie|year"
    r"|parsec|light_year|dalton|poise|stokes|darcy|debye|curie|rem|roentgen|galileo|gauss|oersted"
    r"|barn|jansky|metric_ton|dyne|erg|force_gram|force_pound|pound|pound_force_per_square_inch"
    r"|inch|foot|british_thermal_unit|enzyme_unit|counts_per_second|byte|bit|baud"
)
STANDARD_GAS_REMEDY = (
    "a volume, as in 'L/min' or 'm^3/h', or an amount, as in 'mol/s' (a litre at 0 °C and 1 atm "
    "is 0.04461 mol)"
)
# An amount of gas, written as the volume that it would fill at standard conditions.
_STANDARD_GAS = re.compile(r"(?i:slpm|slm|sccm|scf[mhd]?|scm[hd]|nlpm)|N[Ll]")
_LOGARITHMIC = ("dB", "Np", "pH", "ph", "mag", "dex", "decibel", "decade", "octave", "neper")
_TURNS = "is an angle, so in a formula a turn is 2π radians and 60 rpm is 6.283/s."
_NOTES = {
    "AU": "'AU' is read as the astronomical unit; write '-' for absorbance or arbitrary units.",
    "C": "'C' is read as coulomb; write 'degC' for Celsius.",
    "F": "'F' is read as farad; write 'degF' for Fahrenheit.",
    "G": "'G' is read as gauss.",
    "M": "'M' is read as molar; write 'm' for metres.",
    "a": "'a' is read as year.",
    "barrel": "'barrel' is read as 31.5 US gallons; write 'oil_barrel' for 42.",
    "cps": "'cps' is read as counts per second; write 'cP' for centipoise.",
    "ub": "'ub' is read as microbarn; write 'ubar' for a pressure.",
    "Mb": "'Mb' is read as megabarn; write 'Mbar' for a pressure.",
    "gal": "'gal' is read as the US gallon.",
    "rpm": f"'rpm' {_TURNS}",
    "rps": f"'rps' {_TURNS}",
    "turn": f"'turn' {_TURNS}",
    "cycle": f"'cycle' {_TURNS}",
    "revolution": f"'revolution' {_TURNS}",
}


@cache
def _registry() -> Any:
    import pint  # a second to load, which a model file that is only opened never needs

    registry: Any = pint.UnitRegistry(None, on_redefinition="ignore")
    registry.load_definitions(str(files("pint") / "default_en.txt"))
    registry.load_definitions(list(_DEFINITIONS))
    return registry


@cache
def look_up(name: str) -> Unit:
    """The unit with this name or symbol, which may carry an SI prefix."""
    if name in _AMBIGUOUS:
        raise InputError(f"{name!r} has more than one meaning. Write {_AMBIGUOUS[name]}.")
    if _STANDARD_GAS.fullmatch(name):
        raise InputError(
            f"{name!r} measures gas by its volume at standard conditions, which differ between "
            f"trades. Write {STANDARD_GAS_REMEDY}."
        )
    if name in _LOGARITHMIC or name.startswith(("dB", "decibel")):
        raise InputError(
            f"{name!r} is a logarithmic scale. Convert the values to a linear unit (a power in dB "
            "is 10^(x/10) times its reference), or write '-' to use the numbers as they are."
        )
    spelling = _SYNONYMS.get(name, name)
    registry = _registry()
    if not (canonical := _canonical(spelling)):
        raise InputError(f"{name!r} is not a known unit. {_suggestion(name)}")
    factor, root = registry.get_root_units(canonical, check_nonmult=False)
    powers = dict(root.dimensionality)
    exponents = tuple(Fraction(powers.pop(base, 0)).limit_denominator(12) for base in _PINT_BASES)
    if powers:
        raise InputError(f"{name!r} has no SI equivalent. Write '-' to treat it as a pure number.")
    offset = 0.0
    if registry.get_dimensionality(canonical) == registry.get_dimensionality("K"):
        offset = float(registry.Quantity(0.0, canonical).to("K").magnitude)
    note = _NOTES.get(name) or _NOTES.get(spelling)
    scale = float(factor) / 1000 ** float(exponents[0])  # Pint's root unit of mass is the gram
    return Unit(Dimension(exponents), scale, offset, name, (note,) if note else ())


@cache
def meaning_of(name: str) -> Meaning:
    """What a name that ``look_up`` knows is a count of, by Pint's own definition of it."""
    registry, canonical = _registry(), _canonical(_SYNONYMS.get(name, name))
    root = registry.Quantity(1, registry.get_root_units(canonical, check_nonmult=False)[1])
    angles = Fraction(dict(root.unit_items()).get("radian", 0))
    stem = registry.parse_unit_name(canonical)[0][1]
    has_turns = stem == "turn" or stem.startswith("revolution")
    return Meaning(angles, Fraction(stem == "hertz"), has_turns, stem.startswith("delta_"))


def _canonical(name: str) -> str | None:
    from pint import PintError

    registry = _registry()
    try:
        canonical = registry.get_name(name)
    except PintError:
        return None
    readings = [(p, unit) for p, unit, _ in registry.parse_unit_name(name) if p + unit == canonical]
    if readings and all(prefix and not _TAKES_PREFIX.fullmatch(unit) for prefix, unit in readings):
        return None
    # To Pint, "eVs" is a plural. To its author, it is more likely eV*s.
    stem = name.removesuffix("s")
    plural = stem != name and not stem.islower() and _canonical(stem) == canonical
    return None if plural else canonical


def _suggestion(name: str) -> str:
    known = sorted(_registry())
    guesses = [word for word in known if word.lower() == name.lower()]
    guesses += [word for word in (name.lower(), name[0].lower() + name[1:]) if _canonical(word)]
    guesses += [
        f"{name[:cut]}*{name[cut:]}"
        for cut in range(len(name) - 1, 0, -1)
        if len(name) <= 4 and _canonical(name[:cut]) and name[cut:] in ("m", "s", "K", "h", "kg")
    ]
    guesses += difflib.get_close_matches(name, known, n=2, cutoff=0.75)
    if not guesses:
        return "Write a unit such as 'kg/m^3', or '-' for a pure number."
    return f"Did you mean {' or '.join(map(repr, list(dict.fromkeys(guesses))[:3]))}?"
