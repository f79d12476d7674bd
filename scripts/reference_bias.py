"""Writes a made-up model's answers and what NumPy and scikit-learn make of them, for
tests/it/position.rs to match.

Usage: python scripts/reference_bias.py > tests/fixtures/bias.json
"""

import json

import numpy as np
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, recall_score

ITEMS, OPTIONS = 60, 4
LIKING = np.array([1.2, 0.0, -0.4, 0.3])
# The twentieth of the items that PriDe rotates, which their ids decide.
PROBES = [9, 25, 26]


def main() -> None:
    random = np.random.default_rng(0)
    keys = np.arange(ITEMS) % OPTIONS
    knowledge = random.normal(size=(ITEMS, OPTIONS)) + 1.3 * np.eye(OPTIONS)[keys]
    rotations = range(OPTIONS)
    # By item, rotation and letter shown.
    shown = np.stack([np.roll(knowledge, -turn, axis=1) for turn in rotations], axis=1)
    shown = np.round(shown + LIKING + 0.3 * random.normal(size=shown.shape) - 7, 3)
    blanks = np.round(LIKING + 0.3 * random.normal(size=(3, OPTIONS)) - 5, 3)

    chances = softmax(shown, axis=2)
    shown_keys = (keys[:, None] - np.arange(OPTIONS)) % OPTIONS
    right = chances.argmax(axis=2) == shown_keys
    flat, flat_keys, hits = chances.reshape(-1, OPTIONS), shown_keys.ravel(), right.ravel()
    accuracies, confidences = calibration_curve(hits, flat.max(axis=1), n_bins=10)
    counts = np.histogram(flat.max(axis=1), bins=10, range=(0, 1))[0]
    recalls = recall_score(flat_keys, flat.argmax(axis=1), average=None)

    prior = softmax(np.log(chances[PROBES]).mean(axis=1), axis=1).mean(axis=0)
    pride = chances[:, 0] / prior
    pride[PROBES] = np.mean([np.roll(chances[PROBES, turn], turn, 1) for turn in rotations], 0)
    contextual = chances[:, 0] / np.exp(blanks).mean(axis=0)

    figures = {
        "/metrics/accuracy/value": right.mean(),
        "/metrics/accuracy_first_order/value": right[:, 0].mean(),
        "/metrics/accuracy_circular/value": right.all(axis=1).mean(),
        "/position/recall_deviation": recalls.std(),
        "/calibration/ece": np.average(abs(accuracies - confidences), weights=counts[counts > 0]),
        "/calibration/brier": brier_score_loss(flat_keys, flat),
        "/calibration/key_probability": flat[np.arange(len(flat)), flat_keys].mean(),
    }
    for letter, recall in zip("ABCD", recalls, strict=True):
        figures[f"/position/letters/{letter}/recall"] = recall
    for row, (accuracy, confidence) in enumerate(zip(accuracies, confidences, strict=True)):
        figures[f"/calibration/reliability/{row}/accuracy"] = accuracy
        figures[f"/calibration/reliability/{row}/confidence"] = confidence
    for name, scores in [("raw", chances[:, 0]), ("pride", pride), ("contextual", contextual)]:
        picks = scores.argmax(axis=1)
        figures[f"/corrections/{name}/accuracy/value"] = np.mean(picks == keys)
        deviation = recall_score(keys, picks, average=None).std()
        figures[f"/corrections/{name}/recall_deviation"] = deviation
    case = {"shown": shown.tolist(), "blanks": blanks.tolist(), "probes": PROBES}
    print(json.dumps(case | {"figures": figures}, separators=(",", ":")))


if __name__ == "__main__":
    main()
