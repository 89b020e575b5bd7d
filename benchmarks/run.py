"""Run the speed jobs, and print a Markdown table for each file of them."""

import argparse
import importlib
import statistics
from collections import defaultdict
from pathlib import Path

from harness import duration, measure, ratio_text, row


def verdict(ratio, target):
    return "" if target is None else f"{target:.3g} {'met' if ratio >= target else 'MISSED'}"


def run(name, wanted):
    print(f"\n## {name}\n")
    row("job", "thetahat", "peer", "its time", "times faster", "target", "our log-likelihood less its")
    row(*["---"] * 7)
    pools = defaultdict(list)
    module = importlib.import_module(f"speed_{name}")
    for job in module.jobs():
        if wanted not in job.name:
            continue
        ours = measure(job.ours, job.warm)
        for peer, (function, target) in job.peers.items():
            theirs = measure(function, job.warm and job.warm_peers)
            ratio = theirs.seconds / ours.seconds
            if job.pool:
                pools[job.pool, peer, target].append(ratio)
            gain = "" if None in (ours.loglik, theirs.loglik) else f"{ours.loglik - theirs.loglik:+.0e}"
            met = verdict(ratio, None if job.pool else target)
            own, other = duration(ours.seconds / job.calls), duration(theirs.seconds / job.calls)
            row(job.name, own, peer, other, ratio_text(ratio), met, gain)
    for (pool, peer, target), ratios in pools.items():
        mean = statistics.geometric_mean(ratios)
        row(f"{pool}: geometric mean", "", peer, "", ratio_text(mean), verdict(mean, target), "")
    # A file may also measure what is not a race, such as memory.
    for line in module.figures() if hasattr(module, "figures") and not wanted else ():
        print(f"\n{line}", flush=True)


if __name__ == "__main__":
    files = sorted(path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help=f"any of {', '.join(files)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the jobs whose name contains this")
    arguments = parser.parse_args()
    for name in arguments.files or files:
        run(name, arguments.k)
