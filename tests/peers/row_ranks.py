"""The row `ranks`: two units of each `scale` preset on two ranks, against two runs of one unit."""

from pathlib import Path

import h5py
from measuring import Figure, Session, compared, run_command, serve, usage_of

TINY_CNNS = {"model.width": 0.125, "model.size": 32, "train.epochs": 1}
QUICK: dict[str, dict[str, float] | dict[str, int]] = {
    "ensemble": TINY_CNNS,
    "strategies": TINY_CNNS,
    "surveillance": {"train.epochs": 1},
    "symptoms": {"simulation.IV.clients": 2000},
}
# The presets' epochs are for a GPU.
FOR_A_CORE = {"ensemble": {"train.epochs": 3}, "strategies": {"train.epochs": 2}}


def run_at_once(session: Session, suite: str, groups: list[list[int]]) -> tuple[float, int]:
    """One run on each group of cores: the seconds of the slowest, and the examples of all."""
    settings = {"scale.size": 1} | (QUICK[suite] if session.quick else FOR_A_CORE.get(suite, {}))
    runs = {}
    for index, cores in enumerate(groups):
        file, scratch = f"{index}.h5", Path(f"launcher{index}").absolute()
        scratch.mkdir(exist_ok=True)  # Two launchers that start together race for one folder.
        words = session.on_ranks(
            cores, [*run_command(suite, "scale", 1, file, **settings), "--weak"]
        )
        runs[file] = session.start(words, {"TMPDIR": str(scratch)}, metered=True)
    seconds = max(usage_of(run).seconds for run in runs.values())
    samples = 0
    for file in runs:
        with h5py.File(file) as record:
            samples += int(record["work/samples"][:].sum())
    return seconds, samples


def compare_suite(session: Session, suite: str) -> Figure:
    first, second = session.request.cores
    together, apart = [], []
    for _ in range(session.request.repeats):
        together.append(run_at_once(session, suite, [[first, second]]))
        apart.append(run_at_once(session, suite, [[first], [second]]))
    error = abs(together[0][1] / apart[0][1] - 1)
    session.check(f"`{suite}` trains on as many examples both ways", error, 0.02)
    ours, theirs = ([seconds for seconds, _ in turns] for turns in (together, apart))
    work, against = f"Two ranks, `{suite}`", "Two one-rank runs"
    return compared(work, against, ours, theirs, least=0.9, percent=True, headline=True)


def measure(session: Session) -> list[Figure]:
    return [compare_suite(session, suite) for suite in QUICK]


if __name__ == "__main__":
    serve(measure, [])
