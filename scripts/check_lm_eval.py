#!/usr/bin/env python3
"""Checks `--protocol lm-eval` against lm-evaluation-harness itself.

The harness builds prompts from its own task files, with only the dataset's address changed to a
local copy. Given a model, both programs also answer, and must agree except on near-ties.

Needs `pip install "lm-eval[hf]"`. Exits 1 on any difference.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lm_eval.tasks
from lm_eval.api.task import ConfigurableTask
from lm_eval.tasks._yaml_loader import load_yaml

SHOTS = 5
# Two options closer than this, in log-probability, may change places by rounding alone.
NEAR_TIE = 0.05


@dataclass(frozen=True)
class Exam:
    name: str
    subject: str
    split: str
    task_file: str
    data_file: str


EXAMS = [
    Exam(
        "ceval",
        "operating_system",
        "val",
        "ceval/ceval-valid_{subject}.yaml",
        "{split}/{subject}_{split}.csv",
    ),
    Exam("cmmlu", "agronomy", "test", "cmmlu/cmmlu_{subject}.yaml", "{split}/{subject}.csv"),
    Exam(
        "mmlu",
        "formal_logic",
        "test",
        "mmlu/default/mmlu_{subject}.yaml",
        "{split}/{subject}_{split}.csv",
    ),
]


def hub_rows(exam: Exam, data: Path, split: str) -> list[dict[str, Any]]:
    """The publisher's CSV rows, with the columns that the Hugging Face Hub gives them."""
    path = data / exam.name / exam.data_file.format(split=split, subject=exam.subject)
    with path.open(encoding="utf-8", newline="") as file:
        if exam.name != "mmlu":
            return list(csv.DictReader(file))
        return [
            {"question": row[0], "choices": row[1:5], "answer": "ABCD".index(row[5])}
            for row in csv.reader(file)
        ]


def harness_requests(exam: Exam, data: Path, scratch: Path, limit: int | None) -> list[list[Any]]:
    """For each item, the harness's request for each letter."""
    files = {split: scratch / f"{exam.name}-{split}.json" for split in ("dev", exam.split)}
    for split, path in files.items():
        path.write_text(json.dumps(hub_rows(exam, data, split)))
    tasks = Path(lm_eval.tasks.__file__).parent
    config = load_yaml(tasks / exam.task_file.format(subject=exam.subject)) | {
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {
            "data_files": {split: str(path) for split, path in files.items()},
            "cache_dir": str(scratch),
        },
        "num_fewshot": SHOTS,
    }
    task = ConfigurableTask(config=config)
    task.build_all_requests(limit=limit)
    return [task.instances[start : start + 4] for start in range(0, len(task.instances), 4)]


def run(command: list[str], lines: list[Any]) -> list[Any]:
    """Runs a command that reads and writes JSON Lines."""
    text = "".join(json.dumps(line) + "\n" for line in lines)
    output = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


def same_prompts(ours: list[Any], theirs: list[list[Any]]) -> bool:
    equal = sum(
        [(line["prompt"], letter) for letter in line["continuations"]]
        == [request.args for request in requests]
        for line, requests in zip(ours, theirs, strict=True)
    )
    print(f"  {equal} of {len(theirs)} prompts are equal")
    return equal == len(theirs)


def same_answers(ours: list[list[float]], theirs: list[list[float]]) -> bool:
    pairs = list(zip(ours, theirs, strict=True))
    # How far below its own choice the harness puts ours.
    gaps = [max(other) - other[own.index(max(own))] for own, other in pairs]
    drift = max(abs(a - b) for own, other in pairs for a, b in zip(own, other, strict=True))
    print(
        f"  {gaps.count(0)} of {len(gaps)} answers are equal, "
        f"{sum(0 < gap <= NEAR_TIE for gap in gaps)} differ on a near-tie; "
        f"log-probabilities differ by at most {drift:.4f}"
    )
    return max(gaps) <= NEAR_TIE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the publishers' ceval/, cmmlu/ and mmlu/")
    parser.add_argument("--logitmark", default="target/release/logitmark")
    parser.add_argument("--limit", type=int, help="only the first items of each subject")
    parser.add_argument(
        "--model",
        nargs=2,
        metavar=("OURS", "THEIRS"),
        help="one model by both its names, as in: smollm2-135m:F16 HuggingFaceTB/SmolLM2-135M",
    )
    args = parser.parse_args()

    harness = None
    if args.model:
        from lm_eval.models.huggingface import HFLM

        harness = HFLM(pretrained=args.model[1], dtype="float32", device="cpu")
    results = []
    for exam in EXAMS:
        print(f"{exam.name}, {exam.subject}")
        with tempfile.TemporaryDirectory() as scratch:
            theirs = harness_requests(exam, args.data, Path(scratch), args.limit)
        command = [args.logitmark, "prompts", exam.name, "--protocol", "lm-eval"]
        command += ["--data", str(args.data / exam.name), "--subjects", exam.subject]
        ours = run(command + (["--limit", str(args.limit)] if args.limit else []), [])
        results.append(same_prompts(ours, theirs))
        if harness:
            scored = run([args.logitmark, "score", "-m", args.model[0], "-"], ours)
            reference = [
                [logprob for logprob, _ in harness.loglikelihood(requests, disable_tqdm=True)]
                for requests in theirs
            ]
            results.append(same_answers([line["logprobs"] for line in scored], reference))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
