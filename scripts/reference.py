"""Adds transformers' float32 log-probabilities to requests, as reference values.

logitmark prompts demo | python scripts/reference.py HuggingFaceTB/SmolLM2-135M
"""

import argparse
import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a folder, or a repository on Hugging Face")
    checkpoint = parser.parse_args().checkpoint
    tokenizer = AutoTokenizer.from_pretrained(checkpoint, split_special_tokens=True)
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)

    for line in sys.stdin:
        request = json.loads(line)
        prompt = tokenizer.encode(request["prompt"])
        rows: dict[tuple[int, ...], torch.Tensor] = {}
        logprobs = []
        for continuation in request["continuations"]:
            tokens = tokenizer.encode(request["prompt"] + continuation)
            if tokens[: len(prompt)] != prompt:
                sys.exit(f"{continuation!r} merges with the end of its prompt")
            seen, targets = tuple(tokens[:-1]), tokens[len(prompt) :]
            if seen not in rows:
                with torch.no_grad():
                    logits = model(torch.tensor([seen])).logits[0, len(prompt) - 1 :]
                rows[seen] = logits.log_softmax(-1)
            logprobs.append(round(rows[seen][range(len(targets)), targets].sum().item(), 5))
        kept = {key: request[key] for key in ("prompt", "continuations")}
        print(json.dumps({**kept, "logprobs": logprobs}, ensure_ascii=False))


if __name__ == "__main__":
    main()
