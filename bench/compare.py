"""What each runtime itself costs, side by side.

usage: compare.py [lookup|refund]... [reach|floor|rig|langgraph]...
"""

import statistics
import sys

from harness import MODEL_CALLS, Sample, measure, report, standin

ROUNDS = 5


def step_ms(sample: Sample, workload: str) -> list[float]:
    """From a model's reply to the tool's request, and from the tool's reply to the model's next request."""
    pairs = zip(sample.seen, sample.seen[1:], strict=False)
    return [1000 * (before + after) for (route, before), (_, after) in pairs if route == workload]


def sizes(name: str) -> tuple[int, int]:
    """The runs that are timed, and the runs in flight whose memory is measured."""
    return (100, 200) if name == "langgraph" else (1000, 2000)


def compare(names: list[str], workload: str) -> None:
    ones: dict[str, list[Sample]] = {name: [] for name in names}
    many: dict[str, list[Sample]] = {name: [] for name in names}
    # They take turns, since a shared machine's speed drifts from one minute to the next.
    with standin() as url:
        for name in names * ROUNDS:
            ones[name].append(measure(name, workload, url, 1, 1))
            many[name].append(measure(name, workload, url, sizes(name)[0] + 1, 50))
    for name in names:
        summarise(name, workload, ones[name], many[name])


def summarise(name: str, workload: str, ones: list[Sample], many: list[Sample]) -> None:
    runs, in_flight = sizes(name)
    with standin() as url:
        in_turn = measure(name, workload, url, runs // 4, 1)
    with standin(0.5) as url:
        wide = measure(name, workload, url, in_flight + 1, in_flight + 1)

    def growth(samples: list[Sample], figure: str) -> float:
        after, before = (statistics.median(getattr(sample, figure) for sample in group) for group in (samples, ones))
        return float(after - before)

    # Where workers run side by side, the gaps between requests are nobody's step.
    steps = statistics.quantiles(step_ms(in_turn, workload), n=100) if workload == "lookup" else None
    report(
        name=name,
        workload=workload,
        cpu_ms_per_run=1000 * growth(many, "cpu") / runs,
        runs_per_s=runs / growth(many, "wall"),
        cold_run_ms=1000 * statistics.median(sample.wall for sample in ones),
        kib_per_run_in_flight=growth([wide], "peak_kib") / in_flight,
        stored_kib_per_run=growth(many, "stored_kib") / runs,
        lone_run_ms=1000 * growth([in_turn], "wall") / (runs // 4 - 1),
        **({"step_ms_p50": steps[49], "step_ms_p99": steps[98]} if steps else {}),
    )


if __name__ == "__main__":
    names = ["reach", "floor", "rig", "langgraph"]
    if not set(sys.argv[1:]) <= {*names, *MODEL_CALLS}:
        sys.exit(__doc__)
    for workload in [word for word in sys.argv if word in MODEL_CALLS] or list(MODEL_CALLS):
        compare([word for word in sys.argv if word in names] or names, workload)
