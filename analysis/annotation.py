"""Frames with the transmitter's box and its predicted beams drawn on them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from beamtwin.analysis.animation import save_pictures
from beamtwin.analysis.marks import BEAM_COLOUR, draw_boxes
from beamtwin.common.errors import InputError
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import has_many_links

WIDTH_PX = 800
MAX_GIF_FRAMES = 120
PAUSE_MS = 140


def annotate(data: Dataset, ranked: np.ndarray, output: Path) -> None:
    """A GIF of the first frames, or one picture from the middle of those that have beams. ranked: (frame, k).

    Of many links it draws one: that which has most frames with an image and beams.
    """
    if not data.has_image.any():
        raise InputError(f"{data.quoted} has no images to draw on. Leave out --annotate.")
    frames = np.flatnonzero(data.has_image)
    links = np.column_stack([data.member_id, data.station_id, data.user_id])[frames]
    link = np.unique(links, axis=0, return_inverse=True)[1].ravel()
    frames = frames[link == np.bincount(link, ranked[frames, 0] >= 0).argmax()]
    names_link = has_many_links(data)
    if output.suffix.lower() != ".gif":
        served = frames[ranked[frames, 0] >= 0]
        frames = served if len(served) else frames
        frames = frames[len(frames) // 2 :][:1]
    frames = frames[:MAX_GIF_FRAMES]
    shown = data.subset(frames).at_station(int(data.station_id[frames[0]]))
    pictures = [_draw(shown, frame, beams, names_link) for frame, beams in enumerate(ranked[frames])]
    save_pictures(pictures, output, PAUSE_MS)


def _draw(data: Dataset, frame: int, beams: np.ndarray, names_link: bool) -> Image.Image:
    picture = Image.fromarray(data.image(frame))
    picture = picture.resize((WIDTH_PX, max(WIDTH_PX * picture.height // picture.width, 60)))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    draw_boxes(picture, data.box[[frame]])
    # The codebook as a strip, with the first choice tallest.
    bottom, step = picture.height, WIDTH_PX / data.num_beams
    draw.rectangle((0, bottom - 46, WIDTH_PX, bottom), "black")
    for place, beam in enumerate(beams[beams >= 0]):
        draw.rectangle((beam * step, bottom - max(22 - 6 * place, 4), (beam + 0.9) * step, bottom), BEAM_COLOUR)
    label = "no transmitter" if beams[0] < 0 else f"beams {', '.join(map(str, beams[:8]))} of {data.num_beams}"
    if names_link:
        label = f"station {data.station_id[frame]}, user {data.user_id[frame]}: {label}"
    draw.text((8, bottom - 44), f"{label} ({data.origin} frame)", BEAM_COLOUR, font)
    return picture
