#!/usr/bin/env python3
"""Write data to try the walk-throughs with, from the docstrings of Python's standard library.

usage: sample_data.py

sentences.csv asks which package a docstring is from. chats.jsonl asks what a function does. Every
eighth row goes to sentences-held-out.csv or chats-held-out.jsonl instead.
"""

import ast
import csv
import json
import random
import sysconfig
from pathlib import Path

PACKAGES = ["asyncio", "email", "logging", "unittest"]


def documented_functions(package: str) -> list[tuple[str, str]]:
    """Each function's signature and docstring. No docstring comes twice."""
    signatures = {}
    for path in sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
                signatures[" ".join(text.split())] = f"{node.name}({ast.unparse(node.args)})"
    return [(signature, text) for text, signature in signatures.items()]


def chat_about(package: str, signature: str, text: str) -> str:
    question = f"What does `{signature}` in Python's {package} package do?"
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": text}]
    return json.dumps({"messages": messages}) + "\n"


def main() -> None:
    rows = [(package, *each) for package in PACKAGES for each in documented_functions(package)]
    random.Random(0).shuffle(rows)
    held_out = len(rows) // 8
    for suffix, part in (("", rows[held_out:]), ("-held-out", rows[:held_out])):
        with open(f"sentences{suffix}.csv", "w", newline="", encoding="utf-8") as file:
            table = [(text, PACKAGES.index(package)) for package, _, text in part]
            csv.writer(file).writerows([("text", "label"), *table])
        Path(f"chats{suffix}.jsonl").write_text("".join(chat_about(*row) for row in part))


if __name__ == "__main__":
    main()
