#!/usr/bin/env python3
"""Measures the multi-select methods: their exact match, or their cost beside single choice.

    benches/multi_select.py quality -m smollm2-1.7b-instruct:Q4_K_M
    benches/multi_select.py cost -m smollm2-135m:Q8_0 [--items ARC-Easy-test.jsonl]

The items ask which of four words belong to a category, so a small model knows the answers and
what differs is how well a method reads them off. The word lists are model-written.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

WORDS = {
    "animals": "dog cat horse cow lion tiger rabbit sheep wolf monkey",
    "fruits": "apple banana grape mango peach pear cherry strawberry pineapple melon",
    "colors": "red blue green yellow purple pink brown black white gray",
    "countries": "France Japan Brazil Canada Egypt India Spain Mexico Italy Kenya",
    "metals": "iron copper zinc tin aluminum nickel steel platinum titanium brass",
    "vehicles": "car bus truck train bicycle boat van tractor taxi motorcycle",
    "sports": "tennis soccer golf hockey baseball rugby boxing basketball volleyball skiing",
    "clothes": "shirt coat hat dress sock jacket skirt scarf sweater pants",
    "months": "January February April June July August September October November December",
    "jobs": "doctor teacher farmer lawyer nurse pilot chef dentist engineer plumber",
}
METHODS = ["threshold", "sets", "yes-no"]
SHOTS = 5
FITTING_ITEMS = 30
ROUNDS = 3

Item = dict[str, Any]


def make_items(count: int, seed: int) -> list[Item]:
    """Items with one, two or three right options, in equal parts."""
    generator = random.Random(seed)
    items = []
    for number in range(count):
        category = generator.choice(list(WORDS))
        others = [word for name in WORDS if name != category for word in WORDS[name].split()]
        right = generator.sample(WORDS[category].split(), 1 + number % 3)
        options = right + generator.sample(others, 4 - len(right))
        generator.shuffle(options)
        key = "".join("ABCD"[place] for place, word in enumerate(options) if word in right)
        items.append({"question": f"Which are {category}?", "options": options, "answer": key})
    return items


def read_arc(path: Path, count: int) -> list[Item]:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [
        {"question": row["question"], "options": row["choices"]["text"], "answer": row["answerKey"]}
        for row in rows
        if row["choices"]["label"] == list("ABCD")
    ][:count]


def run(
    args: argparse.Namespace, items: list[Item], dev: list[Item], method: str | None
) -> dict[str, Any]:
    """The report of a fresh run; without a method, of the items as single choice."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, rows in [("words.jsonl", items), ("dev.jsonl", dev)]:
            single = [row | {"answer": row["answer"][0], "type": "single"} for row in rows]
            multi = [row | {"type": "multi"} for row in rows]
            lines = [json.dumps(row) + "\n" for row in (multi if method else single)]
            (folder / file).write_text("".join(lines))
        out = folder / "run"
        command = [args.binary, "run", "-m", args.model, folder / "words.jsonl", "--out", out]
        command += ["--dev", folder / "dev.jsonl", "--shots", str(args.shots), "--format", "json"]
        command += ["--multi", method] if method else []
        return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def quality(args: argparse.Namespace) -> None:
    items = make_items(args.count, seed=0)
    dev = make_items(SHOTS + FITTING_ITEMS, seed=1)
    print("| Method | Exact match | One right | Several right | Jaccard | False picks |")
    print("|---|--:|--:|--:|--:|--:|")
    for method in args.methods:
        report = run(args, items, dev, method)
        metrics, groups = report["metrics"], report["groups"]["answers"]
        exact = metrics["exact_match"]
        cells = [
            f"{exact['value']:.1%} ({100 * exact['low']:.1f} to {100 * exact['high']:.1f})",
            f"{groups['multi-select, one right']['accuracy']['value']:.1%}",
            f"{groups['multi-select, several right']['accuracy']['value']:.1%}",
            f"{metrics['jaccard']['value']:.1%}",
            f"{metrics['false_picks']['value']:.2f}",
        ]
        print(f"| `{method}` | {' | '.join(cells)} |", flush=True)


def cost(args: argparse.Namespace) -> None:
    count = args.count + SHOTS
    rows = read_arc(args.items, count) if args.items else make_items(count, seed=0)
    methods = [None, *args.methods]
    # In turns, so that a slow spell of the machine hits all methods alike.
    rounds = [
        [run(args, rows[SHOTS:], rows[:SHOTS], method)["work"] for method in methods]
        for _ in range(ROUNDS)
    ]
    tokens = [work["evaluated_tokens"] for work in rounds[0]]
    seconds = [min(work["seconds"] for work in works) for works in zip(*rounds, strict=True)]
    print("| Method | Tokens | Ratio | Seconds | Ratio |\n|---|--:|--:|--:|--:|")
    for method, used, taken in zip(methods, tokens, seconds, strict=True):
        name, ratios = method or "single choice", (used / tokens[0], taken / seconds[0])
        print(f"| {name} | {used} | {ratios[0]:.2f} | {taken:.2f} | {ratios[1]:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["quality", "cost"])
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--binary", default="target/release/logitmark")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--count", type=int, default=201)
    parser.add_argument("--shots", type=int, choices=range(SHOTS + 1), default=SHOTS)
    parser.add_argument("--items", type=Path, help="for cost, an ARC file in place of the words")
    args = parser.parse_args()
    (quality if args.measure == "quality" else cost)(args)


if __name__ == "__main__":
    main()
