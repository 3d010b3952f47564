"""``python -m benchmarks [TOPIC ...]`` prints a Markdown table for each ``bench_TOPIC.py``."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    for topic in sys.argv[1:] or every:
        print(f"\n### {topic}\n\n| Job | hypertempo | Peer | Target | Met |\n|---|---|---|---|---|")
        for result in importlib.import_module(f"benchmarks.bench_{topic}").run():
            met = {True: "yes", False: "**no**", None: ""}[result.met]
            print(f"| {result.job} | {result.ours} | {result.peer} | {result.target} | {met} |", flush=True)
