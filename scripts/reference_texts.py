"""Continues prompts greedily with transformers in float32, up to the first near tie.

logitmark prompts demo | python scripts/reference_texts.py HuggingFaceTB/SmolLM2-135M
"""

import argparse
import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

# Rounding may turn a choice between two tokens whose logits are closer than this.
NEAR_TIE = 0.03


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a folder, or a repository on Hugging Face")
    parser.add_argument("--new-tokens", type=int, default=48)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(
        args.checkpoint, split_special_tokens=True, padding_side="left"
    )
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(args.checkpoint, dtype=torch.float32)

    prompts = [json.loads(line)["prompt"] for line in sys.stdin]
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    output = model.generate(
        **inputs,
        max_new_tokens=args.new_tokens,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    for place, prompt in enumerate(prompts):
        tokens: list[int] = []
        for logits in output.logits:
            best = logits[place].topk(2)
            if best.values[0] - best.values[1] < NEAR_TIE or tokenizer.eos_token_id in tokens:
                break
            tokens.append(int(best.indices[0]))
        row = {
            "prompt": prompt,
            "new_tokens": len(tokens),
            "text": tokenizer.decode(tokens, skip_special_tokens=True),
            "finished": tokenizer.eos_token_id in tokens,
        }
        if tokens:
            print(json.dumps(row, ensure_ascii=False))


if __name__ == "__main__":
    main()
