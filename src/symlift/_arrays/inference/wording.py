"""The sentences of a verdict on a map."""

from symlift._arrays.moments.blocks import Samples
from symlift._arrays.placement.search import Placement
from symlift._core.verdict import Verdict

UNRELATED = (
    "No two features are related beyond what chance gives in this many rows, so every arrangement "
    "of them fits equally well."
)
_PLACES = {
    "line": "along a line",
    "ring": "round a ring",
    "plane": "in a plane",
    "sphere": "on a sphere",
    "volume": "in a volume",
}


def where(placement: Placement) -> str:
    """Such as "in a plane" or "in 4 separate arrays, each along a line"."""
    count, place = placement.groups.max() + 1, _PLACES[placement.domain.name]
    return place if count == 1 else f"in {count} separate arrays, each {place}"


def found_map(placement: Placement, uniform: bool, n_doubtful: int) -> str:
    count = len(placement.sites)
    if placement.fixed:
        text = f"Held-out rows confirm the channels' places on {count} of the known sites."
    else:
        text = f"Held-out rows confirm a map of {count} sites {where(placement)}."
    if not uniform:
        text += " The signal differs from place to place"
        text += "." if placement.fixed else ", so trust neighbourhoods more than long distances."
    if n_doubtful:
        text += f" {n_doubtful} {'place is' if n_doubtful == 1 else 'places are'} in doubt."
    return text


def freedom(placement: Placement, images: list[str], settled: bool, anchored: bool) -> str:
    """What the data leave open about a confirmed map, as sentences to follow ``found_map``."""
    if settled:
        return " The known channels fix the orientation." * anchored
    if images:
        names = list(dict.fromkeys(name.partition(" #")[0] for name in images))
        listed = " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        ways = listed if len(names) <= 6 else f"turned or mirrored in {len(images)} ways"
        text = f"The data fit about as well with the whole map {ways}."
    elif placement.fixed:
        text = "Any turn or mirror image that maps an array onto itself would fit as well."
    else:
        scale = "" if placement.domain.closed else "scale, "
        text = f"The map's {scale}rotation and mirror image are arbitrary."
    if placement.groups.any():
        text += " The data do not say where separate arrays lie relative to each other."
    return f" {text} A few known channels settle that."


def no_map(verdict: Verdict) -> str:
    opening = "No map was found" if verdict.status == "none" else "These data cannot show a map"
    return f"{opening}: {verdict.message}"


def too_doubtful(n_doubtful: int, placement: Placement) -> str:
    advice = "More rows, or a few known channels, may help."
    if placement.fixed and placement.groups.any():
        advice = (
            f"The channels form {placement.groups.max() + 1} separate arrays, and the data do not "
            "say which lies where. Give a few known channels of each."
        )
    return (
        f"The channels have a layout, but these data cannot pin it down: {n_doubtful} of "
        f"{len(placement.sites)} places are in doubt. {advice}"
    )


def rewired(row: int) -> str:
    return (
        f"The wiring changes near row {row}, counting from 0, so no one map fits. Use the rows "
        "before and after it separately."
    )


def cleaned(samples: Samples) -> str:
    """What the fit ignored, as sentences to follow a verdict."""
    cleaning, rows, text = samples.cleaning, sorted(samples.artefacts), ""
    if rows:
        listed = ", ".join(map(str, rows[:5])) + (", …" if len(rows) > 5 else "")
        text += f" The fit scaled down {len(rows)} outsized row(s): {listed}, counting from 0."
    for fill in cleaning.fills:
        text += f" The value {fill:g} was taken to mark missing data."
    if cleaning.lines:
        line, rate = cleaning.lines[0], samples.rate
        pitch = (
            f"near {float(f'{line * rate:.2g}'):g} Hz"
            if rate
            else f"with a period of {1 / line:.3g} rows"
        )
        text += f" The fit ignored a hum {pitch}."
    return text
