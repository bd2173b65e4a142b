"""Physical constants and units. A kernel may read them: a change to this file compiles every kernel again."""

LIGHT_MPS = 299_792_458.0

METRES_IN = {
    **dict.fromkeys(("m", "meters", "metres", "meter", "metre"), 1.0),
    **dict.fromkeys(("km", "kilometers", "kilometres", "kilometer", "kilometre"), 1e3),
    **dict.fromkeys(("cm", "centimeters", "centimetres", "centimeter", "centimetre"), 1e-2),
    **dict.fromkeys(("mm", "millimeters", "millimetres", "millimeter", "millimetre"), 1e-3),
    **dict.fromkeys(("ft", "feet", "foot"), 0.3048),
    **dict.fromkeys(("inches", "inch"), 0.0254),
}
"""The length of each unit, by the words that users' tables have for it."""
