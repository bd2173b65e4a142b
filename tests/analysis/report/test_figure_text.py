"""Users' text in figures."""

import io

from matplotlib import rc_context

from beamtwin.analysis.report import Plot, Section, add_legend, new_figure, write_report
from beamtwin.analysis.report.figure_text import drawable

ONLY_IN_STIX = "\u23b7"
IN_NO_FONT = "\U0003fffd"


def test_every_text_of_a_figure_is_plain_but_its_powers_of_ten():
    name = f"$\\odd$ 街 {ONLY_IN_STIX}{IN_NO_FONT}"
    figure, axes = new_figure(name * 9, "simulated")
    axes.plot([0, 1], [1, 1e4], label=name)
    axes.set(title=name, xlabel=name, ylabel=name, yscale="log")
    axes.set_xticks([0, 1], [name, name])
    add_legend(figure, axes)
    figure.savefig(io.BytesIO(), format="png")  # a missing glyph is a warning, and so an error here
    assert axes.get_xticklabels()[1].get_text() == axes.get_title() == drawable(name)
    assert all(label.get_parse_math() for label in axes.get_yticklabels())


def test_only_characters_that_no_font_has_are_spelt_out():
    assert drawable(f"é{ONLY_IN_STIX}{IN_NO_FONT}") == f"é{ONLY_IN_STIX}<U+3FFFD>"


def test_plots_with_like_names_get_a_file_each(tmp_path):
    plots = [Plot(name, new_figure("", "simulated")[0], "") for name in ("a/b", "a:b", "街" * 200)]
    write_report("Title", [Section("Section", plots=plots)], tmp_path)
    assert len(list((tmp_path / "figures").glob("*.pdf"))) == 3


def test_a_worker_draws_what_this_process_does_in_the_users_style(tmp_path):
    def page(workers):
        plots = [Plot(name, new_figure(name, "simulated", size=(2, 1.5))[0], "") for name in ("$one$", "two")]
        (folder := tmp_path / str(workers)).mkdir()
        with rc_context({"savefig.facecolor": "red"}):
            written = write_report("Title", [Section("Section", plots=plots)], folder, workers)
        assert "#ff0000" in (folder / "figures" / "one.svg").read_text()
        return written.read_text()

    assert page(2) == page(1)
