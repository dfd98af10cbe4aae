import numpy as np
from scipy.integrate import solve_ivp

from tetoolkit.systems.flows import LORENZ96


def test_it_follows_scipys_solution_and_names_three_drivers():
    signal, truth = LORENZ96.draw(3, 0, noise=0.0, n_channels=6)

    def slope(_, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 10

    exact = solve_ivp(slope, (0, 0.2), signal[:, 0], t_eval=[0, 0.1, 0.2], rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(signal, exact.y, atol=1e-3)
    assert np.flatnonzero(truth[:, 3]).tolist() == [1, 2, 4]
