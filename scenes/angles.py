"""Angles brought within half a turn of 0."""

from typing import TypeVar

import numpy as np

Angle = TypeVar("Angle", float, np.ndarray)


def wrapped_deg(angle_deg: Angle) -> Angle:
    return (angle_deg + 180) % 360 - 180


def wrapped_rad(angle_rad: Angle) -> Angle:
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi
