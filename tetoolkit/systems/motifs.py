"""Small networks that each show one structure or one shape of coupling.

At the default coupling each link carries about 0.1 to 0.2 nats.
"""

from tetoolkit.systems.maps import written

MOTIFS = {
    "chain": written(
        "A chain",
        "0.5 x1[1]",
        "0.5 x2[1] + 0.5 c x1[1]",
        "0.5 x3[1] + 0.45 c x2[2]",
        "0.5 x4[1] + 0.45 c x3[3]",
        "0.5 x5[1] + 0.45 c x4[1]",
    ),
    "common_driver": written(
        "A common driver",
        "0.7 x1[1]",
        "0.4 x2[1] + 0.45 c x1[1]",
        "0.4 x3[1] + 0.45 c x1[2]",
        "0.4 x4[1] - 0.45 c x1[4]",
        "0.7 x5[1]",
    ),
    "synergy": written(
        "Synergy: a product of two sources",
        "0.3 x1[1]",
        "0.3 x2[1]",
        "0.4 x3[1] + 0.6 c x1[1] x2[2]",
        "0.3 x4[1]",
        "0.4 x5[1] + 0.6 c x2[3] x4[1]",
    ),
    "xor": written(
        "Pure synergy: whether two sources agree in sign",
        "0.3 x1[1]",
        "0.3 x2[1]",
        "0.4 x3[1] + 0.6 c sign(x1[1]) sign(x2[2])",
        "0.3 x4[1]",
        "0.4 x5[1] + 0.6 c sign(x2[3]) sign(x4[1])",
    ),
    "variance": written(
        "Coupling through the variance",
        "0.5 x1[1]",
        "0.4 x2[1] + 1.5 c abs(x1[1]) e",
        "0.4 x3[1] + 0.6 c abs(x2[2]) e",
        "0.5 x4[1]",
        "0.4 x5[1] + 0.5 c square(x4[3]) e",
    ),
    "saturating": written(
        "Saturating couplings",
        "0.5 x1[1]",
        "0.4 x2[1] + 0.75 c tanh(2x1[1])",
        "0.4 x3[1] - 0.75 c tanh(2x2[2])",
        "0.4 x4[1] + 0.7 c tanh(3x1[3])",
        "0.4 x5[1] + 0.85 c tanh(x4[1])",
    ),
    "oscillating": written(
        "Oscillating couplings",
        "0.5 x1[1]",
        "0.4 x2[1] + 0.85 c sin(2x1[1])",
        "0.4 x3[1] + 0.85 c cos(2x2[2])",
        "0.4 x4[1] + 0.85 c sin(3x1[3])",
        "0.4 x5[1] + 0.85 c cos(2x4[1])",
    ),
    "heavy_tailed": written(
        "Heavy-tailed noise (Student's t, 3 degrees of freedom)",
        "0.5 x1[1]",
        "0.4 x2[1] + 0.4 c x1[1]",
        "0.4 x3[1] + 0.9 c tanh(x2[2])",
        "0.4 x4[1] + 0.6 c abs(x1[3])",
        "0.4 x5[1] - 0.4 c x4[1]",
        innovations=lambda rng, shape: rng.standard_t(3, shape),
    ),
}
