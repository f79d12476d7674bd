#!/usr/bin/env python3
"""Writes tests/fixtures/lm_eval.json: lm-evaluation-harness's results for scripted answers.

The harness runs its own MMLU task files on made-up questions, of which every third is answered
wrongly. Needs `pip install lm-eval`.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import lm_eval
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

# As in tests/it/exports.rs.
CATEGORIES = {"stem": {"anatomy": 10, "astronomy": 7}, "social_sciences": {"sociology": 12}}
SECTIONS = ["results", "groups", "group_subtasks", "n-shot", "higher_is_better", "n-samples"]
TASKS = Path(lm_eval.__file__).parent / "tasks/mmlu/default"


class Scripted(LM):  # type: ignore[misc]
    def loglikelihood(self, requests: list[Any]) -> list[tuple[float, bool]]:
        picks = ["AB"[int(request.doc["question"]) % 3 == 0] for request in requests]
        return [
            (-1.0 if request.args[1].strip() == pick else -2.0, False)
            for request, pick in zip(requests, picks, strict=True)
        ]

    def loglikelihood_rolling(self, requests: list[Any]) -> list[float]:
        raise NotImplementedError

    def generate_until(self, requests: list[Any]) -> list[str]:
        raise NotImplementedError


def write_tasks(folder: Path) -> None:
    """Task files that take all but their data from the harness's own."""
    place = 0
    for category, subjects in CATEGORIES.items():
        for subject, size in subjects.items():
            rows = [
                {"question": str(place + row), "choices": list("wxyz"), "answer": 0}
                for row in range(size)
            ]
            place += size
            data = folder / f"{subject}.json"
            data.write_text(json.dumps(rows))
            files = {"test": str(data), "dev": str(data)}
            task = {
                "include": str(TASKS / f"mmlu_{subject}.yaml"),
                "task": f"mmlu_{subject}",
                "tag": f"mmlu_{category}_tasks",
                "dataset_path": "json",
                "dataset_name": None,
                "dataset_kwargs": {"data_files": files, "cache_dir": str(folder)},
            }
            (folder / f"{subject}.yaml").write_text(json.dumps(task))
        name = f"_mmlu_{category}.yaml"
        (folder / name).write_text((TASKS / name).read_text())
    whole = {
        "include": str(TASKS / "_mmlu.yaml"),
        "group": "mmlu",
        "task": [f"mmlu_{category}" for category in CATEGORIES],
    }
    (folder / "mmlu.yaml").write_text(json.dumps(whole))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_tasks(Path(folder))
        manager = TaskManager(include_path=folder, include_defaults=False)
        results = lm_eval.simple_evaluate(
            Scripted(), tasks=["mmlu"], task_manager=manager, log_samples=False
        )
    fixture = Path(__file__).parent.parent / "tests/fixtures/lm_eval.json"
    fixture.write_text(json.dumps({key: results[key] for key in SECTIONS}, indent=1) + "\n")


if __name__ == "__main__":
    main()
