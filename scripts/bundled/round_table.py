"""round_table.py RECORD.json PEER.jsonl...: a round of the ensemble beside PyTorch's steps.

Our time is that of the round's training and scoring, with jobs side by side and their set-up
included. PyTorch's is its measured step time for each model times the same images, one job at a
time, with no scoring and no set-up.
"""

import json
import sys
from pathlib import Path


def main() -> None:
    tables = json.loads(Path(sys.argv[1]).read_text())["tables"]
    ours = sum(row["seconds"] for row in tables["timing"] if row["phase"] in ("train", "evaluate"))
    images = sum(job["images"] for job in tables["jobs"])
    print(
        "| A round | Images | fedbench (s) | PyTorch's steps (s) | Ratio |\n|---|--:|--:|--:|--:|"
    )
    rows = [
        json.loads(line) for file in sys.argv[2:] for line in Path(file).read_text().splitlines()
    ]
    per_image = {r["model"]: r["milliseconds"] / 1e3 / r["batch"] for r in rows if "error" not in r}
    if all(job["model"] in per_image for job in tables["jobs"]):
        theirs = sum(job["images"] * per_image[job["model"]] for job in tables["jobs"])
        beside = f"{theirs:.1f} | {theirs / ours:.2f}"
    else:
        beside = "not every model was timed | -"
    print(f"| {len(tables['jobs'])} jobs | {images} | {ours:.1f} | {beside} |")


if __name__ == "__main__":
    main()
