"""Plain dense versions of the statistics, written from their definitions."""

from itertools import pairwise

import numpy as np
from scipy import integrate, linalg, optimize, special, stats


def null_fit(x, y, binary):
    """Residuals, weights and dispersion. `x` includes the intercept."""
    if not binary:
        residuals = y - x @ np.linalg.lstsq(x, y, rcond=None)[0]
        return (
            residuals,
            np.ones(len(y)),
            residuals @ residuals / (len(y) - np.linalg.matrix_rank(x)),
        )
    alpha = np.zeros(x.shape[1])
    for _ in range(50):
        mu = special.expit(x @ alpha)
        alpha += np.linalg.solve((x.T * mu * (1 - mu)) @ x, x.T @ (y - mu))
    return y - mu, mu * (1 - mu), 1.0


def projected(x, weights, z):
    return z - x @ np.linalg.pinv((x.T * weights) @ x) @ (x.T * weights) @ z


def u_and_v(x, y, binary, z):
    residuals, weights, dispersion = null_fit(x, y, binary)
    g = projected(x, weights, z)
    return g.T @ residuals / dispersion, (g.T * weights) @ g / dispersion


def imhof(q, eigenvalues):
    """The tail of a weighted chi-square sum, good to about 1e-9 absolute."""
    q, eigenvalues = q / eigenvalues.max(), eigenvalues.clip(0) / eigenvalues.max()

    def part(u, wave):
        phase = np.arctan(eigenvalues * u).sum() / 2
        return wave(phase) / (u * np.prod((1 + (eigenvalues * u) ** 2) ** 0.25))

    near = integrate.quad(lambda u: part(u, lambda a: np.sin(a - q * u / 2)), 0, 5, limit=500)[0]
    far = [
        integrate.quad(part, 5, np.inf, args=(wave,), weight=weight, wvar=q / 2, epsabs=1e-10)[0]
        for wave, weight in ((np.sin, "cos"), (np.cos, "sin"))
    ]
    return 0.5 + (near + far[0] - far[1]) / np.pi


def firth(x, y):
    """Firth's logistic regression on all columns: coefficients and standard errors."""

    def information(beta):
        mu = special.expit(x @ beta)
        return (x.T * mu * (1 - mu)) @ x

    def penalised_deviance(beta):
        likelihood = special.log_expit((2 * y - 1) * (x @ beta)).sum()
        return -likelihood - np.linalg.slogdet(information(beta))[1] / 2

    beta = optimize.minimize(penalised_deviance, np.zeros(x.shape[1]), method="BFGS").x
    return beta, np.sqrt(np.diag(np.linalg.inv(information(beta))))


def skat_columns(genotypes, collapse_mac):
    counts, frequency = np.nansum(genotypes, axis=0), np.nanmean(genotypes, axis=0) / 2
    filled = np.where(np.isnan(genotypes), 2 * frequency, genotypes)
    columns = list(filled.T[counts > collapse_mac])
    rare = (counts > 0) & (counts <= collapse_mac)
    if rare.any():
        columns.append(np.nan_to_num(genotypes[:, rare]).max(axis=1))
    z = np.column_stack(columns)
    return z * stats.beta.pdf(np.minimum(z.mean(0), 2 - z.mean(0)) / 2, 1, 25)


def layers_of(flat, n_inputs):
    layers = []
    for inp, out in pairwise([n_inputs, 20, 20, 10, 10, 1]):
        layers.append((flat[: out * inp].reshape(out, inp), flat[out * inp : out * (inp + 1)]))
        flat = flat[out * (inp + 1) :]
    return layers


def deep_set_score(layers, rows):
    """One model's score of one set. `rows` holds its members' inputs, the zero row among them."""
    hidden = rows
    for index, (weight, bias) in enumerate(layers):
        hidden = hidden @ weight.T + bias
        if index < len(layers) - 1:
            hidden = np.maximum(hidden, 0.01 * hidden)
        if index == 1:
            hidden = hidden.max(axis=0)
    return special.expit(hidden[0])


def solve(falling):
    """The positive root of a falling function."""
    return np.exp(optimize.brentq(lambda x: falling(np.exp(x)), -30, 30, xtol=1e-12))


def rlrt(x, z, traits):
    """For each column of `traits`, from the likelihood of its error contrasts, on a fine grid."""
    contrasts = linalg.null_space(x.T)
    eigenvalues, vectors = np.linalg.eigh(contrasts.T @ z @ z.T @ contrasts)
    squares = ((contrasts @ vectors).T @ traits) ** 2
    variances = 1 + np.outer([0, *np.geomspace(1e-4, 1e3, 500)], eigenvalues)
    deviances = (
        len(squares) * np.log(1 / variances @ squares) + np.log(variances).sum(axis=1)[:, None]
    )
    return deviances[0] - deviances.min(axis=0)
