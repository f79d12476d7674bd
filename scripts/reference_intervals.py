"""Writes the intervals that SciPy, statsmodels and NumPy give, for tests/it/stats.rs to match.

Usage: python scripts/reference_intervals.py > tests/fixtures/intervals.json
"""

import json
from collections.abc import Callable

import numpy as np
from scipy import optimize, stats
from statsmodels.stats.proportion import proportion_confint

Subjects = list[tuple[int, int]]  # items and right items
Interval = tuple[float, float]
Reference = Callable[[Subjects, np.ndarray, float], Interval]

RESAMPLES = 100_000


def wilson(subjects: Subjects, _weights: np.ndarray, confidence: float) -> Interval:
    items, right = np.sum(subjects, axis=0)
    low, high = proportion_confint(right, items, alpha=1 - confidence, method="wilson")
    return low, high


def score(subjects: Subjects, weights: np.ndarray, confidence: float) -> Interval:
    """Inverts Pearson's test, finding the likeliest accuracies with a general optimizer."""
    items, right = np.array(subjects).T
    observed = weights @ (right / items)

    def excess(average: float) -> float:
        fit = optimize.minimize(
            lambda p: -stats.binom.logpmf(right, items, p).sum(),
            np.full(len(items), average),
            jac=lambda p: (items - right) / (1 - p) - right / p,
            method="SLSQP",
            bounds=[(1e-10, 1 - 1e-10)] * len(items),
            constraints=optimize.LinearConstraint(weights, average, average),
            tol=1e-13,
        ).x
        pearson = np.sum((right - items * fit) ** 2 / (items * fit * (1 - fit)))
        return float(pearson - stats.chi2.ppf(confidence, 1))

    def bound(end: float) -> float:
        if np.isclose(observed, end):
            return end
        near, far = observed + (end - observed) * np.array([0.01, 0.95])
        return float(optimize.brentq(excess, near, far))

    return bound(0), bound(1)


def marks(subjects: Subjects) -> list[np.ndarray]:
    return [np.arange(items) < right for items, right in subjects]


def scipy_bootstrap(subjects: Subjects, weights: np.ndarray, confidence: float) -> Interval:
    """SciPy draws n items, so it is a reference only where subjects are large."""
    result = stats.bootstrap(
        marks(subjects),
        lambda *samples, axis: weights @ np.array([sample.mean(axis) for sample in samples]),
        n_resamples=RESAMPLES,
        batch=1000,
        confidence_level=confidence,
        method="percentile",
        rng=0,
    )
    return result.confidence_interval.low, result.confidence_interval.high


def item_by_item(subjects: Subjects, weights: np.ndarray, confidence: float) -> Interval:
    random = np.random.default_rng(0)
    means = [random.choice(one, (RESAMPLES, len(one) - 1)).mean(1) for one in marks(subjects)]
    low, high = np.quantile(weights @ np.array(means), [(1 - confidence) / 2, (1 + confidence) / 2])
    return low, high


SMALL = [(4, subject % 5) for subject in range(52)]
EXAM = [(12 + subject * 7 % 38, 3 + subject * 5 % 9) for subject in range(52)]
LARGE = [(400, 100), (1500, 1200), (250, 140)]

CASES: list[tuple[Reference, str, Subjects, float]] = [
    (wilson, "micro", [(1, 1)], 0.95),
    (wilson, "micro", [(20, 0)], 0.95),
    (wilson, "micro", [(14042, 14042)], 0.95),
    (wilson, "micro", [(26, 9)], 0.95),
    (wilson, "micro", [(26, 9)], 0.99),
    (wilson, "micro", [(1000, 995)], 0.95),
    (wilson, "micro", [(5, 2), (30, 21)], 0.9),
    (wilson, "micro", [(300, 300), (200, 0)], 0.95),
    (wilson, "macro", [(1, subject % 2) for subject in range(200)], 0.95),
    (score, "macro", [(3, 2), (1000, 400)], 0.95),
    (score, "macro", [(1, 1), (7, 3), (40, 11), (300, 250)], 0.95),
    (score, "macro", [(5, 5), (12, 12), (30, 30)], 0.95),
    (score, "macro", [(5, 0), (12, 0), (30, 0)], 0.9),
    (scipy_bootstrap, "micro", [(2000, 700)], 0.95),
    (scipy_bootstrap, "micro", LARGE, 0.95),
    (scipy_bootstrap, "macro", LARGE, 0.9),
    (item_by_item, "micro", SMALL, 0.95),
    (item_by_item, "micro", EXAM, 0.95),
    (item_by_item, "macro", EXAM, 0.95),
]


def case(reference: Reference, average: str, subjects: Subjects, confidence: float) -> str:
    items, right = np.array(subjects).T
    weights = items / items.sum() if average == "micro" else np.full(len(items), 1 / len(items))
    low, high = reference(subjects, weights, confidence)
    return json.dumps(
        {
            "method": "wilson" if reference in (wilson, score) else "bootstrap",
            "average": average,
            "confidence": confidence,
            "value": round(weights @ (right / items), 9),
            "low": round(low, 9),
            "high": round(high, 9),
            "subjects": subjects,
        }
    )


if __name__ == "__main__":
    print("[\n" + ",\n".join(case(*arguments) for arguments in CASES) + "\n]")
