"""How the UE and its beam are marked on a sensor's picture, in reports, previews and the view alike."""

import numpy as np
from PIL import Image, ImageDraw

from beamtwin.common.boxes import to_corners

USER_COLOUR, OTHER_USER_COLOUR, BEAM_COLOUR = "#22E6A8", "#5AB4FF", "#FFD21F"


def draw_boxes(picture: Image.Image, boxes: np.ndarray, colour: str = USER_COLOUR) -> None:
    """boxes: (box, 4). Those that are NaN or have no width are passed over."""
    for corners in to_corners(boxes[boxes[:, 2] > 0]) * np.tile(picture.size, 2):
        ImageDraw.Draw(picture).rectangle(corners.tolist(), outline=colour, width=2)
