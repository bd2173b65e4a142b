"""The flat half of the view: the camera's frame, the beam powers, and words."""

import html
from collections.abc import Mapping

import numpy as np
import viser
from PIL import Image, ImageDraw

from beamtwin.analysis.marks import draw_boxes
from beamtwin.analysis.panels import RANGE_DB
from beamtwin.analysis.report import COLOURS
from beamtwin.sim.data.dataset import Dataset

PICTURE_PX = 640, 360
WIDTH, HEIGHT, LEFT, BELOW = 400, 130, 34, 18
"""Of a chart, and of its margins for the axes."""
GREY = "#6B7280"
BEST, OTHERS, BARS = COLOURS[4], (COLOURS[0], COLOURS[6]), "#9DB8CC"


class Readout:
    def __init__(self, gui: viser.GuiApi) -> None:
        self.words = gui.add_html("")
        self.picture = gui.add_image(np.zeros((*PICTURE_PX[::-1], 3), np.uint8), format="jpeg")
        self.powers = gui.add_html("")

    def say(self, *lines: str, is_fault: bool = False) -> None:
        self.words.content = text_box(*lines, colour="#C62828" if is_fault else "inherit")

    def hide(self) -> None:
        self.picture.visible = self.powers.visible = False

    def show(self, data: Dataset, frame: int, chosen: Mapping[str, int], *remarks: str) -> None:
        """data: of one station. chosen: the beam that each model or policy chose; -1 for none."""
        power, best = data.subset(frame).power[0], int(data.beam[frame])
        facts = [f"Best beam {best}" if best >= 0 else "No best beam"]
        if np.isfinite(data.snr_db[frame]):
            facts.append(f"SNR {data.snr_db[frame]:.1f} dB")
        if data.knows_line_of_sight and np.isfinite(power).any():
            facts.append("line of sight" if data.line_of_sight[frame] else "blocked")
        choices = [f"{name}: {f'beam {beam}' if beam >= 0 else 'no input'}" for name, beam in chosen.items()]
        self.say(", ".join(facts), *choices, *remarks)
        self.picture.image = _picture(data, frame)
        self.powers.content = _power_chart(power, best, list(chosen.values()))
        self.picture.visible = self.powers.visible = True


def text_box(*lines: str, colour: str = "inherit", font: str = "inherit") -> str:
    body = "<br>".join(map(html.escape, lines))
    style = f"padding:2px 12px 8px;font-size:13px;white-space:pre-wrap;color:{colour};font-family:{font}"
    return f'<div style="{style}">{body}</div>'


def _picture(data: Dataset, frame: int) -> np.ndarray:
    """The frame with the user's box; without an image, every known box on grey."""
    if data.has_image[frame]:
        picture = Image.fromarray(data.image(frame))
        picture.thumbnail((PICTURE_PX[0], PICTURE_PX[0]))
    else:
        picture = Image.new("RGB", PICTURE_PX, "#40454D")
        ImageDraw.Draw(picture).text((10, 8), "No image: boxes alone", fill="white", font_size=18)
        draw_boxes(picture, data.objects(frame)["box"], "#C8CCD2")
    draw_boxes(picture, data.box[[frame]])
    return np.asarray(picture)


def _power_chart(power: np.ndarray, best: int, chosen: list[int]) -> str:
    if not np.nan_to_num(power).max() > 0:
        return text_box("No powers in this frame.")
    under_db = 10 * np.log10(np.maximum(np.nan_to_num(power) / np.nanmax(power), 10 ** (-RANGE_DB / 10)))
    span_db = max(np.ceil(-under_db.min() / 5) * 5, 5)
    step, tops = (WIDTH - LEFT) / len(power), 12 - under_db / span_db * (HEIGHT - BELOW - 12)
    shapes = [
        f'<path d="M{LEFT + (beam + 0.5) * step:.2f} {top:.1f}V{HEIGHT - BELOW}" stroke-width="{0.9 * step:.2f}" '
        f'stroke="{BEST if beam == best else BARS}"/>'
        for beam, top in enumerate(tops.tolist())
    ]
    for number, (beam, colour) in enumerate(zip(chosen, OTHERS, strict=False)):
        if beam >= 0:
            shapes.append(
                f'<circle cx="{LEFT + (beam + 0.45) * step:.1f}" cy="{4 + 6 * number}" r="3.5" fill="{colour}"/>'
            )
    return _chart(shapes, ("0", "Power (dB)", f"-{span_db:g}"), ("0", "Beam", str(len(power) - 1)))


def beam_chart(best: np.ndarray, chosen: Mapping[str, np.ndarray], num_beams: int, now: int) -> str:
    """The beams of a whole pass, with a line at the present frame."""
    across = LEFT + (np.arange(len(best)) + 0.5) / len(best) * (WIDTH - LEFT)
    shapes = [f'<path d="M{across[now]:.1f} 12V{HEIGHT - BELOW}" stroke="#888"/>']
    lines = zip({"best": best, **chosen}.items(), (BEST, *OTHERS), (7, 4, 2), strict=False)
    key = ""
    for (name, beams), colour, width in lines:
        up = HEIGHT - BELOW - beams / max(num_beams - 1, 1) * (HEIGHT - BELOW - 12)
        dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in zip(across[beams >= 0], up[beams >= 0], strict=True))
        shapes.append(f'<path d="{dots}" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"/>')
        key += f'<tspan fill="{colour}" dx="8">&#9679; {html.escape(name)}</tspan>'
    shapes.append(f'<text x="{LEFT - 8}" y="8">{key}</text>')
    return _chart(shapes, (str(num_beams - 1), "Beam", "0"), ("0", "Frame of the pass", str(len(best) - 1)))


def _chart(shapes: list[str], upright: tuple[str, str, str], across: tuple[str, str, str]) -> str:
    """Each axis has a label at its start (the top, or the left), a name, and a label at its end."""
    top, name, bottom = upright
    places = [(LEFT - 4, 16, "end"), (LEFT - 4, HEIGHT - BELOW, "end")]
    places += [(LEFT, HEIGHT - 4, "start"), ((WIDTH + LEFT) // 2, HEIGHT - 4, "middle"), (WIDTH, HEIGHT - 4, "end")]
    labels = [
        f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
        for (x, y, anchor), text in zip(places, (top, bottom, *across), strict=True)
    ]
    labels.append(f'<text transform="translate(12 {HEIGHT // 2 - 3}) rotate(-90)" text-anchor="middle">{name}</text>')
    axes = f'<path d="M{LEFT} 12V{HEIGHT - BELOW}H{WIDTH}" stroke="#888" fill="none"/>'
    drawn = axes + "".join(shapes + labels)
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" font-size="10" style="margin:4px 12px">{drawn}</svg>'
