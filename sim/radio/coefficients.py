"""Reflection and diffraction coefficients, for time dependence exp(+j omega t).

A matrix is its four entries, row by row. It acts on a field's parts along (b, k x b), where k is the direction of
travel and b is across the plane of incidence for a reflection, and along axis x k for a wedge.

A wedge's coefficient is that of the uniform theory of diffraction (UTD): Kouyoumjian and Pathak, Proc. IEEE 62(11),
1974. Their symbols are used. A ray comes from the angle phi' round the edge (`phi_in`) and leaves at phi (`phi_out`),
both from face 0, and beta is its angle to the edge. The coefficient is the sum of four terms, each of which makes the
field continuous across one boundary: two for the direct ray's shadows, then the reflections off face 0 and face n.
"""

import math

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import cross, dot, larger, scaled, smaller
from beamtwin.sim.radio.records import Record

Matrix = tuple[complex, complex, complex, complex]

EXP_J_PI_4 = complex(math.sqrt(0.5), math.sqrt(0.5))
ON_BOUNDARY_RAD = 1e-9
"""A ray this near to an edge is blocked by it, and a reflection this near to its facet's rim exists."""
FACE_0_TERM = 2
PHI_OUT_SIGNS = (1.0, -1.0, -1.0, 1.0)
PHI_IN_SIGNS = (-1.0, 1.0, -1.0, 1.0)
"""Each term's angle is pi +- phi_out +- phi_in, with these signs."""


@precise.inner
def _divide(a: complex, b: complex) -> complex:
    """a / b, without the care for overflow that makes complex division slow."""
    scale = 1 / (b.real * b.real + b.imag * b.imag)
    return a * complex(b.real * scale, -b.imag * scale)


@precise.inner
def _sqrt(z: complex) -> complex:
    """The principal square root, likewise."""
    major = math.sqrt((math.sqrt(z.real * z.real + z.imag * z.imag) + abs(z.real)) / 2) + 1e-300
    if z.real >= 0:
        return complex(major, z.imag / (2 * major))
    return complex(abs(z.imag) / (2 * major), major if z.imag > 0 else -major)


@precise.inlined
def _sin(angle: float) -> float:
    """For an angle from -pi to pi, by Taylor's series, to 1e-13. It has no branch, so several run side by side."""
    folded = smaller(abs(angle), math.pi - abs(angle))
    series = 1.0
    for power in range(17, 1, -2):
        series = 1 - series * (folded * folded) * (1 / (power * (power - 1)))
    return math.copysign(folded * series, angle)


@precise.inlined
def _cos(angle: float) -> float:
    """For an angle in the same range."""
    return _sin(math.pi / 2 - abs(angle))


@precise.inner
def matrix_product(a: Matrix, b: Matrix) -> Matrix:
    return a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]


@precise.inner
def matrix_plus_scaled(a: Matrix, b: Matrix, factor: complex) -> Matrix:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@precise.inner
def slab_reflection(facet: Record, cos: float, wavenumber: float) -> tuple[complex, complex]:
    """TE and TM reflection coefficients of a single-layer slab in air (ITU-R P.2040, section 2.2.2.2).

    cos: of the angle of incidence, from the normal.
    """
    cos = larger(cos, 1e-9)
    root = _sqrt(facet.permittivity - (1 - cos * cos))
    te = _divide(cos - root, cos + root)  # Fresnel's coefficients of the near side
    tm = _divide(facet.permittivity * cos - root, facet.permittivity * cos + root)
    round_trip = 2 * wavenumber * facet.thickness * root  # the complex phase, to the far side and back
    if round_trip.imag > -30:  # otherwise nothing comes back
        echo = math.exp(round_trip.imag) * complex(math.cos(round_trip.real), -math.sin(round_trip.real))
        te, tm = _divide(te * (1 - echo), 1 - te * te * echo), _divide(tm * (1 - echo), 1 - tm * tm * echo)
    return te * facet.specular_amplitude, tm * facet.specular_amplitude


@precise.inner
def _last_ratio(z: complex, order: int) -> complex:
    """Nearly g_n / g_(n-1) at a high order n, where g_n(z) is the integral of x^n exp(-x^2 - 2 z x) over x > 0.

    The ratios obey r_n = (n / 2) / (z + r_(n+1)), a continued fraction that is stable downwards. This starts it.
    """
    shifted = z + _divide(0.5 + 0j, _sqrt(z * z + 2 * order))
    return _divide(order + 0j, shifted + _sqrt(shifted * shifted + 2 * order))


@precise.inner
def transition(x: float) -> complex:
    """The UTD transition function F(x), which is 2 z g_0(z) at z = sqrt(j x). Accurate to 3 parts in 10,000."""
    if x > 20:
        return complex(1 - 0.75 / (x * x), (0.5 - 1.875 / (x * x)) / x)
    z = EXP_J_PI_4 * math.sqrt(x)
    terms = 12 if x < 2 else 4
    ratio = _last_ratio(z, terms + 1)
    for order in range(terms, 0, -1):
        ratio = _divide(order / 2 + 0j, z + ratio)
    return _divide(z, z + ratio)


@precise.inner
def joint_transition(x: float, y: float, coupling: float) -> tuple[complex, complex]:
    """The parts, even and odd in the coupling w, of the transition function of two edges in turn.

    It is 4 a b times the integral of exp(-u^2 - v^2 + 2 w u v - 2 a u - 2 b v) over u, v > 0, with a = sqrt(j x) and
    b = sqrt(j y), summed as Vogler's series in w. At w = 0 it is F(x) F(y).
    """
    a, b = EXP_J_PI_4 * math.sqrt(x), EXP_J_PI_4 * math.sqrt(y)
    terms = 6 + int(smaller(smaller(8 / (1 - abs(coupling)), 16 / (a.real + b.real + 1e-9) ** 2), 400.0))
    ratio_a, ratio_b = _last_ratio(a, terms + 1), _last_ratio(b, terms + 1)
    even, odd = 1 + 0j, 0j
    for order in range(terms, 0, -1):
        ratio_a, ratio_b = _divide(order / 2 + 0j, a + ratio_a), _divide(order / 2 + 0j, b + ratio_b)
        step = ratio_a * ratio_b * (2 * coupling / order)
        even, odd = 1 + step * odd, step * even
    scale = _divide(a * b, (a + ratio_a) * (b + ratio_b))
    return even * scale, odd * scale


@precise.inner
def wedge_angles(wedge: Record, incoming: Vector, outgoing: Vector) -> tuple[float, float]:
    """phi_in and phi_out, from 0 to n pi, for a ray's unit directions of travel."""
    side, half = cross(wedge.axis, wedge.outward), wedge.n * math.pi / 2
    to_source = scaled(incoming, -1.0)
    source_angle = math.atan2(dot(side, to_source), dot(wedge.outward, to_source))  # from the middle of the open angle
    target_angle = math.atan2(dot(side, outgoing), dot(wedge.outward, outgoing))
    return half + smaller(larger(source_angle, -half), half), half + smaller(larger(target_angle, -half), half)


@precise.inner
def wedge_term(n: float, term: int, phi_in: float, phi_out: float) -> tuple[float, float]:
    """One of the four terms: its cotangent, positive on the lit side, and |sin| of half the angle to its boundary."""
    angle = math.pi + PHI_OUT_SIGNS[term] * phi_out + PHI_IN_SIGNS[term] * phi_in
    angle -= 2 * math.pi * n * math.floor(angle / (2 * math.pi * n) + 0.5)
    if abs(angle) < ON_BOUNDARY_RAD:
        angle = -ON_BOUNDARY_RAD if term < FACE_0_TERM else ON_BOUNDARY_RAD
    return _cos(angle / (2 * n)) / _sin(angle / (2 * n)), abs(_sin(angle / 2))


@precise.inner
def face_reflection(facet: Record, turn: float, cos_beta: float, least_cos: float, wavenumber: float) -> Matrix:
    """The matrix that weights the term of one of a wedge's faces. turn: phi_out - phi_in.

    The face is taken as the reflector that would turn the ray so. That is exact on the face's reflection boundary,
    which keeps the field continuous, and is the same from either end, which keeps it reciprocal.
    least_cos: a floor under the cosine of the angle of incidence.
    """
    cos_half_turn = abs(_cos(turn / 2))  # times sin(beta), it is the cosine of the angle of incidence
    te, tm = slab_reflection(facet, larger(cos_half_turn * math.sqrt(1 - cos_beta * cos_beta), least_cos), wavenumber)
    # Rotate from that reflector's TE and TM to the wedge's basis, by an angle with cosine and sine as c to s.
    c, s = _sin(turn / 2), cos_beta * cos_half_turn
    size = c * c + s * s
    cos_cos, cos_sin = (c * c / size, c * s / size) if size > 1e-20 else (1.0, 0.0)
    return (
        tm * cos_cos - te * (1 - cos_cos),
        -(te + tm) * cos_sin,
        (te + tm) * cos_sin,
        te * cos_cos - tm * (1 - cos_cos),
    )


@precise.inner
def wedge_scale(n: float, sin_beta: float, wavenumber: float) -> complex:
    """The factor before the four terms: -exp(-j pi / 4) / (2 n sqrt(2 pi k) sin(beta))."""
    return EXP_J_PI_4.conjugate() * (-1 / (2 * n * math.sqrt(2 * math.pi * wavenumber) * sin_beta))
