"""Checks a device against transformers' log-probabilities, and times it against the CPU.

python3 scripts/check_device.py cuda
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Request = dict[str, Any]


def score(args: argparse.Namespace, device: str, requests: list[Request]) -> list[list[float]]:
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    command = [args.logitmark, "score", "-m", args.model, "--device", device, "-"]
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return [json.loads(line)["logprobs"] for line in done.stdout.splitlines()]


def exam(count: int) -> list[Request]:
    """Requests shaped like a five-shot exam: 100 short questions after each long opening."""
    words = ["river", "law", "cell", "market", "force", "number", "king", "water", "the", "of"]

    def text(seed: str, length: int) -> str:
        return " ".join(random.Random(seed).choices(words, k=length))

    prompts = (text(f"shots {n // 100}", 500) + " " + text(str(n), 90) for n in range(count))
    return [{"prompt": prompt, "continuations": [" A", " B", " C", " D"]} for prompt in prompts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="a name from `logitmark list devices`")
    parser.add_argument("--logitmark", default=ROOT / "target/release/logitmark")
    parser.add_argument("--model", default="smollm2-135m:F16")
    parser.add_argument(
        "--reference",
        type=Path,
        default=ROOT / "tests/fixtures/smollm2-135m.jsonl",
        help="what scripts/reference.py wrote for the model's checkpoint",
    )
    parser.add_argument("--tolerance", type=float, default=0.1)
    parser.add_argument("--items", type=int, default=200, help="how many requests to time")
    args = parser.parse_args()

    reference = [json.loads(line) for line in args.reference.read_text("utf-8").splitlines()]
    pairs = zip(score(args, args.device, reference), reference, strict=True)
    gaps = [abs(a - b) for got, row in pairs for a, b in zip(got, row["logprobs"], strict=True)]
    print(f"distance from transformers: mean {sum(gaps) / len(gaps):.4f}, largest {max(gaps):.4f}")

    seconds = {}
    for device in dict.fromkeys([args.device, "cpu"]):
        requests, start = exam(args.items), time.perf_counter()
        score(args, device, requests)
        seconds[device] = time.perf_counter() - start
        print(f"{device}: {args.items} requests in {seconds[device]:.1f} s")
    print(f"{args.device} is {seconds['cpu'] / seconds[args.device]:.1f} times as fast as the CPU")
    if max(gaps) > args.tolerance:
        sys.exit(f"failed: the largest distance is over {args.tolerance}")


if __name__ == "__main__":
    main()
