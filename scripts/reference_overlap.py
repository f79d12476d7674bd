"""Writes pairs of texts and what sacreBLEU and rouge-score make of them, for tests/it/overlap.rs.

Usage: python scripts/reference_overlap.py > tests/fixtures/overlap.json
"""

import json
import random
import re
import unicodedata
from types import SimpleNamespace
from typing import Any

from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU

ENGLISH = [
    ("The cat sat on the mat.", "The cat is sitting on the mat."),
    ("It costs $1,250.50, i.e. 3-4% more!", "It costs $1,250.50 (3-4% more)."),
    ("Tom &amp; Jerry's well-\nknown &lt;show&gt;\n", "Tom & Jerry's wellknown <show>"),
    ("the the the the the", "the cat and the dog"),
    ("", "Nothing was written."),
    ("Yes", "yes"),
]
CHINESE = [
    ("今天天气很好，我们去公园散步吧。", "今天天气不错，我们去公园走走。"),
    ("他说：“GPT-4 在2023年发布……”", "他说GPT-4是2023年3月发布的。"),
    ("北京是中国的首都", "中国的首都是北京"),
    ("价格是１２．５元", "价格为12.5元"),
    ("It is 5.", "It is 5 ."),
]
PIECES = ["the", "a", "Cat", "dog", "ran", "1", "20", "3.5", *".,-'(", "&quot;", *"/_", "..."]
PIECES += [*"  \n\t"]
CHINESE_PIECES = [*PIECES, *"我你好天气，。“”—€"]


def characters(text: str) -> list[str]:
    """rouge-score's own tokenizer drops Chinese."""
    return re.findall(r"[\u4e00-\u9fff]|[a-z0-9]+", unicodedata.normalize("NFKC", text).lower())


def jumbles(pieces: list[str]) -> list[tuple[str, str]]:
    draw = random.Random(0)
    pairs = []
    for _ in range(25):
        text = [piece + draw.choice(["", " "]) for piece in draw.choices(pieces, k=24)]
        changed = [old if draw.random() < 0.8 else draw.choice(pieces) for old in text]
        pairs.append(("".join(changed[draw.randrange(6) :]), "".join(text)))
    return pairs


def corpus(pairs: list[tuple[str, str]], tokenizer: str) -> dict[str, Any]:
    bleu = BLEU(tokenize=tokenizer)
    words = SimpleNamespace(tokenize=characters) if tokenizer == "zh" else None
    rouge = RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=words)
    items = [
        {"answer": answer, "reference": reference}
        | {"bleu": bleu.corpus_score([answer], [[reference]]).score / 100}
        | {name: score.fmeasure for name, score in rouge.score(reference, answer).items()}
        for answer, reference in pairs
    ]
    answers, references = zip(*pairs, strict=True)
    return {"bleu": bleu.corpus_score(answers, [references]).score / 100, "items": items}


def main() -> None:
    corpora = [
        corpus(ENGLISH + jumbles(PIECES), "13a"),
        corpus(CHINESE + jumbles(CHINESE_PIECES), "zh"),
    ]
    print(json.dumps(corpora, ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
