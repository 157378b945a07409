"""Fits Elo ratings to the results of many pairings, with the Bradley-Terry model."""

import math

import numpy as np
import scipy.optimize
import scipy.special

from jaxzero.evaluation.arena import Z_95

ELO_PER_LOGIT = 400 / math.log(10)
"""The number of Elo points in one unit of log-odds."""
PRIOR_DEVIATION = 1000 / ELO_PER_LOGIT
"""The width of the Gaussian prior, which keeps a rating finite after all wins or all losses."""


def elo_ratings(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the most probable ratings `[N]`, whose mean is 0, and their 95% intervals' radii.

    Args:
        points: `[N, N]`, the points that the row's player scored against the column's player. A
            win is worth 1 and a draw 0.5.
    """
    games, count = points + points.T, len(points)

    def loss_and_gradient(strength: np.ndarray) -> tuple[float, np.ndarray]:
        lead, prior_gradient = strength[:, None] - strength, strength / PRIOR_DEVIATION**2
        negative_log_likelihood = -np.sum(points * scipy.special.log_expit(lead))
        gradient = np.sum(games * scipy.special.expit(lead) - points, axis=1)
        return negative_log_likelihood + strength @ prior_gradient / 2, gradient + prior_gradient

    def hessian(strength: np.ndarray) -> np.ndarray:
        win_probability = scipy.special.expit(strength[:, None] - strength)
        information = games * win_probability * (1 - win_probability)
        return np.diag(information.sum(axis=1) + PRIOR_DEVIATION**-2) - information

    fit = scipy.optimize.minimize(
        loss_and_gradient, np.zeros(count), jac=True, hess=hessian, method="trust-exact"
    )
    centre = np.eye(count) - 1 / count  # Games measure only the differences between ratings.
    variance = np.diag(centre @ np.linalg.inv(hessian(fit.x)) @ centre)
    return ELO_PER_LOGIT * centre @ fit.x, ELO_PER_LOGIT * Z_95 * np.sqrt(variance)
