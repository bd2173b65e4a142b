"""What a link's powers do around its dips. A site and its twin are measured in the same way, so they can be matched.

A vehicle that nears the link reflects it. The beams that point at the vehicle *rise*, so a streak runs towards the
direct beam. The echo also beats with the direct path, so the beams *ripple*.
"""

from typing import Any, NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.fixed_link import FixedLink, direct_loss_db, find_dips
from beamtwin.common.errors import InputError

APPROACH_FRAMES = 12
MOST_DEVIATIONS = 6.0
"""Rises are cut here before they are averaged, so that one flash does not stand for all dips."""


class Signature(NamedTuple):
    """Along `lead`, 0 is the last frame before a dip, and the frames go back from there."""

    length_frames: np.ndarray
    """(dip,)."""
    depth_db: np.ndarray
    """(dip,): the direct beam's greatest loss."""
    rise: np.ndarray
    """(dip, lead, beam): of a main lobe on that beam, in standard deviations of the quiet link."""
    ripple: np.ndarray
    """(dip, lead): the beams' mean square error, given each other, in variances of the quiet link."""

    def curves(self) -> np.ndarray:
        """(2, lead): over the dips, the median of the greatest rise, and the median ripple."""
        return np.median([self.rise.max(axis=2), self.ripple], axis=1)

    def streaks(self) -> np.ndarray:
        """(lead, beam): the mean rise."""
        return np.clip(self.rise, -MOST_DEVIATIONS, MOST_DEVIATIONS).mean(axis=0)

    def summary(self) -> dict[str, Any]:
        """Plain data. Lengths and depths are their 5th, 50th and 95th percentiles."""
        length_frames, depth_db = np.percentile([self.length_frames, self.depth_db], [5, 50, 95], axis=1).T.tolist()
        rise, ripple = self.curves().tolist()
        dips = {"dips": len(self.depth_db), "length_frames": length_frames, "depth_db": depth_db}
        return dips | {"rise": rise, "ripple": ripple, "streaks": self.streaks().round(2).tolist()}


def measure(power: np.ndarray, link: FixedLink) -> Signature:
    """power: (frame, beam), of the link or of its twin."""
    loss_db = direct_loss_db(power[:, link.direct], link.frame_rate_hz)
    dips = find_dips(loss_db)
    if not len(dips):
        raise InputError(
            "The twin's traffic makes no dip in this link's powers: its blockages are too shallow, or too slow for its "
            "frame rate. Give a scenario of the site with --twin."
        )
    before = np.maximum(dips[:, :1] - 1 - np.arange(APPROACH_FRAMES), 0)
    mean_db, error_filter = link.noise
    change_db = 10 * np.log10(power[before]) - mean_db
    return Signature(
        length_frames=dips[:, 1] - dips[:, 0],
        depth_db=np.array([loss_db[start:stop].max() for start, stop in dips]),
        rise=change_db @ _matched_filters(link),
        ripple=((change_db @ error_filter) ** 2).mean(axis=2),
    )


def _matched_filters(link: FixedLink) -> np.ndarray:
    """(beam, lobe): for a main lobe's power added at each beam, in the quiet link's noise. Each has unit variance."""
    beams = np.arange(len(link.usual))
    half_width = (link.response > 0.5).sum() / 2
    lobes = 0.5 ** (((beams[:, None] - beams) / half_width) ** 2) / link.usual[:, None]  # in dB, to first order
    error_filter = link.noise[1]
    filters = error_filter * np.diag(error_filter) @ lobes
    return filters / np.sqrt((filters * lobes).sum(axis=0))
