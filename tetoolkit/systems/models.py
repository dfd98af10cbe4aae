"""Models A to G of Zhang, PLoS ONE 13(3): e0194382 (2018)."""

from tetoolkit.systems.base import Slider, System
from tetoolkit.systems.flows import LORENZ
from tetoolkit.systems.maps import written


def _model_d(title: str, weight: float, max_coupling: float) -> System:
    return written(
        title,
        "0.95 √2 x1[1] - 0.9025 x1[2]",
        "0.5 c square(x1[2])",
        "-0.4 c x1[3]",
        f"-0.5 c square(x1[2]) + {weight} √2 x4[1] + 0.25 √2 c x5[1]",
        f"-{weight} √2 c x4[1] + {weight} √2 x5[1]",
        coupling=Slider(1.0, 0.0, max_coupling),
    )


MODELS = {
    "A": written(
        "Model A: linear, four channels",
        "0.8 x1[1] + 0.65 c x2[4]",
        "0.6 x2[1] + 0.6 c x4[5]",
        "0.5 x3[3] - 0.6 c x1[1] + 0.4 c x2[4]",
        "1.2 x4[1] - 0.7 x4[2]",
    ),
    "B": written(
        "Model B: linear, five channels with feedback",
        "0.4 x1[1] - 0.5 x1[2] + 0.4 c x5[1]",
        "0.4 x2[1] - 0.3 c x1[4] + 0.4 c x5[2]",
        "0.5 x3[1] - 0.7 x3[2]",
        "0.8 x4[3] + 0.4 c x1[2] + 0.3 c x2[2]",
        "0.7 x5[1] - 0.5 x5[2] - 0.4 c x4[1]",
        coupling=Slider(1.0, 0.0, 1.1),
    ),
    "C": written(
        "Model C: Model A with two quadratic links",
        "0.8 x1[1] + 0.65 c x2[4]",
        "0.6 x2[1] + 0.6 c square(x4[5])",
        "0.5 x3[3] - 0.6 c square(x1[1]) + 0.4 c x2[4]",
        "1.2 x4[1] - 0.7 x4[2]",
    ),
    "D": _model_d("Model D: an oscillator with quadratic links", 0.5, 1.3),
    "D_printed": _model_d("Model D as printed in the paper", 0.25, 2.0),
    "E": written(
        "Model E: five coupled logistic maps",
        "1 - 1.8 square(x1[1])",
        *(
            f"1 - 1.8 square(x{i}[1]) + 1.8 c square(x{i}[1]) - 1.8 c square(x{i - 1}[1])"
            for i in range(2, 6)
        ),
        burn_in=100,
        coupling=Slider(0.2, 0.0, 0.6),
        noise=Slider(0.01, 0.0, 0.025),
    ),
    "F": written(
        "Model F: three coupled Hénon maps",
        "1.4 - 1 square(x1[1]) + 0.3 x1[2]",
        "1.4 - 1 square(x2[1]) + 0.3 x2[2] + 1 c square(x2[1]) - 1 c x1[1] x2[1]",
        "1.4 - 1 square(x3[1]) + 0.3 x3[2] + 1 c square(x3[1]) - 1 c x2[1] x3[1]",
        max_lag=4,
        coupling=Slider(0.3, 0.0, 0.55),
        noise=Slider(0.0, 0.0, 0.01),
    ),
    "G": LORENZ,
}
