"""An imported job whose times are known exactly."""

import csv

from rig import jobmeter


def import_job(ranks=4, slow=None, steps=45, phase="forward", host="node"):
    """Each step is 100 ms of `phase`, or 150 ms on the `slow` ranks, and then an all-reduce of 1 MB
    that ends 10 ms after the last rank has arrived."""
    slow = slow or []
    step_s = 0.16 if slow else 0.11
    with open("spans.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["rank", "host", "step", "phase", "start_s", "duration_s", "kind", "bytes"])
        for rank in range(ranks):
            own_s = 0.15 if rank in slow else 0.1
            for step in range(steps):
                where, start = [rank, f"{host}{rank // 64}", step], step * step_s
                table.writerow([*where, "step", f"{start:.3f}", step_s, "", ""])
                table.writerow([*where, phase, f"{start:.3f}", own_s, "", ""])
                times = [f"{start + own_s:.3f}", f"{step_s - own_s:.3f}"]
                table.writerow([*where, "all_reduce", *times, "collective", 10**6])
    jobmeter("import", "spans.csv", "-o", "rec", check=True)
