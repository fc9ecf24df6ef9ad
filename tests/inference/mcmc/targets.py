"""Densities with known moments, for samplers that know no model."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regzoo.inference.mcmc.run import Progress, Run
from regzoo.inference.mcmc.target import Mode, Target
from tests.support import assert_agrees


@dataclass
class Known:
    target: Target
    modes: list
    mean: np.ndarray
    sd: np.ndarray

    def assert_drawn_by(self, chains):
        assert_agrees(np.moveaxis(chains.points, 2, 0), self.mean, self.sd)


def run(seed=0, draws=1000, may_give_up=False, **options):
    return Run(draws, 4, np.random.default_rng(seed), Progress(False), may_give_up, **options)


def log_gammas(shapes):
    """The logs of independent Gammas. Each has a long left tail if its shape is small, and is Normal if it is large."""
    shapes = np.array(shapes, dtype=float)
    target = Target(lambda x: x @ shapes - np.exp(x).sum(axis=1), lambda x: shapes - np.exp(x), *[len(shapes)] * 2)
    mode = Mode(np.log(shapes), np.diag(np.sqrt(shapes)))
    return Known(target, [mode], special.digamma(shapes), np.sqrt(special.polygamma(1, shapes)))


def normals(masses, centres, sds):
    """A mixture of Normals with diagonal covariances, and a mode for each."""
    masses, centres = np.array(masses) / np.sum(masses), np.array(centres, dtype=float)
    sds = np.broadcast_to(np.reshape(sds, (len(masses), -1)), centres.shape)

    def parts(x):
        return np.log(masses) - (((x[:, None] - centres) / sds) ** 2 / 2 + np.log(sds)).sum(axis=2)

    def gradient(x):
        return np.einsum("ik,ikj->ij", special.softmax(parts(x), axis=1), (centres - x[:, None]) / sds**2)

    target = Target(lambda x: special.logsumexp(parts(x), axis=1), gradient, *[centres.shape[1]] * 2)
    modes = [Mode(centre, np.diag(1 / sd)) for centre, sd in zip(centres, sds, strict=True)]
    mean = masses @ centres
    return Known(target, modes, mean, np.sqrt(masses @ ((centres - mean) ** 2 + sds**2)))


def assert_agrees_with_weighted(draws, values, weights):
    """The truth is an importance sample, which has errors of its own."""
    mean = weights @ values
    squares = (values - mean) ** 2
    sd = np.sqrt(weights @ squares)
    assert_agrees(
        draws, mean, sd, np.sqrt(weights**2 @ squares), np.sqrt(weights**2 @ (squares - sd**2) ** 2) / (2 * sd)
    )
