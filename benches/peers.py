"""Times logitmark against other evaluators on the same models and items, one after another.

python3 benches/peers.py --llama-bin llama.cpp/build/bin --lm-eval .venv/bin/lm_eval
"""

import argparse
import json
import os
import shutil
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
GENERATING_SETTINGS = [(4, "on"), (8, "on"), (8, "off"), (16, "on"), (16, "off")]
GPU_SETTINGS = [(1, "on"), (4, "on"), (16, "on"), (50, "on"), (100, "on")]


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
    "many": Workload("smollm2-135m:Q8_0", ["mmlu", "--limit", "40"], ["server"], SMALL),
    "gsm8k": Workload(
        "smollm2-135m:Q8_0",
        ["gsm8k", "--limit", "100", "--new-tokens", str(runners.NEW_TOKENS)],
        ["server"],
        SMALL,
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
    """Operations a second on one core, with AVX2."""
    output_of("rustc", "-O", "--edition=2024", ROOT / "benches/peak.rs", "-o", folder / "peak")
    return float(output_of(folder / "peak")) * 1e9


def compare(args: argparse.Namespace, name: str, folder: Path) -> None:
    workload, threads = WORKLOADS[name], args.threads
    items = workload.items + (["--data", args.data / workload.items[0]] if args.data else [])
    lines = output_of(args.logitmark, "prompts", *items).split("\n")
    requests: list[Request] = [json.loads(line) for line in lines if line]
    # Every program reads this one file, already on disk and hashed.
    model, (checkpoint, quant) = folder / "model.gguf", workload.model.split(":")
    checkpoint, on_cpu = args.checkpoint or checkpoint, args.device == "cpu"
    output_of(args.logitmark, "convert", checkpoint, "--quant", quant, "--out", model)
    output_of(args.logitmark, "score", "-m", model, os.devnull)

    def logitmark(kernels: str) -> Measure:
        engine = ["--device", args.device, "--threads", threads, "--kernels", kernels]
        shutil.rmtree(folder / kernels, ignore_errors=True)
        command = [args.logitmark, "run", "-m", model, *items, *engine]
        return runners.measure([*command, "--out", folder / kernels])

    def server(slots: int, flash: str, some: list[Request]) -> Measure:
        program = args.llama_bin / "llama-server"
        return runners.llama_server(program, model, some, threads, slots, flash)

    def peer(kind: str) -> tuple[str, Callable[[], Measure]] | None:
        if kind == "kernels":
            return "--kernels llama", lambda: logitmark("llama")
        if kind == "server" and args.llama_bin:
            generates = "stop" in requests[0]
            # A quarter of the texts would leave most of a GPU's slots empty.
            sample = requests if generates and not on_cpu else requests[: len(requests) // 4]
            settings = GENERATING_SETTINGS if generates else SERVER_SETTINGS
            settings = settings if on_cpu else GPU_SETTINGS
            if args.server:
                slots, flash = int(args.server[0]), args.server[1]
            else:
                slots, flash = min(
                    settings, key=lambda pair: server(pair[0], pair[1], sample).seconds
                )
            return f"llama-server -np {slots} -fa {flash}", lambda: server(slots, flash, requests)
        if kind == "perplexity" and args.llama_bin:
            program = args.llama_bin / "llama-perplexity"
            return program.name, lambda: runners.llama_perplexity(
                program, model, requests, threads, folder
            )
        if kind == "lm-eval" and args.lm_eval:
            checkpoint = "HuggingFaceTB/SmolLM2-135M"
            return kind, lambda: runners.lm_eval(args.lm_eval, checkpoint, requests, folder)
        return None

    chosen = (peer(kind) for kind in workload.peers if kind not in args.skip)
    kernels = "logitmark" if on_cpu else "llama"
    programs = {"logitmark": lambda: logitmark(kernels), **dict(filter(None, chosen))}
    # In turns, so that a slow spell of the machine falls on all of them.
    rounds = [[run() for run in programs.values()] for _ in range(args.rounds)]
    ranked = [
        sorted(measures, key=lambda one: one.seconds) for measures in zip(*rounds, strict=True)
    ]
    ours = ranked[0][args.rounds // 2].seconds
    manifest = json.loads((folder / kernels / "run.json").read_text("utf-8"))
    tokens = manifest["work"][0]["evaluated_tokens"]
    work = f"{len(requests)} items, {tokens} tokens"
    uses_avx2 = on_cpu and "(AVX2)" in output_of(args.logitmark, "list", "devices")
    if uses_avx2 and shutil.which("rustc"):
        share = 2 * workload.weights * tokens / ours / (arithmetic_peak(folder) * threads)
        work += f", {share:.0%} of peak"
    for runner, measures in zip(programs, ranked, strict=True):
        median = measures[args.rounds // 2]
        seconds = f"{median.seconds:.2f} ({measures[0].seconds:.2f} to {measures[-1].seconds:.2f})"
        note = work if runner == "logitmark" else f"{median.seconds / ours:.2f}x"
        print(f"| {name} | {runner} | {seconds} | {median.megabytes:.0f} | {note} |", flush=True)


def main() -> None:
    parser, usual = argparse.ArgumentParser(description=__doc__), [*WORKLOADS]
    usual.remove("many")
    parser.add_argument("--logitmark", type=Path, default=ROOT / "target/release/logitmark")
    parser.add_argument("--llama-bin", type=Path, help="holds llama-server and llama-perplexity")
    parser.add_argument("--lm-eval", type=Path, help="the lm_eval program")
    parser.add_argument(
        "--data", type=Path, help="has a folder for each benchmark; else they download"
    )
    parser.add_argument("--device", default="cpu", help="for a GPU, build llama.cpp for it too")
    parser.add_argument("--checkpoint", help="a folder to use instead of each workload's model")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=usual)
    parser.add_argument("--skip", nargs="+", choices=["perplexity", "server"], default=[])
    parser.add_argument("--rounds", type=int, default=1, help="take the median of so many")
    parser.add_argument("--server", nargs=2, metavar=("SLOTS", "FLASH"), help="try no others")
    args = parser.parse_args()
    print("| Workload | Runner | Seconds | Peak MB | Time against logitmark's |")
    print("|---|---|---|---|---|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            compare(args, name, Path(folder))


if __name__ == "__main__":
    main()
