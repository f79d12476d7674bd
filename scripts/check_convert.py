#!/usr/bin/env python3
"""Checks `logitmark convert` against llama.cpp's converter and against transformers.

Each checkpoint is converted by both converters, and the two files are compared tensor by tensor
and key by key. Then `logitmark score` on our file is compared with transformers' log-probabilities,
which also covers what llama.cpp's converter ignores, such as rsLoRA.

Needs torch, transformers, peft, sentencepiece and a checkout of llama.cpp.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import peft
import tokenizers
import torch
import transformers
from huggingface_hub import snapshot_download

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M"
ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"]
MAX_LOGPROB_GAP = 0.02
PROMPT = (
    "In 1905, Einstein's 4 papers changed physics.\n下列哪项正确？\nA. 12345\nB. x = 2\nAnswer:"
)
CONTINUATIONS = [" A", " B", " neither of them"]

# Keys that describe a file, or steer sampling or decoding, and so never change a log-probability.
INERT_KEYS = (
    "GGUF.",
    "general.",
    "tokenizer.ggml.add_space_prefix",
    "tokenizer.ggml.clean_spaces",
    "tokenizer.ggml.normalizer.",  # The llama.cpp that we link does not read it.
)
GENERAL_KEYS = ("general.architecture", "general.type", "general.file_type")
# WordPiece has one way to split text, and BERTScore frames a text itself and pools nothing.
INERT_BERT_KEYS = ("tokenizer.ggml.pre", "tokenizer.ggml.add_sep_token", "bert.pooling_type")

WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 10000.0, "factor": 2.0}
YARN_ROPE = {
    "rope_type": "yarn",
    "rope_theta": 1e6,
    "factor": 4.0,
    "original_max_position_embeddings": 512,
}


@dataclass
class Tiny:
    """A checkpoint with random weights and a real tokenizer."""

    name: str
    family: str
    settings: dict[str, Any]
    dtype: torch.dtype = torch.bfloat16
    quant: str = "F16"
    shard_size: str = "1GB"
    adapters: dict[str, dict[str, Any]] = field(default_factory=dict)


SCALED_LORA = {"use_rslora": True, "rank_pattern": {"k_proj": 2}, "alpha_pattern": {"v_proj": 3}}
TINY = [
    Tiny(
        "llama3-rope",
        "llama",
        {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True},
        adapters={"lora": {}, "rslora": SCALED_LORA},
    ),
    Tiny(
        "llama-sharded-biases",
        "llama",
        {"rope_parameters": LINEAR_ROPE, "attention_bias": True, "mlp_bias": True, "head_dim": 32},
        dtype=torch.float32,
        quant="F32",
        shard_size="200KB",
    ),
    Tiny("qwen2-yarn", "qwen2", {"rope_parameters": YARN_ROPE}, dtype=torch.float16),
    Tiny(
        "qwen3",
        "qwen3",
        {"head_dim": 32, "tie_word_embeddings": True},
        quant="BF16",
        adapters={"lora": {}},
    ),
]


class Checker:
    def __init__(self, logitmark: Path, llama_cpp: Path, folder: Path) -> None:
        self.logitmark, self.llama_cpp, self.folder = logitmark, llama_cpp, folder
        sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
        self.gguf = import_module("gguf")
        self.failures = 0

    def ours(self, *arguments: object, stdin: str = "") -> str:
        command = [str(part) for part in (self.logitmark, *arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)}: {done.stderr}")
        return done.stdout

    def theirs(self, script: str, *arguments: object) -> None:
        """Runs in this process, which has already paid for importing torch."""
        argv = [str(part) for part in (self.llama_cpp / script, *arguments)]
        with patch.object(sys, "argv", argv), redirect_stderr(StringIO()):
            runpy.run_path(argv[0], run_name="__main__")

    def report(self, name: str, summary: str, faults: list[str]) -> None:
        print(f"{'FAIL' if faults else 'ok  '} {name}: {summary}", *faults, sep="\n     ")
        self.failures += bool(faults)

    def read(self, path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
        reader = self.gguf.GGUFReader(path)
        keys = {
            name: (entry.types, entry.contents())
            for name, entry in reader.fields.items()
            if name in GENERAL_KEYS or not name.startswith(INERT_KEYS)
        }
        return keys, {tensor.name: tensor for tensor in reader.tensors}

    def compare_files(self, name: str, ours: Path, theirs: Path) -> None:
        (our_keys, our_tensors), (keys, tensors) = self.read(ours), self.read(theirs)
        if our_keys["general.type"][1] == "adapter":
            keys.pop("general.file_type", None)
        if our_keys["general.architecture"][1] == "bert":
            keys = {key: value for key, value in keys.items() if key not in INERT_BERT_KEYS}
        # We also write out some keys that llama.cpp would otherwise take defaults for.
        faults = [
            f"{key}: {our_keys.get(key)!s:.80} against {value!s:.80}"
            for key, value in keys.items()
            if our_keys.get(key) != value
        ]
        faults += [f"{only}: in one file only" for only in our_tensors.keys() ^ tensors.keys()]
        faults += [
            f"{shared}: differs"
            for shared in our_tensors.keys() & tensors.keys()
            if not same_tensor(our_tensors[shared], tensors[shared])
        ]
        extra = ", ".join(key.rsplit(".")[-1] for key in our_keys if key not in keys) or "none"
        self.report(name, f"{len(tensors)} tensors, {len(keys)} keys; ours alone: {extra}", faults)

    def compare_scores(self, name: str, model: Any, tokenizer: Any, *arguments: object) -> None:
        request = json.dumps({"prompt": PROMPT, "continuations": CONTINUATIONS})
        ours = json.loads(self.ours("score", *arguments, "-", stdin=request))["logprobs"]
        gap = max(abs(a - b) for a, b in zip(ours, logprobs(model, tokenizer), strict=True))
        faults = [] if gap <= MAX_LOGPROB_GAP else [f"more than {MAX_LOGPROB_GAP}"]
        self.report(name, f"log-probabilities within {gap:.5f} of transformers", faults)

    def check_file(self, name: str, checkpoint: Path, quant: str) -> None:
        ours, theirs = self.folder / f"{name}.gguf", self.folder / "theirs.gguf"
        self.ours("convert", checkpoint, "--quant", quant, "--out", ours)
        arguments = ("--outtype", quant.lower(), "--outfile", theirs)
        self.theirs("convert_hf_to_gguf.py", checkpoint, *arguments)
        self.compare_files(f"{name} {quant}", ours, theirs)

    def check_checkpoint(self, name: str, checkpoint: Path, quant: str) -> None:
        self.check_file(name, checkpoint, quant)
        self.compare_scores(name, *load(checkpoint), "-m", f"{checkpoint}:F32")

    def check_adapter(self, name: str, checkpoint: Path, settings: dict[str, Any]) -> None:
        base, tokenizer = load(checkpoint)
        config = peft.LoraConfig(
            r=4, lora_alpha=6, target_modules="all-linear", init_lora_weights=False, **settings
        )
        model, adapter = peft.get_peft_model(base, config).eval(), self.folder / name
        model.save_pretrained(str(adapter))
        self.compare_scores(name, model, tokenizer, "-m", f"{checkpoint}:F32", "--lora", adapter)
        if not settings:
            ours, theirs = self.folder / f"{name}.gguf", self.folder / "theirs.gguf"
            self.ours("convert", adapter, "--base", f"{checkpoint}:F32", "--out", ours)
            arguments = ("--base", checkpoint, "--outtype", "f32", "--outfile", theirs)
            self.theirs("convert_lora_to_gguf.py", adapter, *arguments)
            self.compare_files(name, ours, theirs)

    def tokenizer(self, family: str) -> Any:
        """Llama 3's or Qwen's tokenizer, rebuilt from the vocabulary files in llama.cpp."""
        is_llama = family == "llama"
        file = f"models/ggml-vocab-{'llama-bpe' if is_llama else 'qwen2'}.gguf"
        fields = self.gguf.GGUFReader(self.llama_cpp / file).fields
        tokens, types, merges = (
            fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type", "merges")
        )
        vocabulary = {text: id_ for id_, text in enumerate(tokens) if types[id_] == 1}
        pairs = [tuple(merge.split(" ")) for merge in merges]
        core = tokenizers.Tokenizer(
            tokenizers.models.BPE(vocabulary, pairs, ignore_merges=is_llama)
        )
        words = tokenizers.Regex(WORDS.replace("DIGITS", r"\p{N}{1,3}" if is_llama else r"\p{N}"))
        steps = tokenizers.pre_tokenizers
        core.pre_tokenizer = steps.Sequence(
            [steps.Split(words, "isolated"), steps.ByteLevel(False, use_regex=False)]
        )
        core.decoder = tokenizers.decoders.ByteLevel()
        markers = [text for id_, text in enumerate(tokens) if types[id_] == 3]
        core.add_special_tokens(markers)
        core.add_tokens(["<think>", "<|unflagged|>"])
        if is_llama:
            core.post_processor = tokenizers.processors.TemplateProcessing(
                f"{markers[0]} $A", special_tokens=[(markers[0], core.token_to_id(markers[0]))]
            )
        else:
            core.normalizer = tokenizers.normalizers.NFC()
        return transformers.PreTrainedTokenizerFast(
            tokenizer_object=core,
            bos_token=markers[0],
            eos_token=markers[1],
            chat_template="{% for m in messages %}{{ m.content }}\n{% endfor %}",
        )

    def make(self, tiny: Tiny) -> Path:
        tokenizer, checkpoint = self.tokenizer(tiny.family), self.folder / tiny.name
        config = transformers.AutoConfig.for_model(
            tiny.family,
            vocab_size=len(tokenizer) + 7,
            hidden_size=64,
            intermediate_size=96,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=2048,
            **tiny.settings,
        )
        model = transformers.AutoModelForCausalLM.from_config(config)
        # transformers starts biases at 0 and norms at 1, which would hide a mix-up.
        for name, weights in model.named_parameters():
            torch.nn.init.normal_(weights, mean=float("norm" in name), std=0.15)
        model.to(tiny.dtype).save_pretrained(checkpoint, max_shard_size=tiny.shard_size)
        tokenizer.save_pretrained(checkpoint)
        return checkpoint


def same_tensor(ours: Any, theirs: Any) -> bool:
    if ours.tensor_type != theirs.tensor_type or list(ours.shape) != list(theirs.shape):
        return False
    # This one is computed, and we do so in double precision.
    if ours.name == "rope_freqs.weight":
        return bool(np.allclose(ours.data, theirs.data, rtol=1e-5, atol=0))
    return bool(ours.data.tobytes() == theirs.data.tobytes())


def download(model: str) -> Path:
    return Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def load(checkpoint: Path) -> tuple[Any, Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    return model, tokenizers.Tokenizer.from_file(str(checkpoint / "tokenizer.json"))


def logprobs(model: Any, tokenizer: Any) -> Iterator[float]:
    start = len(tokenizer.encode(PROMPT).ids)
    for continuation in CONTINUATIONS:
        ids = tokenizer.encode(PROMPT + continuation).ids
        with torch.no_grad():
            rows = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        yield sum(rows[place - 1, ids[place]].item() for place in range(start, len(ids)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path, help="a checkout of llama.cpp")
    parser.add_argument("--logitmark", type=Path, default=Path("target/release/logitmark"))
    arguments = parser.parse_args()
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict("os.environ", LOGITMARK_CACHE=f"{folder}/cache"),
    ):
        checker = Checker(arguments.logitmark, arguments.llama_cpp, Path(folder))
        checker.check_checkpoint("smollm2-135m", download(REAL_MODEL), "F16")
        for encoder in ENCODERS:
            checker.check_file(encoder.split("/")[1], download(encoder), "F16")
        for tiny in TINY:
            checkpoint = checker.make(tiny)
            checker.check_checkpoint(tiny.name, checkpoint, tiny.quant)
            for name, settings in tiny.adapters.items():
                checker.check_adapter(f"{tiny.name}-{name}", checkpoint, settings)
    return int(checker.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
