"""Time every job beside its peer, on one core, and list them from the worst ratio to the best.

python benchmarks/run.py [WORD ...]   runs the jobs whose file or name holds one of the words.
Each speed_*.py beside this file has a function `jobs` that yields them.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

# Before NumPy loads: one thread for everyone, and no setting that holds OpenBLAS to an old processor.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ[name] = "1"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6))
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def main(words: list[str]) -> None:
    from harness import measure

    can_pin = hasattr(os, "sched_setaffinity")
    cores = os.sched_getaffinity(0) if can_pin else set()
    files = [path.stem for path in sorted(Path(__file__).parent.glob("speed_*.py"))]
    chosen = [file for file in files if any(word in file for word in words)]
    words = [word for word in words if not any(word in file for file in files)]
    rows = []
    for file in chosen or files:
        for job in import_module(file).jobs():
            if words and not any(word in job.name for word in words):
                continue
            if can_pin:
                os.sched_setaffinity(0, cores if job.parallel else {max(cores)})
            ours, theirs = measure(job)
            verdict = f"{job.target:.3g}{'' if theirs / ours >= job.target else ', missed'}"
            cells = (job.name, job.peer, duration(ours), duration(theirs), f"{theirs / ours:.3g}", verdict)
            rows.append((theirs / ours, f"| {' | '.join(cells)} |"))
            print(rows[-1][1], file=sys.stderr, flush=True)
    print("| Job | Peer | snugfit | Peer's time | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    print(*(row for _, row in sorted(rows)), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
