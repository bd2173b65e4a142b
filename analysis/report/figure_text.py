"""Figures whose text is drawn as it was given: never as mathematics, and in a font that has its characters."""

import io
from functools import cache
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, ScalarFormatter


class PlainTextFigure(Figure):
    """Makes its titles, labels, legends and named ticks plain text when it is first drawn."""

    _is_plain = False

    def draw(self, renderer: RendererBase) -> None:
        if not self._is_plain:
            self.make_plain()
        super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # publishers refuse Type 3 fonts
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows the figure, even if pyplot was never used."""
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=150)
        return png.getvalue()

    def make_plain(self) -> None:
        self._is_plain = True
        numbers: set[Text] = set()  # matplotlib writes its powers of ten as mathematics
        for axis in self.findobj(Axis):
            labels = axis.get_majorticklabels()
            formatter = axis.get_major_formatter()
            if isinstance(formatter, ScalarFormatter | LogFormatter):
                numbers.update(text for text in axis.findobj(Text) if text is not axis.label)
            elif any(drawable(label.get_text()) != label.get_text() for label in labels):
                axis.set_major_formatter(FuncFormatter(lambda at, tick, named=formatter: drawable(named(at, tick))))
        for text in self.findobj(Text):
            if text not in numbers:
                others = dict.fromkeys(filter(None, map(_family_with, text.get_text())))
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *others])))
                text.set_text(drawable(text.get_text()))
                if "$" in text.get_text():
                    text.set_parse_math(False)


def lay_out_once(figure: Figure) -> None:
    """Fix the layout. Otherwise each file would be laid out anew, and drawn twice."""
    if isinstance(figure, PlainTextFigure):
        figure.make_plain()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def drawable(text: str) -> str:
    """`text`, with its code in place of each character that no installed font has."""
    return "".join(f"<U+{ord(character):04X}>" if _family_with(character) is None else character for character in text)


@cache
def _family_with(character: str) -> str | None:
    """The name of an installed font that has the character: "" if the default font has it, and None if none does."""
    if character == "\n" or _has(font_manager.findfont(font_manager.FontProperties()), character):
        return ""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        is_plain = (font.style, font.weight) == ("normal", 400) and not font.name.startswith("Last Resort")
        if is_plain and character.isprintable() and _has(font.fname, character):
            return font.name
    return None


def _has(file: str, character: str) -> bool:
    try:
        return font_manager.get_font(file).get_char_index(ord(character)) > 0
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives the fonts
        return False
