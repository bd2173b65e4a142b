"""A twin of a fixed link that traffic blocks, fitted without labels. `blockage_transfer` trains on it.

fixed_link  the link's quiet powers, and the dips that blockages make in them
signature   what the powers do before and during a dip
street      the preset `crossing`, with the site's geometry and beams
laying      its traffic laid on the quiet powers
power_twin  that street fitted to the signature
box_twin    that street fitted to the boxes of the vehicles that block, and placed in the site's image
sources     the frames that a predictor learns from first, also with each part left out
plots       the site beside its twin, in the report
"""
