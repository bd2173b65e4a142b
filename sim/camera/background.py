"""The picture of the empty site in one lighting."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from beamtwin.common.errors import InputError
from beamtwin.common.images import decode_image
from beamtwin.common.jit import fast
from beamtwin.common.threads import chunks, thread_map
from beamtwin.sim.camera.arithmetic import dot, i64, plus, plus_scaled, row, scaled, unit
from beamtwin.sim.camera.lamplight import street_lamp_glare
from beamtwin.sim.camera.lighting import Lighting
from beamtwin.sim.camera.meshes import Surfaces
from beamtwin.sim.camera.raster import ROWS_AT_ONCE, ZBuffer
from beamtwin.sim.camera.shading import SiteLights, radiance, tone_mapped
from beamtwin.sim.camera.shadow_maps import NO_MAPS
from beamtwin.sim.camera.site_raster import SiteRaster
from beamtwin.sim.camera.textures import sky_colour, textured_albedo
from beamtwin.sim.camera.viewpoint import PixelRays, Viewpoint, ray_through

_PHOTOGRAPH_ALBEDO = 30
"""Of 255. Headlamps light every pixel of a photograph as if it were a road."""


@dataclass(frozen=True, eq=False)
class Background:
    """The site with and without direct light, so that a body's shadow is a blend of two ready pictures."""

    lights: SiteLights
    lit: np.ndarray
    """uint8 (height, 3 * width)."""
    shaded: np.ndarray
    """The same without the direct light, which is the sun's, or at night the lamps': what a body's shadow shows."""
    albedo: np.ndarray
    """uint8 (height, width), of 255: the green albedo, which sets how brightly headlamps show on each pixel."""


def make_background(site: SiteRaster, lighting: Lighting, photograph: np.ndarray | None) -> Background:
    """photograph: uint8 (height, width, 3), to show in place of the site."""
    sun_maps = site.shadow_mapper.sun(lighting.to_sun) if any(lighting.sun) else NO_MAPS
    lights = SiteLights(lighting, sun_maps, site.lamp_maps if lighting.glow > 0 else NO_MAPS)
    if photograph is not None:
        return _from_photograph(_in_weather(photograph, site, lighting), lights)

    width, height = site.camera.size_px
    lit, shaded = np.empty((height, 3 * width), np.uint8), np.empty((height, 3 * width), np.uint8)
    albedo = np.empty((height, width), np.uint8)
    view, rays, samples, surfaces, sky_share = site.view, site.rays, site.supersampled, site.surfaces, site.sky_share

    def paint(rows: slice) -> None:
        _paint_rows(rows.start, rows.stop, view, rays, samples, surfaces, sky_share, lights, lit, shaded, albedo)

    thread_map(paint, chunks(height, ROWS_AT_ONCE))
    street_lamp_glare(view, site.inverse_depth, lights, lit)
    street_lamp_glare(view, site.inverse_depth, lights, shaded)
    return Background(lights, lit, shaded, albedo)


def read_backdrop(path: Path, size_px: tuple[int, int], exposure_ev: float) -> np.ndarray:
    """The user's photograph at the camera's size: uint8 (height, width, 3)."""
    try:
        image = Image.fromarray(decode_image(path.read_bytes(), str(path), "RGB"))
    except OSError as error:
        raise InputError(f"Can't read look.backdrop, {path}: {error.strerror}. Check the path.") from error
    width, height = size_px
    if abs(image.width * height / (image.height * width) - 1) > 0.02:
        raise InputError(
            f"look.backdrop, {path}, is {image.width} x {image.height} pixels, another shape than the camera's "
            f"{width} x {height}. Crop it, or set camera.width_px and camera.height_px to its shape."
        )
    gain = 2 ** (exposure_ev / 2)  # Levels are the square root of light.
    return np.clip(np.asarray(image.resize(size_px)) * gain, 0, 255).astype(np.uint8)


def _in_weather(photograph: np.ndarray, site: SiteRaster, lighting: Lighting) -> np.ndarray:
    """The photograph behind rain and fog, by the distance of the site that it stands for."""
    if lighting.weather_per_m == 0:
        return photograph
    distance_m = np.sqrt(1 + site.rays.x**2 + site.rays.y**2) / np.maximum(site.inverse_depth, 1e-4)
    through = np.exp(-lighting.weather_per_m * distance_m)[..., None]
    airlight = 255**2 * (1 - np.exp(-1.25 * np.array(lighting.horizon)))  # in squared levels, as `tone_mapped` has it
    return np.sqrt(through * photograph.astype(np.float32) ** 2 + (1 - through) * airlight).astype(np.uint8)


def _from_photograph(photograph: np.ndarray, lights: SiteLights) -> Background:
    """The photograph is `lit`. For `shaded` it is dimmed evenly, as level ground would be without the direct light."""
    height, width, _ = photograph.shape
    lighting, lit = lights.lighting, photograph.reshape(height, 3 * width)
    ambient = sum(lighting.ambient)
    # The sun counts by the sine of its elevation, and the lamps by a rough mean of their strength over the street.
    total = ambient + sum(lighting.sun) * lighting.to_sun[2] + 0.15 * sum(lighting.street_lamp)
    shaded = (lit * math.sqrt(ambient / total)).astype(np.uint8)
    return Background(lights, lit, shaded, np.full((height, width), _PHOTOGRAPH_ALBEDO, np.uint8))


@fast.entry
def _paint_rows(
    top: int,
    bottom: int,
    view: Viewpoint,
    rays: PixelRays,
    samples: ZBuffer,
    surfaces: Surfaces,
    sky_share: np.ndarray,
    lights: SiteLights,
    lit: np.ndarray,
    shaded: np.ndarray,
    albedo: np.ndarray,
) -> None:
    """Fill some rows of `lit`, `shaded` and `albedo`. Each face among a pixel's four samples is coloured once."""
    lighting = lights.lighting
    for y in range(top, bottom):
        for x in range(albedo.shape[1]):
            ray = ray_through(view, rays.x[y, x], rays.y[y, x])
            lit_levels = shaded_levels = (0.5, 0.5, 0.5)  # The half rounds them when they are stored.
            mean_green = 0.0
            for sample in range(4):
                face, count, inverse_depth_sum = _samples_of_face(samples, y, x, sample)
                if count == 0.0:
                    continue
                if face < 0:
                    indirect, direct = sky_colour(unit(ray), lighting), (0.0, 0.0, 0.0)
                else:
                    depth_m = count / inverse_depth_sum
                    point, normal, finish = scaled(ray, depth_m), row(surfaces.normal, face), i64(surfaces.finish[face])
                    # On a slanting face a pixel is stretched one way: this is the geometric mean of its two sides.
                    pixel_m = depth_m / view.focal_px / math.sqrt(abs(dot(unit(ray), normal)) + 0.01)
                    colour = textured_albedo(row(surfaces.albedo, face), finish, face, point, normal, pixel_m, lighting)
                    indirect, direct = radiance(point, normal, colour, finish, np.float64(sky_share[y, x]), lights)
                    mean_green += min(colour[1], 1.0) * count / 4.0
                lit_levels = plus_scaled(lit_levels, tone_mapped(plus(indirect, direct)), count / 4.0)
                shaded_levels = plus_scaled(shaded_levels, tone_mapped(indirect), count / 4.0)
            for channel in range(3):
                lit[y, 3 * x + channel] = lit_levels[channel]
                shaded[y, 3 * x + channel] = shaded_levels[channel]
            albedo[y, x] = 255.0 * max(mean_green, 0.0)


@fast.inlined
def _samples_of_face(samples: ZBuffer, y: int, x: int, sample: int) -> tuple[int, float, float]:
    """The face at one of a pixel's four samples, how many of them show it, and the sum of their inverse depths.

    The count is 0 if an earlier sample shows that face, which has then been dealt with.
    """
    face = i64(samples.face[2 * y + sample // 2, 2 * x + sample % 2])
    count, inverse_depth_sum = 0.0, 0.0
    for other in range(4):
        line, column = 2 * y + other // 2, 2 * x + other % 2
        if samples.face[line, column] == face:
            if other < sample:
                break
            count += 1.0
            inverse_depth_sum += samples.inverse_depth[line, column]
    return face, count, inverse_depth_sum
