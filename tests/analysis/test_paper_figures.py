"""Results as figures and tables for a paper."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from beamtwin import InputError
from beamtwin.analysis import Results, compare, evaluate, score, side_by_side, sweep, track, transfer
from beamtwin.analysis.report.names import readable

ODD = r"[a] 50% & $x^{$ _#~\ <b>--"


@pytest.fixture(scope="module")
def compared(toy):
    return compare(toy, ["knn", "power-kernel", "majority"], workers=1)


@pytest.fixture(scope="module")
def studies(compared, toy, trained, street, tmp_path_factory):
    file = tmp_path_factory.mktemp("scored") / "mine.csv"
    pd.DataFrame({"frame": range(len(toy)), "predicted1": toy.beam}).to_csv(file, index=False)
    few = street[:100]
    return {
        "compare": compared,
        "blockage": compare(
            street.replace(line_of_sight=street.moment % 9 > 1), "majority", task="blockage", workers=1
        ),
        "evaluate": evaluate(trained("knn"), toy),
        "score": score(file, toy, first_beam=0),
        "track": track(toy, ["neighbour", "exhaustive"], [2, 4], workers=1),
        "transfer": transfer(toy, [5], input="position", seeds=1, ablation=False, workers=1),
        "sweep": sweep(few, vary={"spacing_wavelengths": [0.4, 0.5], "receiver.noise_figure_db": [5, 9]}, workers=1),
    }


def shown_texts(figure):
    """Those that are drawn: an axis also keeps ticks that lie beyond its ends."""
    drawn = []
    for text in figure.findobj(Text):
        text.draw = lambda renderer, text=text: drawn.append(text) if text.get_visible() and text.get_text() else None
    figure.savefig(io.BytesIO(), format="png")
    return drawn


def assert_fit_for_print(figure):
    assert not figure.get_suptitle()
    assert not any(axes.get_title() for axes in figure.axes)
    texts = shown_texts(figure)
    assert {text.get_fontsize() for text in texts} == {8}
    assert [text.get_text() for text in texts if "_" in text.get_text()] == []
    box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= figure.get_figwidth() and box.y1 <= figure.get_figheight()


@pytest.mark.parametrize("study", ["compare", "blockage", "evaluate", "score", "track", "transfer", "sweep"])
def test_each_study_plots_in_a_column_and_opens_its_report_with_an_answer(studies, study):
    figure = studies[study].plot()
    assert figure.get_figwidth() == 3.5
    assert_fit_for_print(figure)
    assert re.search(r"\d\.\d", studies[study].sections()[0].paragraphs[0])


def test_bars_show_the_rows_and_their_intervals(compared):
    (axes,) = compared.plot("top2", names={"knn": "Ours"}).axes
    assert [bar.get_width() for bar in axes.patches] == [row["top2"] for row in compared.rows]
    ends = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(ends, [[row["top2_low"], row["top2_high"]] for row in compared.rows])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Ours", "power-kernel", "majority"]
    best = max(compared.rows, key=lambda row: row["top1"])
    assert f"{best['model']} does best of 3, with a top-1 of {best['top1']:.1f}" in compared.answers[0]


def test_panels_share_their_scale_and_the_colour_of_a_name(studies, toy):
    other = track(toy, ["exhaustive"], [16], workers=1)
    figure = side_by_side({"Few": studies["track"], "Many": other}, "top1")
    left, right = figure.axes
    assert left.get_ylim() == right.get_ylim()
    assert left.lines[1].get_color() == right.lines[0].get_color() != left.lines[0].get_color()
    assert {"(a) Few", "(b) Many"} <= {text.get_text() for text in shown_texts(figure)}
    assert_fit_for_print(side_by_side([studies[name] for name in ("compare", "track", "sweep")]))


def test_rows_on_several_datasets_get_a_panel_each_and_namesakes_are_told_apart():
    cases = [("street", "simulated"), ("real", "simulated"), ("real", "measured")]
    rows = [{"data": data, "model": "knn", "trained_on": origin, "top1": 50.0} for data, origin in cases]
    figure = Results("", rows, ["top1"]).plot()
    names = [[label.get_text() for label in axes.get_yticklabels()] for axes in figure.axes]
    assert names == [["knn"], ["knn (trained on simulated)", "knn (trained on measured)"]]
    assert_fit_for_print(figure)


def test_a_reports_files_have_no_title_and_its_page_names_the_origin(compared, tmp_path):
    compared.save(tmp_path)
    drawings = {file.name: file.read_text() for file in (tmp_path / "figures").glob("*.svg")}
    assert len(drawings) == 3
    assert all("Accuracy (%)" in text or "Test frames" in text for text in drawings.values())
    assert not any("measured data" in text for text in drawings.values())
    assert "<figcaption><b>Top-k accuracy (measured data)" in (tmp_path / "report.html").read_text()
    assert b"/Type3" not in (tmp_path / "figures/column.pdf").read_bytes()
    assert (tmp_path / "results.tex").read_text() == compared.to_latex()


def test_a_users_name_stays_text_but_a_label_set_afterwards_may_be_mathematics():
    figure = Results("", [{"model": ODD, "loss_db": 1.0}]).plot("loss_db")
    assert figure.axes[0].set_xlabel(r"$\Delta$").get_parse_math()
    figure.savefig(io.BytesIO(), format="pdf")
    assert figure.axes[0].get_yticklabels()[0].get_text() == ODD


def test_latex_escapes_text_and_keeps_intervals():
    rows = [{"model": ODD, "gain_top1": -2.0, "gain_top1_low": -3.0, "gain_top1_high": 0.5, "x": 2.5e-5}]
    rows.append({"model": "two\nlines", "gain_top1": np.nan, "x": np.float32(1)})
    lines = Results("", rows, ["model", "gain_top1", "x"]).to_latex(caption="5% off", label="tab:a").splitlines()
    assert lines[2:5] == [r"\caption{5\% off}", r"\label{tab:a}", r"\begin{tabular}{lrr}"]
    assert lines[6] == r"Model & Gain in top-1 (points) & X \\"
    assert lines[8] == (
        r"{[}a{]} 50\% \& \$x\textasciicircum{}\{\$ \_\#\textasciitilde{}\textbackslash{} \textless{}b"
        r"\textgreater{}-{}- & $-$2.0 [$-$3.0, 0.5] & 2.5$\times10^{-5}$ \\"
    )
    assert lines[9] == r"two lines & -- & 1.00 \\"


def test_print_gives_the_table_and_what_is_said_of_it():
    row = {"model": "[bold]a", "top1": 50.0, "top1_low": 40.0, "top1_high": 60.0}
    text = str(Results("Title", [row], ["model", "top1"], notes=["A note."], answers=["An answer."]))
    lines = [" ".join(line.split()) for line in text.splitlines() if re.search(r"\w", line)]
    assert lines == ["Title", "model top1", "[bold]a 50.0 [40.0, 60.0]", "An answer.", "A note."]


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("power_loss_db_nlos", "Power loss, NLOS (dB)"),
        ("top1_station2", "Top-1, station 2 (%)"),
        ("gain_db", "Gain (dB)"),
        ("gain_top1_los", "Gain in top-1, LOS (points)"),
        ("knn_net_rate", "knn: net rate (bit/s/Hz)"),
        ("weather.rain_mm_per_h", "Weather rain (mm/h)"),
        ("gps.error_m", "GPS error (m)"),
    ],
)
def test_keys_are_put_in_words(key, name):
    assert readable(key) == name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: results.plot("top_1"), "Did you mean 'top1'"),
        (lambda results: results.plot("model"), "has no values of 'model'"),
        (lambda results: results.plot(kind="topk"), "Did you mean 'top-k'"),
        (lambda results: results.plot(names={"kn": "Ours"}), "Did you mean 'knn'"),
        (lambda results: results.plot(width=0), "1 to 100 inches"),
        (lambda results: results.to_latex(["top"]), "has no column 'top'"),
        (lambda results: results.to_latex(caption="A", label="}"), "only letters"),
        (lambda results: side_by_side([]), "takes what studies return"),
        (lambda results: side_by_side([results] * 25), "25 panels"),
        (lambda results: Results("Plain", [{"a": 1}]).plot(), "has no main score"),
    ],
)
def test_a_wrong_call_says_what_to_give(compared, call, message):
    with pytest.raises(InputError, match=message):
        call(compared)
