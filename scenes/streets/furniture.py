"""Trees and street lamps as the camera sees them."""

import numpy as np

from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.canvas import Canvas
from beamtwin.scenes.streets.plan import LAMP_HEIGHT_M, LAMP_RADIUS_M, Lamp, StreetTree
from beamtwin.scenes.streets.solids import cells
from beamtwin.scenes.world import Finish

BARK = (0.085, 0.062, 0.045)
GREENS = [(0.07, 0.15, 0.03), (0.1, 0.17, 0.035), (0.055, 0.125, 0.04)]
STEEL = (0.16, 0.17, 0.18)
LOBES = 14


def _sphere() -> np.ndarray:
    """(quad, 4, 3): a coarse unit sphere."""
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 5), np.linspace(0, 2 * np.pi, 7))
    grid = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)
    return cells(grid).reshape(-1, 4, 3)


_SPHERE = _sphere()


def draw_tree(canvas: Canvas, tree: StreetTree, rng: np.random.Generator) -> None:
    """A trunk that forks into lobes of leaves, which between them fill the radio's ellipsoid."""
    centre, semi_axes, radius_m = tree.crown[:3], tree.crown[3:], tree.trunk_radius_m
    fork_m = centre[2] - semi_axes[2]
    trunk = [(*tree.place, height_m) for height_m in (tree.foot_m, tree.foot_m + 0.5, fork_m, centre[2])]
    canvas.tube(trunk, radius_m * np.array([1.35, 1.05, 0.9, 0.45]), BARK, Finish.WALL)
    up = np.linspace(-0.8, 0.95, LOBES)
    around = 2.4 * np.arange(LOBES) + rng.uniform(0, 2 * np.pi)  # the golden angle spreads them evenly
    outward = np.column_stack([np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around), up])
    sizes = rng.uniform(0.3, 0.48, (LOBES, 1))
    lobes = centre + outward * (1 - sizes) * rng.uniform(0.85, 1.1, (LOBES, 1)) * semi_axes
    greens = rng.choice(GREENS) * rng.uniform(0.8, 1.25, (LOBES, 1, 1))
    canvas.quads(lobes[:, None, None] + _SPHERE * (sizes * semi_axes)[:, None, None], greens, Finish.LEAVES)
    for lobe in lobes[:8:2]:
        canvas.tube([(*tree.place, fork_m - 0.2), lobe], [0.5 * radius_m, 0.15 * radius_m], BARK, Finish.WALL, sides=5)


def draw_lamp(canvas: Canvas, lamp: Lamp) -> None:
    foot, up = np.array([*lamp.place, lamp.foot_m]), np.array([0.0, 0.0, 1.0])
    arm = np.array([*lamp.arm, 0.0])
    heights_m = np.array([0.0, 1.0, 1.1, LAMP_HEIGHT_M - 0.3])
    canvas.tube(foot + heights_m[:, None] * up, LAMP_RADIUS_M * np.array([1.4, 1.4, 1.05, 0.75]), STEEL, Finish.MATTE)
    top = foot + LAMP_HEIGHT_M * up
    canvas.tube(
        [top - 0.3 * up, top + 0.15 * arm, top + 0.4 * arm + 0.14 * up, top + arm + 0.16 * up],
        0.045,
        STEEL,
        Finish.MATTE,
    )
    head = top + arm + np.outer([-0.42, -0.25, 0.25, 0.42], lines.unit(arm))
    canvas.tube(head + 0.17 * up, [0.03, 0.14, 0.14, 0.03], STEEL, Finish.MATTE)
    canvas.tube(head + 0.08 * up, [0.0, 0.12, 0.12, 0.0], (1.0, 0.9, 0.7), Finish.LIT)
