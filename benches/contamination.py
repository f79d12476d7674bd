#!/usr/bin/env python3
"""Measures `inspect --corpus`: recall and false alarms on planted items, or speed and memory.

    benches/contamination.py quality --data DIR
    benches/contamination.py speed --data DIR

DIR holds the publishers' mmlu/, cmmlu/, ceval/, arc/, agieval/ and gaokao-bench/. The prose is that
of Debian's dict-gcide, fortunes-zh and debian-reference-zh-cn, unless --english and --chinese name
other files. Speed needs GNU time.
"""

import argparse
import csv
import gzip
import json
import os
import random
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import category

PLANTED = 1000
LONG = 80
PROSE = {
    "english": ["/usr/share/dictd/gcide.dict.dz"],
    "chinese": [
        "/usr/share/games/fortunes/chinese",
        "/usr/share/debian-reference/debian-reference.zh-cn.txt.gz",
    ],
}
# Each benchmark's language, and exams on like subjects by other authors.
BENCHMARKS = {
    "mmlu": ("english", ["arc", "agieval/v1"]),
    "cmmlu": ("chinese", ["gaokao-bench/Data", "agieval/v1"]),
}
WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    options: list[str]

    def text(self) -> str:
        lines = [f"{letter}. {text}" for letter, text in zip("ABCD", self.options, strict=True)]
        return "\n".join([self.question, *lines])


def read_items(data: Path, benchmark: str) -> list[Item]:
    items = []
    for path in sorted((data / benchmark / "test").glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        if benchmark == "cmmlu":
            rows = [row[1:] for row in rows[1:]]
        subject = path.stem.removesuffix("_test")
        items += [Item(f"{subject}/{at}", row[0], row[1:5]) for at, row in enumerate(rows)]
    return items


def read_prose(paths: list[Path]) -> list[str]:
    """Documents of about 2,000 characters."""
    text = ""
    for path in paths:
        content = path.read_bytes()
        content = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
        text += re.sub(r"\x1b\[[0-9;]*m", "", content.decode(errors="ignore"))
    # Layout would be skipped quickly, and flatter the speed.
    text = re.sub(r"[ \xa0]{2,}|[-─+]{4,}", " ", text)
    return [text[at : at + 2000] for at in range(0, len(text), 2000)]


def edited(item: Item, rng: random.Random) -> str:
    """One word or Chinese character of the question is another."""
    units = list(re.finditer(r"[A-Za-z]+|[一-鿿]", item.question))
    if not units:
        return item.text()
    unit = rng.choice(units)
    new = "thing" if unit[0].isascii() else "某"
    question = item.question[: unit.start()] + new + item.question[unit.end() :]
    return replace(item, question=question).text()


FORMS: dict[str, Callable[[Item, random.Random], object]] = {
    "as published": lambda item, _: item.text(),
    "options reordered": lambda item, rng: replace(
        item, options=rng.sample(item.options, 4)
    ).text(),
    "as JSON fields": lambda item, _: {"choices": item.options, "question": item.question},
    "respaced, upper case": lambda item, _: re.sub(r"\s+|(?<=[一-鿿])", "  ", item.text().upper()),
    "no punctuation": lambda item, _: "".join(c for c in item.text() if category(c)[0] != "P"),
    "full width": lambda item, _: item.text().translate(WIDE),
    "one word changed": edited,
    "question alone": lambda item, _: item.question,
}


def inspect(args: argparse.Namespace, benchmark: str, corpus: list[Path]) -> list[str]:
    command = [args.binary, "inspect", benchmark, "--data", args.data / benchmark]
    return [str(word) for word in command] + ["--format=json"] + [f"--corpus={p}" for p in corpus]


def search(args: argparse.Namespace, benchmark: str, corpus: list[Path]) -> Any:
    done = subprocess.run(inspect(args, benchmark, corpus), capture_output=True, check=True)
    return json.loads(done.stdout)["contamination"]


def write_records(path: Path, documents: list[object]) -> list[Path]:
    path.write_text("".join(json.dumps({"text": one}) + "\n" for one in documents))
    return [path]


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def quality(args: argparse.Namespace, folder: Path) -> None:
    path = folder / "corpus.jsonl"
    for benchmark, (language, exams) in BENCHMARKS.items():
        rng, items = random.Random(0), read_items(args.data, benchmark)
        by_id = {item.id: item for item in items}
        prose, planted = read_prose(getattr(args, language)), rng.sample(items, PLANTED)
        questions = {letters(item.question) for item in planted}
        print(f"{benchmark}: {len(items)} items, {PLANTED} planted")
        for name, form in FORMS.items():
            around = [rng.choice(prose) for _ in planted]
            documents: list[object] = [
                f"{text[:1000]}\n{copy}\n{text[1000:]}" if isinstance(copy, str) else copy
                for text, copy in zip(around, (form(item, rng) for item in planted), strict=True)
            ]
            leaks = search(args, benchmark, write_records(path, documents))["leaks"]
            lines = {leak["id"]: [place["line"] for place in leak["places"]] for leak in leaks}
            missed = [it for at, it in enumerate(planted, 1) if at not in lines.get(it.id, [])]
            others = [by_id[id] for id in lines if letters(by_id[id].question) not in questions]
            print(f"  {name}: recall {1 - len(missed) / PLANTED:.1%}, {len(others)} other items")
            if name == "question alone":
                long = [item for item in planted if len(letters(item.question).encode()) >= LONG]
                recall = sum(item not in missed for item in long) / len(long)
                print(f"    of the {len(long)} with {LONG} bytes or more: recall {recall:.1%}")
            if args.show and name == "as published":
                for item in missed:
                    print(f"    missed {item}")
                for item in others:
                    print(f"    other {item}\n       at {planted[lines[item.id][0] - 1]}")

        counts: dict[str, int] = {}
        for item in items:
            counts[item.question] = counts.get(item.question, 0) + 1
        generic = [item for item in items if counts[item.question] > 2]
        unplanted = [item for item in items if counts[item.question] == 1]
        decoys = [replace(item, options=rng.choice(unplanted).options).text() for item in generic]
        for name, corpus in [
            ("prose", write_records(folder / "prose.jsonl", list(prose))),
            (f"{len(decoys)} generic stems, other options", write_records(path, list(decoys))),
            ("other exams", [args.data / exam for exam in exams]),
        ]:
            found = search(args, benchmark, corpus)
            print(f"  {name}, {found['bytes'] / 1e6:.1f} MB: {len(found['leaks'])} items")
            for leak in found["leaks"] if args.show else []:
                print(f"    {by_id[leak['id']]}\n       at {leak['places'][0]}")
        print(f"  too short to look for: {len(found['too_short'])}")


def speed(args: argparse.Namespace, folder: Path) -> None:
    english, chinese = read_prose(args.english), read_prose(args.chinese)
    records = "".join(json.dumps({"text": text}) + "\n" for text in chinese)
    exams = [path.read_text() for path in sorted((args.data / "ceval/test").glob("*.csv"))]
    cases = [
        ("English", "mmlu", "".join(english)),
        ("English, one line", "mmlu", "".join(english).replace("\n", " ")),
        ("English, gzip", "mmlu", "".join(english)),
        ("Chinese", "cmmlu", "".join(chinese)),
        ("Chinese, escaped JSON Lines", "cmmlu", records),
        ("Chinese exam questions", "cmmlu", "".join(exams)),
    ]
    for name, benchmark, text in cases:
        path, content = folder / "corpus", text.encode()
        copies = -(-args.megabytes * 10**6 // len(content))
        stored = gzip.compress(content, 6) if "gzip" in name else content
        with path.open("wb") as file:
            file.writelines(stored for _ in range(copies))
        command = ["time", "--format=%U %S %M", *inspect(args, benchmark, [path])]
        one_core = os.environ | {"RAYON_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, check=True, env=one_core)
        user, system, kilobytes = map(float, done.stderr.split()[-3:])
        size = copies * len(content) / 1e6
        rate = size / (user + system)
        print(f"{name}: {size:.0f} MB at {rate:.0f} MB/s in {kilobytes / 1000:.0f} MB of memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--binary", default="target/release/logitmark")
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--show", action="store_true", help="print each miss and alarm")
    for language, paths in PROSE.items():
        parser.add_argument(f"--{language}", type=Path, nargs="+", default=list(map(Path, paths)))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"quality": quality, "speed": speed}[args.what](args, Path(folder))


if __name__ == "__main__":
    main()
