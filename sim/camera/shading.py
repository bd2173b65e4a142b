"""The light that leaves a point for the camera, and the levels that it shows as. The site and the bodies share it.

A surface is Lambertian. Paint, glass and metal also mirror their surroundings, and glint in the sun and the lamps.
"""

import math
from typing import NamedTuple

from beamtwin.common.jit import fast
from beamtwin.scenes.world import Finish
from beamtwin.sim.camera.arithmetic import (
    Record,
    Vec,
    dot,
    minus,
    mix,
    plus,
    plus_scaled,
    scaled,
    smoothstep,
    tinted,
    vec,
)
from beamtwin.sim.camera.lighting import Lighting
from beamtwin.sim.camera.shadow_maps import ShadowMaps, lit_share
from beamtwin.sim.camera.textures import clear_sky, value_noise

_LAMP_RANGE_M = 42.0
_BLACK = (0.0, 0.0, 0.0)


class SiteLights(NamedTuple):
    """A lighting, with the shadows that the site casts in it."""

    lighting: Lighting
    sun: ShadowMaps
    """No maps at night."""
    lamps: ShadowMaps
    """One map for each street lamp that shines."""


@fast.inlined
def has_sun(lights: SiteLights) -> bool:
    return len(lights.sun.sources) > 0


@fast.inlined
def radiance(
    point: Vec, normal: Vec, albedo: Vec, finish: int, sky_share: float, lights: SiteLights
) -> tuple[Vec, Vec]:
    """Linear RGB in two parts: the indirect, and the direct, which a body's shadow takes away.

    The direct light is the sun's, or at night the street lamps'.
    point: metres from the camera. normal: a unit vector on the camera's side. finish: a `Finish`.
    sky_share: the share of the sky's light that the point gets, 1 in the open.
    """
    lighting = lights.lighting
    distance_m = math.sqrt(dot(point, point)) + 1e-9
    ray = scaled(point, 1.0 / distance_m)
    cos_view = -dot(ray, normal)
    reflected = plus_scaled(ray, normal, 2.0 * cos_view)
    # Leaves let light through, so it wraps round to their backs: their cosine law is shifted by this much.
    wrap = 0.6 if finish == Finish.LEAVES.value else 0.0

    # What falls on the point from the sun, and from each street lamp.
    sunlight, glint = _BLACK, _BLACK
    cosine = (dot(normal, lighting.to_sun) + wrap) / (1.0 + wrap)
    if has_sun(lights) and cosine > 0.0:
        share = _sunlit_share(lights.sun, point, normal)
        sunlight = scaled(lighting.sun, share * cosine)
        glint = scaled(lighting.sun, share * _highlight(dot(reflected, lighting.to_sun)))
    lamplight = _BLACK
    for lamp in range(len(lights.lamps.sources)):
        to_lamp, strength = street_lamp_at(lights.lamps.sources[lamp], point)
        cosine = (dot(normal, to_lamp) + wrap) / (1.0 + wrap)
        if strength > 0.0 and cosine > 0.0:
            share, _ = lit_share(lights.lamps, lamp, point, normal)
            strength *= share
            lamplight = plus_scaled(lamplight, lighting.street_lamp, strength * cosine)
            glint = plus_scaled(glint, lighting.street_lamp, strength * _highlight(dot(reflected, to_lamp)))

    # What falls on it from the sky, and from the ground and the walls.
    skyward = 0.5 + 0.5 * normal[2]  # the share of the surface's view that is above the horizon
    skylight = scaled(lighting.ambient, skyward * sky_share)
    ambient = plus_scaled(skylight, lighting.bounce, (1.15 - skyward) * (0.4 + 0.6 * sky_share))
    if has_sun(lights):
        indirect, direct = plus(ambient, lamplight), sunlight
    else:
        indirect, direct = ambient, lamplight

    # What the surface sends on.
    emitted = _BLACK
    if finish == Finish.LIT.value:
        emitted, albedo = scaled(albedo, 1.6 * lighting.glow), scaled(albedo, 0.05)
    indirect, direct = plus(tinted(albedo, indirect), emitted), tinted(albedo, direct)
    is_glossy = Finish.PAINT.value <= finish <= Finish.LIT.value  # paint, glass, metal and lamps
    if is_glossy:
        # Fresnel's reflectance grows towards grazing incidence. This is Schlick's approximation, with 0.6 for its 1.
        head_on = 0.04 if finish == Finish.PAINT.value else 0.075
        reflectance = head_on + (0.6 - head_on) * (1.0 - min(abs(cos_view), 1.0)) ** 5
        mirrored = _surroundings(point, reflected, lighting)
        indirect = plus_scaled(scaled(indirect, 1.0 - reflectance), mirrored, reflectance)
        direct = plus_scaled(scaled(direct, 1.0 - reflectance), glint, 0.35)

    # What the haze lets through. The form is near to exp(-haze * distance), and cheaper.
    transmittance = 1.0 / (1.0 + lighting.haze_per_m * distance_m / 4.0) ** 4
    if lighting.weather_per_m > 0.0:
        transmittance *= through_weather(lighting, point)
    return mix(lighting.horizon, indirect, transmittance), scaled(direct, transmittance)


@fast.inlined
def through_weather(lighting: Lighting, offset_m: Vec) -> float:
    """The share of light that rain and fog let through to the camera from this far away."""
    return math.exp(-lighting.weather_per_m * math.sqrt(dot(offset_m, offset_m)))


@fast.inlined
def street_lamp_at(lamp: Record, point: Vec) -> tuple[Vec, float]:
    """The direction from a point to a street lamp, and the lamp's strength there: about 1 at 8 m beneath it."""
    offset = minus(vec(lamp.origin), point)
    distance_squared = dot(offset, offset) + 1e-6
    if distance_squared > _LAMP_RANGE_M**2:
        return offset, 0.0
    direction = scaled(offset, 1.0 / math.sqrt(distance_squared))
    up = direction[2]
    pattern = 0.1 + smoothstep(up, 0.05, 0.45) * (2.3 - 1.4 * up)  # A street lamp throws more sideways than down.
    return direction, 85.0 * pattern / (distance_squared + 8.0) * (1.0 - distance_squared / _LAMP_RANGE_M**2)


@fast.inlined
def _sunlit_share(maps: ShadowMaps, point: Vec, normal: Vec) -> float:
    """From the finest map that covers the point."""
    for index in range(len(maps.sources)):
        share, covered = lit_share(maps, index, point, normal)
        if covered:
            return share
    return 1.0


@fast.inlined
def _highlight(cosine: float) -> float:
    """The glint of a light, from the cosine of its angle to the reflected ray: lobes of cos^8 and cos^80 (Phong)."""
    broad = max(cosine, 0.0) ** 8
    return 0.05 * broad + 2.2 * broad**10


@fast.inlined
def _surroundings(point: Vec, ray: Vec, lighting: Lighting) -> Vec:
    """What a mirror shows along a ray: the ground, a ragged line of buildings and trees, and the sky above it."""
    east, north, up = ray
    skyline = value_noise(2.5 * east + 0.3 * point[0], 2.5 * north + 0.3 * point[1])
    street = scaled(lighting.bounce, 0.7 + 1.2 * skyline)
    sky = plus(scaled(clear_sky(0.3 * up, lighting), 1.7), lighting.bounce)
    return mix(street, sky, smoothstep(up - 0.45 * skyline, 0.08, 0.3))


@fast.inlined
def tone_mapped(colour: Vec) -> Vec:
    """Linear light to levels of 255: shadows deepen, highlights roll off as 1 - exp(-x), and the gamma is 2."""
    red, green, blue = colour
    return level_of(red), level_of(green), level_of(blue)


@fast.inlined
def level_of(light: float) -> float:
    """255 sqrt(1 - exp(-x)), where x is 1.25 times the light, and less than that in deep shadow."""
    x = 1.25 * light * light / (abs(light) + 0.022)
    exp_minus_one = x * (1.0 + x * (0.5 + x / 6.0))  # by its series
    return 255.0 * math.sqrt(exp_minus_one / (1.0 + exp_minus_one))
