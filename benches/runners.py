"""Runs one evaluator on a list of requests, and measures the whole process."""

import http.client
import json
import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Request = dict[str, Any]
# For each request that asks for text.
NEW_TOKENS = 128


@dataclass
class Measure:
    seconds: float
    megabytes: float
    output: str


def measure(
    command: Sequence[object], client: Callable[[subprocess.Popen[bytes]], None] | None = None
) -> Measure:
    """With a client, the command is a server, and is stopped when the client is done."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        if client:
            try:
                client(process)
            finally:
                process.kill()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if status and not client:
        raise RuntimeError(f"{command[0]} failed:\n{output[-2000:]}")
    unit = 1 if os.uname().sysname == "Darwin" else 1024
    return Measure(seconds, usage.ru_maxrss * unit / 1e6, output)


def llama_server(
    program: Path, model: Path, requests: list[Request], threads: int, slots: int, flash: str
) -> Measure:
    """With the prompt cache on and every slot kept busy. To score, it predicts one token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def call(path: str, body: Request | None = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
        response = connection.getresponse()
        return response.status, response.read()

    def ask(request: Request) -> None:
        options: Request = {"n_predict": 1, "n_probs": 20, "temperature": 0, "cache_prompt": True}
        if "stop" in request:
            options |= {"n_predict": NEW_TOKENS, "n_probs": 0, "stop": request["stop"]}
        status, reply = call("/completion", {"prompt": request["prompt"], **options})
        if status != 200:
            raise RuntimeError(f"llama-server answered {status}: {reply!r}")

    def client(server: subprocess.Popen[bytes]) -> None:
        while server.poll() is None:
            try:
                if call("/health")[0] == 200:
                    break
            except ConnectionError:
                pass
            time.sleep(0.01)
        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(ask, requests))

    # No more cache than the prompts need, and no spare copies of it: its least memory.
    cells = 1024 if "stop" in requests[0] else 2048
    sizes = ["-c", cells * slots, "-np", slots, "--cache-ram", 0, "-fa", flash, "--no-warmup"]
    address = ["--host", "127.0.0.1", "--port", port]
    return measure([program, "-m", model, "-t", threads, *sizes, *address], client)


def llama_perplexity(
    program: Path, model: Path, requests: list[Request], threads: int, folder: Path
) -> Measure:
    def text(value: str) -> bytes:
        return struct.pack("<I", len(value.encode())) + value.encode()

    def task(request: Request) -> bytes:
        # The program puts the space between a question and an answer itself.
        letters = [letter.strip() for letter in request["continuations"]]
        labels = [letter == request["answer"] for letter in letters]
        answers = struct.pack("<I", len(letters)) + b"".join(map(text, letters))
        return text(request["prompt"]) + answers + struct.pack(f"<{len(labels)}iI", *labels, 0)

    tasks = [task(request) for request in requests]
    offsets = [4 + 4 * len(tasks) + sum(map(len, tasks[:n])) for n in range(len(tasks))]
    path = folder / "tasks.bin"
    path.write_bytes(struct.pack(f"<{1 + len(tasks)}I", len(tasks), *offsets) + b"".join(tasks))
    command = [program, "-m", model, "-t", threads, "-c", 2048, "--no-warmup"]
    result = measure([*command, "--multiple-choice", "-bf", path])
    if "Final result" not in result.output:
        raise RuntimeError(f"llama-perplexity gave no result:\n{result.output[-2000:]}")
    return result


def lm_eval(program: Path, checkpoint: str, requests: list[Request], folder: Path) -> Measure:
    """The same prompts as a task of lm-eval's, on the checkpoint in float32."""
    path = folder / "requests.jsonl"
    rows = ({**row, "key": ord(row["answer"]) - ord("A")} for row in requests)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    task = {
        "task": "same_prompts",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(path)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_choice": "continuations",
        "doc_to_target": "key",
        "target_delimiter": "",
        "metric_list": [{"metric": "acc"}],
    }
    (folder / "same_prompts.yaml").write_text(json.dumps(task))
    model = ["--model", "hf", "--model_args", f"pretrained={checkpoint},dtype=float32"]
    tasks = ["--tasks", "same_prompts", "--include_path", folder]
    return measure([program, *model, *tasks, "--device", "cpu", "--batch_size", 8])
