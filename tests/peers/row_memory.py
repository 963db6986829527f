"""The row `memory`: the peak resident set of a fresh process that trains, above an idle one's."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measuring import Figure, Session, compared, serve

# Freed tensors go back at once, so that neither side pays for what its allocator keeps.
FRUGAL_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=65536"}
TARGET = 0.6


def our_peak(session: Session, *options: str) -> float:
    command = ["fedbench", "bench", "--device", "cpu", "--once", *options]
    return session.usage(command, FRUGAL_ALLOCATOR).megabytes


def their_peak(session: Session, model: str, layout: str, size: int) -> float:
    command = ["python", "one_step.py", model, layout, str(session.batch), str(size)]
    return session.usage(command, FRUGAL_ALLOCATOR).megabytes


def compare_model(session: Session, baselines: tuple[float, float], model: str) -> Figure:
    ours = our_peak(session, *session.model_options(model), "--benchmark_filter=^train_step/")
    theirs, layout = min(
        (their_peak(session, model, layout, session.size), layout)
        for layout in ("channels_last", "contiguous")
    )
    return compared(
        f"`{model}`",
        "PyTorch eager",
        [ours - baselines[0]],
        [theirs - baselines[1]],
        "MB",
        ours_over_theirs=True,
        most=TARGET,
        note=f"{layout}; {ours:,.0f} and {theirs:,.0f} MB with the baselines",
    )


def measure(session: Session) -> list[Figure]:
    baselines = (
        our_peak(session, "--op", "sgd", "--shape", "8"),
        their_peak(session, "baseline", "contiguous", size=32),
    )
    with ThreadPoolExecutor(len(session.request.cores)) as pool:  # Nothing here is timed.
        steps = list(pool.map(partial(compare_model, session, baselines), session.models))
    mean = statistics.geometric_mean(step.ratio for step in steps)
    highest = max(steps, key=lambda step: step.ratio)
    summaries = {"geometric mean": mean, f"highest ({highest.work})": highest.ratio}
    return steps + [
        Figure(f"Peak memory of a step, {name}", "PyTorch eager", ratio, most=TARGET, headline=True)
        for name, ratio in summaries.items()
    ]


if __name__ == "__main__":
    serve(measure, ["torch", "timm"])
