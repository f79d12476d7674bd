"""Measures each command on inputs of four sizes, and on inputs past the limits.

python3 scripts/stress.py                  # 100 items, MMLU's 14,042, twice and ten times that
python3 scripts/stress.py --items 1000000 --commands inspect,prompts

The model is tiny and random, so that the time is the program's own. Times are CPU seconds, which
other work on the machine hardly moves. It fails if an oversized input is not refused quickly, or
if between the last two sizes a time grows faster than its input or memory is not nearly flat.
"""

import argparse
import array
import csv
import gzip
import json
import os
import random
import shlex
import string
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUBJECTS = 57
SHARDS = 10
WORDS = ["river", "law", "cell", "market", "force", "number", "king", "water", "the", "of"]
WIDTH = 32
# In an order in which each finds the files that it needs.
COMMANDS = {
    "inspect": "inspect quiz.csv",
    "prompts": "prompts quiz.csv",
    "score": "score -m ../a.gguf prompts.out --threads 1",
    "run": "run -m ../a.gguf quiz.csv --out a --threads 1",
    "resume": "run -m ../a.gguf quiz.csv --out a --threads 1",
    "other": "run -m ../b.gguf quiz.csv --out b --threads 1",
    "report": "report a",
    "html": "report a --format html",
    "compare": "compare a b",
    "cases": "cases a b --format jsonl",
    "export": "export lm-eval a",
    "merge": "merge --out whole " + " ".join(f"part{shard}" for shard in range(SHARDS)),
    "mark": "mark quiz.csv --responses responses.jsonl --out marked",
    "leaks": "inspect quiz.csv --corpus responses.jsonl",
}
# How much faster than its input a time may grow, and how long a refusal may take.
SLACK = 1.5
REFUSAL_SECONDS = 5
# The memory that each further item may take, in all but the search of a corpus.
MOST_BYTES_AN_ITEM = 500


@dataclass
class Cost:
    seconds: float
    megabytes: float
    status: int
    message: str


def measure(program: Path, arguments: str, folder: Path, name: str) -> Cost:
    environment = {**os.environ, "LOGITMARK_CACHE": str(folder / "cache")}
    with (folder / f"{name}.out").open("w") as out, tempfile.TemporaryFile("w+") as errors:
        command = [str(program), *shlex.split(arguments)]
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        seconds = usage.ru_utime + usage.ru_stime
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6, child.returncode, errors.read().strip())


def write_checkpoint(folder: Path, seed: int) -> None:
    """A Llama of one layer, for which each of WORDS is one token."""
    space, newline = "\u0120", "\u010a"
    tokens = ["<s>", space, newline, *string.ascii_letters, *string.digits, *string.punctuation]
    words = [space + word for word in [*WORDS, *"ABCD"]]
    merges = sorted({(word[:end], word[end]) for word in words for end in range(1, len(word))})
    tokens += ["".join(merge) for merge in merges]
    shapes = {"model.embed_tokens": [len(tokens), WIDTH], "model.norm": [WIDTH]}
    for name in ["input_layernorm", "post_attention_layernorm"]:
        shapes[f"model.layers.0.{name}"] = [WIDTH]
    for name in [*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]:
        shapes[f"model.layers.0.{name}_proj"] = [WIDTH, WIDTH]
    dice, numbers, header = random.Random(seed), array.array("f"), {}
    for name, shape in shapes.items():
        start = 4 * len(numbers)
        numbers.extend(dice.gauss() for _ in range(shape[0] * (WIDTH if shape[1:] else 1)))
        place = [start, 4 * len(numbers)]
        header[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": place}
    folder.mkdir()
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(head)) + head + bytes(numbers))
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "tie_word_embeddings": True,
            "vocab_size": len(tokens),
        },
        "tokenizer.json": {
            "added_tokens": [{"id": 0, "content": "<s>", "special": True}],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            "model": {
                "type": "BPE",
                "vocab": {token: number for number, token in enumerate(tokens)},
                "merges": merges,
            },
        },
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "<s>"},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def write_quiz(folder: Path, items: int) -> None:
    """Rows of about 450 bytes, like MMLU's, and an answer in words to each."""
    dice = random.Random(0)
    folder.mkdir()
    with (folder / "quiz.csv").open("w") as quiz, (folder / "responses.jsonl").open("w") as answers:
        rows = csv.writer(quiz)
        rows.writerow(["id", "subject", "question", *"ABCD", "answer"])
        for row in range(items):
            *texts, said = (" ".join(dice.choices(WORDS, k=n)) for n in [52, 8, 8, 8, 8, 40])
            rows.writerow([row, f"topic{row % SUBJECTS}", *texts, dice.choice("ABCD")])
            print(json.dumps({"id": row, "response": f"{said}. The answer is B."}), file=answers)


def write_oversized(folder: Path) -> dict[str, str]:
    """Each file's name, and words that its refusal must have."""
    header, row = "question,A,B,answer\n", "Which?,x,y,A\n"
    with (folder / "huge.csv").open("w") as file:
        file.truncate((1 << 30) + 1)
    for name, members, mebibytes in [("bomb.zip", 1, 1025), ("bombs.zip", 5, 300)]:
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(members):
                with archive.open(f"{number}.csv", "w") as member:
                    member.write((header + row).encode())
                    member.writelines(b"\n" * (1 << 20) for _ in range(mebibytes))
    with gzip.open(folder / "bomb.csv.gz", "wb", compresslevel=1) as packed:
        packed.writelines(b"\n" * (1 << 20) for _ in range(1025))
    (folder / "bomb.xlsx").hardlink_to(folder / "bomb.zip")
    deep = folder.joinpath("deep", *["d"] * 17)
    deep.mkdir(parents=True)
    (deep / "quiz.csv").write_text(header + row)
    for name, (start, piece, end) in {
        "long-row.csv": (header, "word ", ",x,y,A\n"),
        "long-row.jsonl": ('{"choices": ["x", "y"], "question": "', "word ", '"}\n'),
        "wide.csv": (header + row.strip(), ",", "x\n"),
        "nested.json": ('[{"question": ', "[", ""),
    }.items():
        with (folder / name).open("w") as file:
            file.writelines([start, *[piece * 100_000] * 200, end])
    return {
        "huge.csv": "1 GiB",
        "bomb.zip": "1 GiB",
        "bombs.zip": "1 GiB",
        "bomb.csv.gz": "1 GiB",
        "bomb.xlsx": "1 GiB",
        "deep": "16 folders deep",
        "long-row.csv": "16 MiB",
        "long-row.jsonl": "16 MiB",
        "wide.csv": "limit",
        "nested.json": "nested.json",
    }


def run_shards(program: Path, folder: Path) -> None:
    for shard in range(SHARDS):
        command = f"run -m ../a.gguf quiz.csv --out part{shard} --shard {shard}/{SHARDS}"
        measure(program, f"{command} --threads 1", folder, "shard")


def check_growth(program: Path, root: Path, sizes: list[int], names: list[str]) -> list[str]:
    for items in sizes:
        write_quiz(root / str(items), items)
    print(f"{'items':<10}" + "".join(f"{items:>21,}" for items in sizes))
    faults = []
    for name in names:
        if name == "merge":
            for items in sizes:
                run_shards(program, root / str(items))
        costs = [measure(program, COMMANDS[name], root / str(items), name) for items in sizes]
        cells = (f"{cost.seconds:>9.2f} s {cost.megabytes:>6.0f} MB" for cost in costs)
        print(f"{name:<10}" + "".join(cells), flush=True)
        faults += [f"{name}: {cost.message}" for cost in costs if cost.status]
        if len(sizes) > 1:
            faults += [f"{name} {fault}" for fault in judge_growth(name, costs[-2:], sizes[-2:])]
    return faults


def judge_growth(name: str, costs: list[Cost], sizes: list[int]) -> Iterator[str]:
    """Both sizes should be over the 16,000 items that stay in memory, which is quicker."""
    (small, large), (few, many) = costs, sizes
    if large.seconds > 1 and large.seconds / many > SLACK * small.seconds / few:
        yield "grows faster than its input"
    each = (large.megabytes - small.megabytes) * 1e6 / (many - few)
    if each > MOST_BYTES_AN_ITEM and name != "leaks":
        yield f"takes {each:.0f} bytes for each further item"


def check_limits(program: Path, root: Path) -> list[str]:
    faults = []
    for name, words in write_oversized(root).items():
        cost = measure(program, f"inspect {name}", root, "refusal")
        print(f"{name:<15}{cost.seconds:>6.2f} s {cost.megabytes:>6.0f} MB  {cost.message[:110]}")
        if cost.status != 2 or words not in cost.message or cost.seconds > REFUSAL_SECONDS:
            faults.append(f"{name} is not refused quickly, with {words!r}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logitmark", type=Path, default=ROOT / "target/release/logitmark")
    parser.add_argument("--items", default="100,14042,28084,140420", help="the sizes, ascending")
    parser.add_argument("--commands", default=",".join([*COMMANDS, "limits"]))
    args = parser.parse_args()
    program, names = args.logitmark.resolve(), args.commands.split(",")
    sizes = [int(items) for items in args.items.split(",")]

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for seed, model in enumerate("ab"):
            write_checkpoint(root / model, seed)
            made = measure(program, f"convert {model} --out {model}.gguf", root, "convert")
            if made.status:
                sys.exit(made.message)
        faults = check_growth(program, root, sizes, [name for name in names if name != "limits"])
        if "limits" in names:
            faults += check_limits(program, root)
    if faults:
        sys.exit("\n".join(f"failed: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
