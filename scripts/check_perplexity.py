#!/usr/bin/env python3
"""Checks perplexity against transformers in float32, and against llama-perplexity.

The checkpoint and the GGUF file must hold the same weights, and the model must need no BOS.
Needs `pip install torch transformers`. Exits 1 on a difference above the tolerance.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

WINDOW = 512
TOLERANCE = 0.002


def ours(args: argparse.Namespace, protocol: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        command = [args.binary, "run", "-m", args.gguf, args.text, "--out", out]
        command += ["--protocol", protocol, "--format", "json"]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {name: estimate["value"] for name, estimate in report["metrics"].items()}


def by_transformers(args: argparse.Namespace) -> dict[str, float]:
    data = args.text.read_bytes()
    # AutoTokenizer would leave out the step of SmolLM2's tokenizer.json that splits digits.
    tokenizer: Any = PreTrainedTokenizerFast.from_pretrained(args.checkpoint)
    model: Any = AutoModelForCausalLM.from_pretrained(args.checkpoint, dtype=torch.float32)
    tokens = [tokenizer.bos_token_id, *tokenizer.encode(data.decode(), add_special_tokens=False)]
    nats, start, done = 0.0, 0, 1
    while done < len(tokens):
        window = torch.tensor([tokens[start : start + WINDOW]])
        labels = window.clone()
        labels[:, : done - start] = -100
        end = start + window.shape[1]
        with torch.no_grad():
            nats += model(window, labels=labels).loss.item() * (end - done)
        start, done = start + WINDOW // 2, end
    return {
        "perplexity": math.exp(nats / (len(tokens) - 1)),
        "bits_per_byte": nats / math.log(2) / len(data),
    }


def by_llama_cpp(args: argparse.Namespace) -> float:
    command = [args.llama_perplexity, "-m", args.gguf, "-f", args.text, "-c", str(WINDOW)]
    # It would otherwise read a backslash in the text as an escape.
    output = subprocess.run([*command, "--no-escape"], check=True, capture_output=True, text=True)
    return float(re.findall(r"PPL = ([\d.]+)", output.stdout + output.stderr)[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("gguf")
    parser.add_argument("--checkpoint", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--llama-perplexity", default="llama-perplexity")
    parser.add_argument("--binary", default="target/release/logitmark")
    args = parser.parse_args()

    sliding = ours(args, "sliding")
    rows = [
        (f"{name}, transformers", sliding[name], value)
        for name, value in by_transformers(args).items()
    ]
    rows.append(
        ("perplexity, llama-perplexity", ours(args, "llama.cpp")["perplexity"], by_llama_cpp(args))
    )
    for name, found, expected in rows:
        print(f"{name}: ours {found:.4f}, theirs {expected:.4f}")
    return int(any(abs(found / expected - 1) > TOLERANCE for _, found, expected in rows))


if __name__ == "__main__":
    sys.exit(main())
