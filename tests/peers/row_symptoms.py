"""The row `symptoms`: a round of simulation IV on two ranks, at 100,000 and 1,000,000 clients."""

from measuring import Figure, Session, Usage, compared, run_command, serve


def one_round(session: Session, clients: int) -> Usage:
    settings = {"simulations": "IV", "noise": 0.5, "epsilons": [], "rounds": 1}
    settings["simulation.IV.clients"] = clients
    words = run_command("symptoms", "paper", 1, "run.h5", **settings)
    return session.usage(session.on_ranks(session.request.cores, words))


def measure(session: Session) -> list[Figure]:
    few = 200 if session.quick else 100_000
    turns = range(session.request.repeats)
    pairs = [(one_round(session, 10 * few), one_round(session, few)) for _ in turns]
    (seconds, megabytes), (few_seconds, few_megabytes) = (
        zip(*side, strict=True) for side in zip(*pairs, strict=True)
    )
    work, against = f"A symptoms round of {10 * few:,} clients", f"{few:,} clients"
    growth = {"ours_over_theirs": True, "headline": True}
    return [
        compared(work, against, seconds, few_seconds, most=11, **growth),
        compared("Its peak memory on a rank", against, megabytes, few_megabytes, "MB", **growth),
    ]


if __name__ == "__main__":
    serve(measure, [])
