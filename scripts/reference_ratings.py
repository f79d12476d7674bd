"""Writes made-up ratings and games, and what scikit-learn, statsmodels and SciPy make of them, for
tests/it/rating_stats.rs to match.

Usage: python scripts/reference_ratings.py > tests/fixtures/ratings.json
"""

import itertools
import json
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy.stats import beta
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

ELO = 400 / np.log(10)
RANDOM = np.random.default_rng(0)


def kappa_case(answers: int, raters: int, categories: int, noise: float) -> dict[str, Any]:
    truth = RANDOM.uniform(0, categories - 1, size=(answers, 1))
    harshness = np.linspace(-0.3, 0.3, raters)
    seen = truth + harshness + noise * RANDOM.normal(size=(answers, raters))
    ratings = np.clip(np.round(seen), 0, categories - 1).astype(int)
    case: dict[str, Any] = {"ratings": ratings.tolist()}
    if raters > 2:
        return case | {"nominal": fleiss_kappa(aggregate_raters(ratings)[0])}
    labels = np.arange(categories)
    case["nominal"] = cohen_kappa_score(*ratings.T)
    case["quadratic"] = cohen_kappa_score(*ratings.T, labels=labels, weights="quadratic")
    if answers >= 200:
        table = np.zeros((categories, categories))
        np.add.at(table, tuple(ratings.T), 1)
        found = cohens_kappa(table)
        case["interval"] = [found.kappa_low, found.kappa_upp]
    return case


def elo_case(strengths: list[float], items: int) -> dict[str, Any]:
    pairs = list(itertools.combinations(range(len(strengths)), 2))
    games = []
    for a, b in pairs * items:
        lead = strengths[a] - strengths[b] + RANDOM.logistic()
        games.append((a, b, 0.5 if abs(lead) < 0.4 else float(lead > 0)))
    fitted = games + [(a, b, 0.5) for a, b in pairs]
    players = np.eye(len(strengths))
    design = np.array([players[a] - players[b] for a, b, _ in fitted])[:, 1:]
    scores = [score for _, _, score in fitted]
    fit = sm.GLM(scores, design, family=sm.families.Binomial()).fit(tol=1e-12)
    ratings = ELO * np.append(0, fit.params)
    return {"games": games, "ratings": (1000 + ratings - ratings.mean()).tolist()}


def duel(wins: int, losses: int) -> dict[str, Any]:
    """For two players who never tie, the interval is Jeffreys's."""
    ends = beta.ppf([0.025, 0.975], wins + 0.5, losses + 0.5)
    interval = 1000 + ELO * np.log(ends / (1 - ends)) / 2
    return {"wins": wins, "losses": losses, "interval": interval.tolist()}


def main() -> None:
    shapes = [(12, 2, 5, 0.5), (40, 2, 3, 2), (200, 2, 5, 0.6), (30, 3, 5, 0.5), (25, 6, 3, 0.8)]
    cases = {
        "kappa": [kappa_case(*shape) for shape in shapes],
        "elo": [elo_case([0, 1], 20), elo_case([0, 0.5, 1, -1], 15), elo_case([9, 0, -9], 10)],
        "duels": [duel(30, 10), duel(12, 0)],
    }
    print(json.dumps(cases, separators=(",", ":")))


if __name__ == "__main__":
    main()
