"""Writes pairs of texts and bert-score's values for them, for tests/it/bertscore.rs to match.

Usage: python scripts/reference_bertscore.py [MODEL...] > tests/fixtures/bertscore.json
"""

import json
import sys

from bert_score import BERTScorer
from bert_score.utils import model2layers
from transformers import AutoTokenizer

SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"
PAIRS = [
    ("The cat sat on the mat.", "A cat is sitting on the rug."),
    ("Prices ROSE by 3.5% in Zürich's cafés!", "Coffee got dearer in Zurich."),
    ("  Paris\n", "The capital of France is Paris, on the Seine."),
    ("def add(a, b):\n\treturn a+b", "Antidisestablishmentarianism is a long word 🙂"),
    ("今天天气很好，我们去公园散步吧。", "今天天气不错，我们去公园走走。"),
    ("他说：“GPT-4 在2023年发布。”", "北京是中国的首都"),
    ("오늘 날씨가 좋다", "今日はいい天気ですね。ありがとう"),
    ("The river rose after the storm. " * 20, "After heavy rain the water was high."),
]


def main() -> None:
    cases = []
    for model in sys.argv[1:] or [SMALLEST]:
        known = model2layers.get(model.split("/")[-1])
        for layer in [known] if known else [3, 6]:
            scorer = BERTScorer(model_type=model, num_layers=layer)
            if "roberta" in model:
                # bert-score asks for this space in a way that transformers 5 ignores.
                scorer._tokenizer = AutoTokenizer.from_pretrained(model, add_prefix_space=True)
            # One at a time: in a padded batch, bert-score counts a negative similarity as 0.
            scores = [[float(value) for value in scorer.score([a], [b])] for a, b in PAIRS]
            # A layer of None stands for the default.
            named = None if known or layer == 6 else layer
            cases.append({"model": model, "layer": named, "scores": scores})
    print(json.dumps({"pairs": PAIRS, "cases": cases}, ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
