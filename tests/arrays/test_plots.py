"""The figures of a map and of a check show what the result holds."""

import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from symlift import ChannelMap, InputError, check_map, datasets, plots
from symlift._report.arrays.maps import map_report
from symlift._report.arrays.projection import Sheet

X, POINTS, NAMES = datasets.make_sensor_array(2000, 24, random_state=0)


@pytest.fixture(scope="module")
def check():
    """Three channels in a cycle, so that a repair differs from its inverse."""
    order = np.r_[9, 1:9, 20, 10:20, 0, 21:24]
    result = check_map(X[:, order], POINTS)
    np.testing.assert_array_equal(result.order, order)
    return result


def places(figure):
    return {text.get_text(): tuple(text.xy) for text in figure.axes[0].texts}


def test_arrows_lead_to_where_each_channel_really_is(check):
    figure = plots.faults(check, [f"${j}$" for j in range(24)])
    figure.savefig(io.BytesIO(), dpi=30)
    at = places(figure)
    arrows = {tuple(map(tuple, arrow._posA_posB)) for arrow in figure.axes[0].patches}
    assert arrows == {(at[f"${a}$"], at[f"${b}$"]) for a, b in ((0, 9), (9, 20), (20, 0))}


def test_the_mended_matrix_is_that_of_a_sound_array(check):
    before, after = (axes.images[0].get_array() for axes in plots.similarity(check).axes[:2])
    sound = plots.similarity(check_map(X, POINTS)).axes[0].images[0].get_array()
    assert abs(after - sound).max() < 0.05 < 0.5 < abs(before - sound).max()


def test_each_channels_fit_is_drawn(check):
    dots = plots.channel_fit(check).axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(dots[:, 1], check.fit_after)
    with pytest.raises(InputError, match="24 channels; got 2"):
        plots.channel_fit(replace(check, names=NAMES), ["a", "b"])


def test_a_map_names_its_channels_and_shows_its_empty_sites():
    figure = plots.channel_map(ChannelMap(POINTS, random_state=0).fit(X[:, 1:]), NAMES[1:])
    assert sorted(places(figure)) == sorted(NAMES[1:])
    empty = figure.axes[0].collections[-1]
    assert (empty.get_label(), len(empty.get_offsets())) == ("empty site", 1)


def test_noise_is_reported_as_no_map_with_no_evidence():
    model = ChannelMap(random_state=0).fit(np.random.default_rng(0).standard_normal((500, 8)))
    for draw in (plots.channel_map, plots.similarity, plots.channel_fit):
        assert draw(model).get_suptitle().startswith("Verdict: unidentifiable")
    page = map_report(model, NAMES[:8], None, "noise.csv", {})
    assert "Do not use it as a map" in page
    assert "Nothing could be measured" in page


def dome(count):
    height, angle = 1 - (np.arange(count) + 0.5) / count, 2.39996 * np.arange(count)
    return np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(angle), np.sin(angle)], height]


@pytest.mark.parametrize(
    "positions",
    [
        np.arange(100.0)[:, None],
        np.outer(np.arange(40.0), [1, 2, 3]),
        np.c_[np.tile([0, 32, 16, 48], 96), np.arange(384) // 2 * 20.0],
        dome(64),
        np.argwhere(np.ones((3, 4, 5))) * 1.0,
    ],
    ids=["line", "slanted line", "probe", "cap", "volume"],
)
def test_any_array_fits_the_page_with_its_sites_apart(positions):
    sheet = Sheet.of(positions)
    assert np.ptp(sheet.points[:, 0]) <= 9
    assert sheet.height < 16
    assert KDTree(sheet.points).query(sheet.points, 2)[0][:, 1].min() > 0.15
