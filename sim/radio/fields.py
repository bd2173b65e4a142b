"""The field that a path carries: its Jones matrix, with its spreading, and its wavefront at the BS.

The symbols and bases are those of `coefficients`. `k` is the wavenumber, in rad/m.
"""

import math

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, assign, cross, dot, larger, minus, mirrored, smaller, unit
from beamtwin.sim.radio.candidates import segment
from beamtwin.sim.radio.coefficients import (
    FACE_0_TERM,
    PHI_IN_SIGNS,
    PHI_OUT_SIGNS,
    Matrix,
    face_reflection,
    joint_transition,
    matrix_plus_scaled,
    matrix_product,
    slab_reflection,
    transition,
    wedge_angles,
    wedge_scale,
    wedge_term,
)
from beamtwin.sim.radio.records import TOUCH_M, Record, Scene

IDENTITY = (1 + 0j, 0j, 0j, 1 + 0j)
ZERO = (0j, 0j, 0j, 0j)
CREEPING_COS = 0.1
"""Between two edges, a face reflects as if met no flatter than this. At exact grazing even metal would reflect with -1
in both polarisations, though over a few metres it guides a wave like a perfect conductor."""


@precise.inner
def theta_hat(direction: Vector) -> Vector:
    """The unit vector of growing zenith angle, at a unit direction."""
    x, y, z = direction
    horizontal = math.sqrt(x * x + y * y)
    return (z * x / horizontal, z * y / horizontal, -horizontal) if horizontal > 1e-12 else (z, 0.0, 0.0)


@precise.inner
def _in_basis(matrix: Matrix, direction: Vector, old: Vector, new: Vector) -> Matrix:
    """Change the basis of a matrix's output from (old, direction x old) to (new, direction x new)."""
    cos, sin = dot(new, old), dot(new, cross(direction, old))
    a, b, c, d = matrix
    return cos * a + sin * c, cos * b + sin * d, cos * c - sin * a, cos * d - sin * b


@precise.inner
def _perpendicular(axis: Vector, direction: Vector) -> Vector:
    return unit(cross(axis, direction))


@precise.inner
def _term_weight(term: int, face_0: Matrix, face_n: Matrix) -> Matrix:
    """The matrix that weights a UTD term: none for the two shadow terms, and a face's own for its reflection term."""
    # One expression: with an `if`, the compiler fuses other multiplies and adds, and stored fields' last bits change.
    return IDENTITY if term < FACE_0_TERM else face_0 if term == FACE_0_TERM else face_n


@precise.inner
def _face_reflections(
    scene: Scene, wedge: Record, turn: float, cos_beta: float, least_cos: float, k: float
) -> tuple[Matrix, Matrix]:
    """`face_reflection` of face 0 and of face n."""
    facet_0, facet_n = scene.facets[wedge.facet_0], scene.facets[wedge.facet_n]
    face_0 = face_reflection(facet_0, turn, cos_beta, least_cos, k)
    if (
        facet_0.permittivity == facet_n.permittivity
        and facet_0.thickness == facet_n.thickness
        and facet_0.specular_amplitude == facet_n.specular_amplitude
    ):
        return face_0, face_0
    return face_0, face_reflection(facet_n, turn, cos_beta, least_cos, k)


@precise.inner
def _one_edge(scene: Scene, wedge: Record, incoming: Vector, outgoing: Vector, distance: float, k: float) -> Matrix:
    """The UTD coefficient. distance: s s' / (s + s'), of the lengths before and after the edge."""
    phi_in, phi_out = wedge_angles(wedge, incoming, outgoing)
    cos_beta = dot(wedge.axis, incoming)
    sin_beta_squared = 1 - cos_beta * cos_beta
    face_0, face_n = _face_reflections(scene, wedge, phi_out - phi_in, cos_beta, 0.0, k)
    total, scale = ZERO, wedge_scale(wedge.n, math.sqrt(sin_beta_squared), k)
    for term in range(4):
        cot, sin = wedge_term(wedge.n, term, phi_in, phi_out)
        value = scale * cot * transition(2 * k * distance * sin_beta_squared * sin * sin)
        total = matrix_plus_scaled(total, _term_weight(term, face_0, face_n), value)
    return total


@precise.inner
def zone_overlap(path: Record) -> float:
    """How much the Fresnel zones of a path's two edges overlap, were the edges parallel: from 0 to 1."""
    near, hop, far = segment(path, 0)[1], segment(path, 1)[1], segment(path, 2)[1]
    return math.sqrt(near * far / ((near + hop) * (hop + far)))


@precise.inner
def _two_edges(scene: Scene, path: Record, k: float) -> tuple[Matrix, float]:
    """The coefficient of two edges in turn, times the spreading; and the wavefront's radius along the first edge.

    Each term of one wedge meets each of the other under a joint transition function, so the result holds where the
    second edge is on the first one's shadow boundary. The odd part is slope diffraction. The three segments are `near`,
    `hop` and `far` metres long, and the suffixes 1 and 2 name the edges.
    """
    first, second = scene.wedges[path.element[0]], scene.wedges[path.element[1]]
    incoming, near = segment(path, 0)
    middle, hop = segment(path, 1)
    outgoing, far = segment(path, 2)
    phi_in_1, phi_out_1 = wedge_angles(first, incoming, middle)
    phi_in_2, phi_out_2 = wedge_angles(second, middle, outgoing)
    cos_beta_1, cos_beta_2 = dot(first.axis, middle), dot(second.axis, middle)
    face_0_1, face_n_1 = _face_reflections(scene, first, phi_out_1 - phi_in_1, cos_beta_1, CREEPING_COS, k)
    face_0_2, face_n_2 = _face_reflections(scene, second, phi_out_2 - phi_in_2, cos_beta_2, CREEPING_COS, k)

    # Seen along the hop, the edges cross at an angle whose cosine is `alignment`. Crossed edges act independently.
    across_1, across_2 = _perpendicular(first.axis, middle), _perpendicular(second.axis, middle)
    alignment, overlap = dot(across_1, across_2), zone_overlap(path)
    skew = (1 - (overlap * alignment) ** 2) / (1 - overlap**2)  # 1 for parallel edges
    two_k_l_1 = 2 * k * skew * near * hop / (near + hop) * (1 - cos_beta_1 * cos_beta_1)  # L: UTD's distance parameter
    two_k_l_2 = 2 * k * skew * far * hop / (far + hop) * (1 - cos_beta_2 * cos_beta_2)

    scale_1 = wedge_scale(first.n, math.sqrt(1 - cos_beta_1 * cos_beta_1), k)
    scale_2 = wedge_scale(second.n, math.sqrt(1 - cos_beta_2 * cos_beta_2), k)
    scale = scale_1 * scale_2 / math.sqrt(near * hop * far * path.length * skew)
    off_face_1 = smaller(phi_out_1, first.n * math.pi - phi_out_1)
    off_face_2 = smaller(phi_in_2, second.n * math.pi - phi_in_2)
    if larger(off_face_1, off_face_2) * hop < 4 * TOUCH_M:
        scale /= 2  # along a face, the wave and its reflection are one, and both wedges have counted the pair

    total = ZERO
    for term_1 in range(4):
        cot_1, sin_1 = wedge_term(first.n, term_1, phi_in_1, phi_out_1)
        slope_1 = PHI_OUT_SIGNS[term_1] * (1 + cot_1 * cot_1) * sin_1 / first.n
        onward = ZERO
        for term_2 in range(4):
            cot_2, sin_2 = wedge_term(second.n, term_2, phi_in_2, phi_out_2)
            slope_2 = PHI_IN_SIGNS[term_2] * (1 + cot_2 * cot_2) * sin_2 / second.n
            even, odd = joint_transition(two_k_l_1 * sin_1 * sin_1, two_k_l_2 * sin_2 * sin_2, -overlap * alignment)
            value = cot_1 * cot_2 * even + slope_1 * slope_2 * odd
            onward = matrix_plus_scaled(onward, _term_weight(term_2, face_0_2, face_n_2), value)
        arriving = _in_basis(_term_weight(term_1, face_0_1, face_n_1), middle, across_1, across_2)
        total = matrix_plus_scaled(total, matrix_product(onward, arriving), scale)
    return total, near + 1 / (alignment * alignment / (hop + far) + (1 - alignment * alignment) / hop)


@precise.inner
def set_field(scene: Scene, path: Record, k: float) -> None:
    """Set a candidate's `jones`, in (theta, phi) at both ends, and its wavefront.

    The matrix is carried from the BS on, with its output in the basis (basis, direction x basis). Each interaction
    takes its input in a basis `entering`, multiplies by its `coefficient`, and leaves it in a basis `leaving`.
    """
    incoming, travelled = segment(path, 0)
    basis, matrix = theta_hat(incoming), IDENTITY
    spreading = 1 / path.length
    path.first_radius = path.second_radius = path.length
    assign(path.first_radius_axis, basis)
    step = 0
    while step < path.depth:
        outgoing, length = segment(path, step + 1)
        if path.diffracts[step]:
            wedge = scene.wedges[path.element[step]]
            entering = _perpendicular(wedge.axis, incoming)
            # The edge is a caustic: across it the wave reaches the BS as if it started there.
            path.first_radius = travelled
            if step == 0:
                assign(path.first_radius_axis, entering)
            else:
                assign(path.first_radius_axis, mirrored(entering, scene.facets[path.element[0]].normal))
            if step + 1 < path.depth and path.diffracts[step + 1]:  # two edges are one step
                coefficient, path.second_radius = _two_edges(scene, path, k)
                step, spreading = step + 1, 1.0
                wedge, outgoing = scene.wedges[path.element[step]], segment(path, step + 1)[0]
            else:
                distance = travelled * (path.length - travelled) / path.length
                coefficient = _one_edge(scene, wedge, incoming, outgoing, distance, k)
                spreading /= math.sqrt(distance)
            leaving = _perpendicular(wedge.axis, outgoing)
        else:
            facet = scene.facets[path.element[step]]
            cos = abs(dot(facet.normal, incoming))
            # At normal incidence there is no plane of incidence, and any basis will do.
            entering = leaving = _perpendicular(as_tuple(facet.normal), incoming) if cos < 1 - 1e-14 else basis
            te, tm = slab_reflection(facet, cos, k)
            coefficient = (te, 0j, 0j, tm)
        matrix = matrix_product(coefficient, _in_basis(matrix, incoming, basis, entering))
        basis, incoming = leaving, outgoing
        travelled += length
        step += 1

    # The UE's theta and phi are taken looking back along the path, which turns the sign of the phi row.
    matrix = _in_basis(matrix, incoming, basis, theta_hat(minus((0.0, 0.0, 0.0), incoming)))
    for entry in range(4):
        sign = 1 if entry < 2 else -1
        path.jones[entry] = matrix[entry] * (spreading / (2 * k) * sign)  # 1 / 2k is Friis's lambda / 4 pi
