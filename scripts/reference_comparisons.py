"""Writes what SciPy and statsmodels make of paired runs, sweeps and samples, for the tests.

Usage: python scripts/reference_comparisons.py > tests/fixtures/comparisons.json
"""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

Case = dict[str, Any]
Flips = list[tuple[int, int, int]]  # each subject's items that fell, stayed and rose

CHANGES = np.array([-1.0, 0.0, 1.0])
RESAMPLES = 50_000


def score(counts: np.ndarray, weights: np.ndarray) -> list[float]:
    """Inverts Pearson's test, finding the likeliest chances with a general optimizer."""
    items = counts.sum(1, keepdims=True)
    observed = weights @ (counts / items) @ CHANGES
    totals = np.kron(np.eye(len(counts)), np.ones(3))

    def excess(difference: float) -> float:
        fit = optimize.minimize(
            lambda p: -(counts.ravel() * np.log(p)).sum() / items.sum(),
            ((counts + 1) / (items + 3)).ravel(),
            jac=lambda p: -counts.ravel() / p / items.sum(),
            method="SLSQP",
            bounds=[(1e-12, 1)] * counts.size,
            constraints=[
                optimize.LinearConstraint(totals, 1, 1),
                optimize.LinearConstraint(np.kron(weights, CHANGES), difference, difference),
            ],
            options={"ftol": 1e-15, "maxiter": 1000},
        ).x
        expected = items * fit.reshape(-1, 3)
        return float(((counts - expected) ** 2 / expected).sum() - stats.chi2.ppf(0.95, 1))

    return [optimize.brentq(excess, observed + way / 1e3, observed + way / 2) for way in (-1, 1)]


def paired(method: str, average: str, subjects: Flips) -> Case:
    counts = np.array(subjects)
    items = counts.sum(1)
    weights = items / items.sum() if average == "micro" else np.full(len(items), 1 / len(items))
    samples = [np.repeat(CHANGES, row) for row in counts]
    if method == "score":
        interval = score(counts, weights)
    else:
        interval = stats.bootstrap(
            samples,
            lambda *drawn, axis: weights @ np.array([sample.mean(axis) for sample in drawn]),
            n_resamples=RESAMPLES,
            batch=1000,
            method="percentile",
            rng=0,
        ).confidence_interval
    shares = np.concatenate(samples) * np.repeat(weights / items, items)
    if average == "micro":
        fell, stayed, rose = counts.sum(0)
        p_value = mcnemar([[stayed, fell], [rose, 0]], exact=True).pvalue
    else:
        p_value = sign_flips(shares)
    return {
        "method": method,
        "average": average,
        "subjects": subjects,
        "estimate": [shares.sum(), *interval],
        "p_value": p_value,
    }


def sign_flips(shares: np.ndarray) -> float:
    result = stats.permutation_test(
        [shares[shares != 0]], np.sum, permutation_type="samples", n_resamples=200_000, rng=0
    )
    return float(result.pvalue)


def clustered() -> Case:
    random = np.random.default_rng(1)
    parts = random.integers(1, 4, 600)
    sums = random.choice([-1, 0, 1], 600, p=[0.26, 0.53, 0.21]) * random.integers(1, parts + 1)
    interval = stats.bootstrap(
        (sums, parts),
        lambda sums, parts, axis: sums.sum(axis) / parts.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        batch=1000,
        method="percentile",
        rng=0,
    ).confidence_interval
    return {
        "sums": sums.tolist(),
        "parts": parts.tolist(),
        "estimate": [sums.sum() / parts.sum(), *interval],
        "p_value": sign_flips(sums.astype(float)),
    }


def sweep() -> Case:
    """The variance components of a two-way analysis of variance."""
    random = np.random.default_rng(2)
    chances = random.uniform(0, 0.7, 60) + np.array([[0.0], [0.3], [0.1], [0.2]])
    marks = (random.random(chances.shape) < chances).astype(int)
    seed, item = np.indices(marks.shape)
    frame = pd.DataFrame({"mark": marks.ravel(), "seed": seed.ravel(), "item": item.ravel()})
    seeds, items, residual = anova_lm(ols("mark ~ C(seed) + C(item)", frame).fit())["mean_sq"]
    seed_error = np.sqrt((seeds - residual) / marks.size)
    return {
        "marks": marks.tolist(),
        "standard_deviation": marks.mean(1).std(ddof=1),
        "share_of_seeds": seeds / (seeds + items - residual),
        "seed_reach": stats.t.ppf(0.975, len(marks) - 1) * seed_error,
    }


def sample(right: int, items: int, population: int) -> Case:
    """Wilson's interval at the size that has the hypergeometric distribution's variance."""
    half = stats.hypergeom(population, population // 2, items)
    size = 0.25 * items**2 / half.var()
    interval = proportion_confint(size * right / items, size, method="wilson")
    return {"counts": [right, items, population], "estimate": [right / items, *interval]}


P_VALUES = [0.04, 0.001, 0.6, 0.012, 0.012, 0.3, 0.0]

if __name__ == "__main__":
    cases = {
        "paired": [
            paired("score", "micro", [(0, 200, 0)]),
            paired("score", "micro", [(9, 189, 2)]),
            paired("score", "micro", [(5, 20, 0)]),
            paired("score", "micro", [(3, 1336, 7)]),
            paired("score", "macro", [(1, 2, 0), (30, 950, 20)]),
            paired("score", "macro", [(0, 2, 0), (2, 7, 0), (4, 35, 1), (5, 492, 3)]),
            paired("bootstrap", "micro", [(220, 1600, 180)]),
            paired("bootstrap", "micro", [(60, 300, 40), (100, 1310, 90), (30, 185, 35)]),
            paired("bootstrap", "macro", [(30, 100, 20), (110, 1300, 90), (30, 185, 35)]),
        ],
        "clustered": clustered(),
        "holm": [P_VALUES, multipletests(P_VALUES, method="holm")[1].tolist()],
        "sweep": sweep(),
        "samples": [sample(9, 25, 1346), sample(150, 200, 400), sample(1000, 1000, 14042)],
    }
    print(json.dumps(cases, separators=(",", ":")))
