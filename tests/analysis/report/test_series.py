"""Telling a figure's curves apart."""

from beamtwin.analysis.report import new_figure, series_style


def styles(count):
    _, axes = new_figure("Many curves", "simulated")
    return [series_style(axes, f"curve {number}") for number in range(count)]


def test_sixteen_curves_differ_in_colour_and_also_in_black_and_white():
    assert len({style["color"] for style in styles(16)}) == 16
    assert len({(style["marker"], style.get("markerfacecolor")) for style in styles(16)}) == 16


def test_a_colour_that_comes_again_has_another_marker():
    assert len({(style["color"], style["marker"]) for style in styles(100)}) == 100
