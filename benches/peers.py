"""Times logitmark against other evaluators on the same models and items, one after another.

python3 benches/peers.py --llama-bin llama.cpp/build/bin --lm-eval .venv/bin/lm_eval
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import runners
from runners import Measure, Request

ROOT = Path(__file__).resolve().parent.parent
MMLU = ["mmlu", "--subjects", "anatomy,management"]
# Slots, and flash attention.
SERVER_SETTINGS = [(1, "on"), (2, "on"), (4, "on"), (1, "off")]


@dataclass
class Workload:
    model: str
    items: list[str]
    peers: list[str]
    # The weights that every token is multiplied by: all but the embeddings and the output head.
    weights: float


SMALL = 106.2e6
WORKLOADS = {
    "135m": Workload("smollm2-135m:Q8_0", MMLU, ["server", "perplexity", "lm-eval"], SMALL),
    "360m": Workload("smollm2-360m-instruct:Q4_K_M", MMLU, ["server"], 314.6e6),
    "1.7b": Workload(
        "smollm2-1.7b-instruct:Q4_K_M", [*MMLU, "--limit", "30"], ["server"], 1610.6e6
    ),
    "0-shot": Workload("smollm2-135m:Q8_0", [*MMLU, "--shots", "0"], ["kernels"], SMALL),
    "chinese": Workload(
        "smollm2-135m:Q8_0",
        ["ceval", "--subjects", "legal_professional,high_school_chinese"],
        ["kernels"],
        SMALL,
    ),
    "q4_0": Workload("smollm2-135m:Q4_0", MMLU, ["kernels"], SMALL),
    "f16": Workload("smollm2-135m:F16", MMLU, ["kernels"], SMALL),
    "one": Workload(
        "smollm2-135m:Q8_0",
        ["mmlu", "--subjects", "anatomy", "--limit", "1", "--shots", "0"],
        ["kernels"],
        SMALL,
    ),
}


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def arithmetic_peak(folder: Path) -> float:
    """Operations a second on one core."""
    output_of("rustc", "-O", "--edition=2024", ROOT / "benches/peak.rs", "-o", folder / "peak")
    return float(output_of(folder / "peak")) * 1e9


def compare(args: argparse.Namespace, name: str, folder: Path) -> None:
    workload, threads = WORKLOADS[name], args.threads
    items = workload.items + (["--data", args.data / workload.items[0]] if args.data else [])
    lines = output_of(args.logitmark, "prompts", *items).split("\n")
    requests: list[Request] = [json.loads(line) for line in lines if line]
    # Every program reads this one file, already on disk and hashed.
    model, (checkpoint, quant) = folder / "model.gguf", workload.model.split(":")
    output_of(args.logitmark, "convert", checkpoint, "--quant", quant, "--out", model)
    output_of(args.logitmark, "score", "-m", model, os.devnull)

    def logitmark(kernels: str) -> Measure:
        engine = ["--device", "cpu", "--threads", threads, "--kernels", kernels]
        command = [args.logitmark, "run", "-m", model, *items, *engine]
        return runners.measure([*command, "--out", folder / kernels])

    def server(slots: int, flash: str, some: list[Request]) -> Measure:
        program = args.llama_bin / "llama-server"
        return runners.llama_server(program, model, some, threads, slots, flash)

    def best_server() -> tuple[str, Measure]:
        sample = requests[: len(requests) // 4]
        slots, flash = min(
            SERVER_SETTINGS, key=lambda pair: server(pair[0], pair[1], sample).seconds
        )
        return f"llama-server -np {slots} -fa {flash}", server(slots, flash, requests)

    peers: dict[str, Callable[[], tuple[str, Measure]]] = {
        "kernels": lambda: ("--kernels llama", logitmark("llama"))
    }
    if args.llama_bin:
        program = args.llama_bin / "llama-perplexity"
        peers["server"] = best_server
        peers["perplexity"] = lambda: (
            "llama-perplexity",
            runners.llama_perplexity(program, model, requests, threads, folder),
        )
    if args.lm_eval:
        peers["lm-eval"] = lambda: (
            "lm-eval",
            runners.lm_eval(args.lm_eval, "HuggingFaceTB/SmolLM2-135M", requests, folder),
        )

    def show(runner: str, measure: Measure, note: str) -> None:
        cells = [name, runner, f"{measure.seconds:.2f}", f"{measure.megabytes:.0f}", note]
        print("|", " | ".join(cells), "|", flush=True)

    ours = logitmark("logitmark")
    manifest = json.loads((folder / "logitmark/run.json").read_text("utf-8"))
    tokens = manifest["work"][0]["evaluated_tokens"]
    share = 2 * workload.weights * tokens / ours.seconds / (arithmetic_peak(folder) * threads)
    show("logitmark", ours, f"{len(requests)} items, {tokens} tokens, {share:.0%} of peak")
    for peer in workload.peers:
        if peer in peers and peer not in args.skip:
            runner, theirs = peers[peer]()
            show(runner, theirs, f"{theirs.seconds / ours.seconds:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logitmark", type=Path, default=ROOT / "target/release/logitmark")
    parser.add_argument("--llama-bin", type=Path, help="holds llama-server and llama-perplexity")
    parser.add_argument("--lm-eval", type=Path, help="the lm_eval program")
    parser.add_argument("--data", type=Path, help="holds mmlu/ and ceval/; else they download")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--skip", nargs="+", choices=["perplexity", "server"], default=[])
    args = parser.parse_args()
    print("| Workload | Runner | Seconds | Peak MB | Time against logitmark's |")
    print("|---|---|---|---|---|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            compare(args, name, Path(folder))


if __name__ == "__main__":
    main()
