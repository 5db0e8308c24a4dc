"""Seeded, made-up training jobs with a known fault, written as spans.csv.

A step loads data, computes, meets the other ranks in an all-reduce, and updates. Each rank has its
own clock, with an offset and a drift.
"""

import dataclasses

import numpy as np

SHARES = {"data": 0.04, "forward": 0.28, "backward": 0.52, "optimizer": 0.08}
TRANSFER_SHARE = 0.08
# How the all-reduce shows: marked beside or inside backward, or as a bare phase, or not at all.
MARKED = ("beside", "inside", "no steps around")
UNMARKED = ("bare phase", "in backward", "in step")


class Job:
    def __init__(self, seed, ranks, steps=100, style="beside", jitter=None):
        self.random = random = np.random.default_rng(seed)
        self.ranks, self.steps, self.style = ranks, steps, style
        self.step_s = 10 ** random.uniform(-1.7, 0.3)
        self.jitter = random.uniform(0.005, 0.04) if jitter is None else jitter
        self.memory = random.choice([0, 0, 0.5])
        speeds = random.uniform(0.99, 1.01, (ranks, 1))
        self.phases = {name: self.noisy(share) * speeds for name, share in SHARES.items()}
        self.transfer = self.noisy(TRANSFER_SHARE)[0]
        self.bytes = np.full(steps, 1 << 26)
        self.tags = None
        self.hang = None
        warm = random.integers(1, 6)
        self.phases["forward"][:, :warm] *= random.uniform(1.5, 8, (ranks, warm))

    def noisy(self, share):
        """Jitter, which may linger from step to step, and a rare spike."""
        noise = self.random.normal(0, self.jitter, (self.ranks, self.steps))
        for step in range(1, self.steps):
            kept = self.memory * noise[:, step - 1]
            noise[:, step] = kept + noise[:, step] * (1 - self.memory**2) ** 0.5
        spikes = self.random.random(noise.shape) < 0.1 / max(self.ranks, 32)
        return share * self.step_s * np.exp(noise) * np.where(spikes, 1.5, 1)

    def add_phase(self, name):
        return self.phases.setdefault(name, np.zeros((self.ranks, self.steps)))

    def timeline(self):
        """Each step's spans: their names, and their starts and durations on all ranks."""
        before = ("data", "forward", "backward")
        now = self.random.uniform(0, 0.01, self.ranks)
        for step in range(self.steps):
            spans, start = [], now
            for name in [*before, "all_reduce", *(p for p in self.phases if p not in before)]:
                if name == "all_reduce":
                    leaving = now.max() + self.transfer[step]
                    length = leaving + self.random.uniform(0, 2e-4, self.ranks) * self.step_s - now
                else:
                    length = self.phases[name][:, step]
                spans.append([name, now, length])
                now = now + length
            if self.style in ("inside", "in backward"):
                spans[2][2] = spans[2][2] + spans[3][2]
            if self.style in ("in backward", "in step"):
                del spans[3]
            elif self.style == "bare phase":
                spans[3][0] = "sync"
            if self.style != "no steps around":
                spans.insert(0, ["step", start, now - start])
            yield spans
            now = now + 1e-5

    def write(self, path="spans.csv", numbered=True):
        offsets = self.random.uniform(0, 1e4, self.ranks)
        drifts = self.random.uniform(1 - 5e-5, 1 + 5e-5, self.ranks)
        lines = ["rank,phase,start_s,duration_s,step,kind,bytes,peer_group,finished\n"]
        for step, spans in enumerate(self.timeline()):
            hangs = self.hang is not None and step == self.steps - 1
            for name, starts, lengths in spans:
                kind = "p2p," if name.startswith("recv") else ","
                kind = f"collective,{self.bytes[step]}" if name == "all_reduce" else kind
                rows = zip((offsets + starts * drifts).tolist(), (lengths * drifts).tolist())
                for rank, (start_s, length_s) in enumerate(rows):
                    state = self.state(rank, name) if hangs else "over"
                    if length_s == 0 or state == "not begun":
                        continue
                    if state == "open":
                        length_s = self.stuck_s(rank) + spans[0][1][rank] - starts[rank]
                    tag = self.tags[rank] if self.tags else ""
                    number = step if numbered else ""
                    lines.append(
                        f"{rank},{name},{start_s:.9f},{length_s:.9f},{number},{kind},{tag},"
                        f"{state == 'over'}\n"
                    )
        with open(path, "w") as file:
            file.writelines(lines)

    def stuck_s(self, rank):
        dies = self.hang.dies and rank == self.hang.rank
        return 0.2 * self.step_s if dies else 60 + 100 * self.step_s

    def state(self, rank, name):
        """In the last step of a job that hangs."""
        if name == "step":
            return "open"
        order = ["data", "forward", "backward", "all_reduce"]
        stuck = 1 if rank == self.hang.rank else 3
        place = order.index(name) if name in order else 9
        if self.style == "inside" and (place, stuck) == (2, 3):
            return "open"
        return "over" if place < stuck else "open" if place == stuck else "not begun"


class Pipeline(Job):
    """Stages that hand four micro-batches forward and back, with replicas that then all-reduce."""

    def __init__(self, seed, ranks, steps=100, style="tagged", jitter=None):
        self.stages = 2 if ranks < 8 else 4
        self.replicas = max(ranks // self.stages, 2)
        super().__init__(seed, self.stages * self.replicas, steps, style, jitter)
        if style != "untagged":
            self.tags = [f"stage{rank // self.replicas}" for rank in range(self.ranks)]

    def timeline(self):
        now = np.zeros(self.ranks)
        for step in range(self.steps):
            spans, start = [], now.copy()

            def add(name, stage, length, spans=spans, now=now):
                lengths = np.zeros(self.ranks)
                lengths[stage] = length
                spans.append([name, now.copy(), lengths])
                now[stage] += length

            stages = np.arange(self.ranks).reshape(self.stages, -1)
            for phase, order in (("forward", stages), ("backward", stages[::-1])):
                for _ in range(4):
                    for before, stage in zip([None, *order], order):
                        if before is not None:
                            late = np.maximum(now[before] - now[stage], 0)
                            add(f"recv {phase}", stage, late + 1e-3 * self.step_s)
                        add(phase, stage, self.phases[phase][stage, step] / 4)
            everyone = slice(None)
            add("all_reduce", everyone, now.max() + self.transfer[step] - now)
            add("optimizer", everyone, self.phases["optimizer"][:, step])
            yield [["step", start, now - start], *spans]
            now += 1e-5


@dataclasses.dataclass
class Hang:
    rank: int
    dies: bool


@dataclasses.dataclass
class Truth:
    verdict: str = "healthy"
    culprits: tuple = ()
    phase: str = None
    onset: int = None


def some_rank(job):
    return int(job.random.integers(job.ranks))


def visible(job):
    """The longest phase that no wait hides in."""
    return "forward" if job.style == "in backward" else "backward"


def slow_throughout(job, factor=None):
    rank, phase = some_rank(job), visible(job)
    job.phases[phase][rank] *= factor or job.random.uniform(1.2, 3)
    return Truth("slow_rank", (rank,), phase)


def slow_by_15_percent(job):
    return slow_throughout(job, 1.15)


def slow_loader(job):
    rank = some_rank(job)
    job.phases["data"][rank] += job.step_s * job.random.uniform(0.05, 1)
    return Truth("slow_rank", (rank,), "data")


def slow_optimizer(job):
    rank = some_rank(job)
    job.phases["optimizer"][rank] *= job.random.uniform(2, 6)
    return Truth("slow_rank", (rank,), "optimizer")


def slow_from_midway(job, length=None):
    rank, phase = some_rank(job), visible(job)
    onset = int(job.random.integers(15, job.steps - 35))
    job.phases[phase][rank, onset : length and onset + length] *= job.random.uniform(1.15, 1.8)
    return Truth("slow_rank", (rank,), phase, onset)


def episode_of_30_steps(job):
    return slow_from_midway(job, 30)


def slow_host(job):
    """All phases of a quarter of the ranks, or of one."""
    ranks = tuple(range(job.ranks - max(min(job.ranks // 4, 8), 1), job.ranks))
    for times in job.phases.values():
        times[ranks, :] *= 1.3
    return Truth("slow_rank", ranks)


def hung_rank(job, dies=False):
    job.style = job.style if job.style in MARKED else "beside"
    job.hang = Hang(some_rank(job), dies)
    return Truth("hang", (job.hang.rank,), "forward")


def dead_rank(job):
    return hung_rank(job, dies=True)


def unequal_stages(job):
    stages = 2 if job.ranks < 8 else 4
    job.tags = [f"stage{rank * stages // job.ranks}" for rank in range(job.ranks)]
    last = [rank for rank, tag in enumerate(job.tags) if tag == job.tags[-1]]
    job.phases["forward"][last] *= job.random.uniform(1.6, 2.5)
    return Truth("stage_imbalance")


def unequal_stages_untagged(job):
    last = slice((job.ranks + 1) // 2, None)
    job.add_phase("head")[last] = job.noisy(0.4)[last]
    return Truth("stage_imbalance")


def moving_straggler(job):
    dwell = job.random.integers(1, 4)
    ranks = np.repeat(job.random.integers(job.ranks, size=job.steps), dwell)[: job.steps]
    if job.ranks < 8:
        ranks = np.arange(job.steps) // dwell % job.ranks
    job.phases["forward"][ranks, np.arange(job.steps)] += job.step_s * job.random.uniform(0.2, 1)
    return Truth("rotating")


def uneven_batches(job):
    sizes = job.random.lognormal(0, 0.25, (job.ranks, job.steps))
    job.phases["forward"] *= sizes
    if job.style == "in backward":
        job.phases["forward"] *= sizes
    else:
        job.phases["backward"] *= sizes
    return Truth("rotating")


def network_slows(job):
    job.style = job.style if job.style in MARKED else "beside"
    job.transfer[job.random.integers(20, job.steps - 20) :] *= job.random.uniform(2, 6)
    return Truth("slow_network")


def everyone_slows(job):
    onset, factor = job.random.integers(20, job.steps - 20), job.random.uniform(1.2, 2)
    for times in job.phases.values():
        times[:, onset:] *= factor
    return Truth("global_slowdown")


def too_short(job):
    job.steps = int(job.random.integers(2, 13))
    return Truth("not_enough_data")


def nothing_wrong(_job):
    return Truth()


def first_rank_logs(job):
    job.add_phase("logging")[0] = job.noisy(job.random.uniform(0.01, 0.15))[0]
    return Truth()


def first_rank_checkpoints(job):
    every = job.random.integers(5, 30)
    saving = job.add_phase("checkpoint")
    saving[:, ::every] = job.random.choice([0, 1e-5])
    saving[0, ::every] = job.step_s * job.random.uniform(0.5, 10)
    return Truth()


def late_compilation(job):
    """One rank compiles again, some steps after the warm-up."""
    step = job.random.integers(5, 30)
    job.phases["forward"][some_rank(job), step : step + 3] *= 20
    return Truth()


def one_fast_rank(job):
    """Of two ranks, that would make the other slow."""
    if job.ranks > 2:
        job.phases["forward"][some_rank(job)] *= job.random.uniform(0.4, 0.8)
    return Truth()


def tiny_phase(job):
    times = job.add_phase("zero_grad")
    times[:] = job.noisy(0.001)
    times[some_rank(job)] *= 5
    return Truth()


def phase_missing_on_one_rank(job):
    job.phases["optimizer"][some_rank(job)] = 0
    return Truth()


def messages_grow(job):
    job.style = job.style if job.style in MARKED else "beside"
    job.bytes[job.steps // 2 :] *= 3
    job.transfer[job.steps // 2 :] *= 3
    return Truth()


CASES = [
    slow_throughout,
    slow_by_15_percent,
    slow_loader,
    slow_optimizer,
    slow_from_midway,
    episode_of_30_steps,
    slow_host,
    hung_rank,
    dead_rank,
    unequal_stages,
    unequal_stages_untagged,
    moving_straggler,
    uneven_batches,
    network_slows,
    everyone_slows,
    too_short,
    nothing_wrong,
    first_rank_logs,
    first_rank_checkpoints,
    late_compilation,
    one_fast_rank,
    tiny_phase,
    phase_missing_on_one_rank,
    messages_grow,
]

PIPELINE_CASES = [slow_throughout, episode_of_30_steps, nothing_wrong]


def mistakes(truth, found):
    """What `jobmeter stragglers` got wrong."""
    named = {culprit["rank"]: culprit for culprit in found["stragglers"]}
    wrong = {"innocent"} if named.keys() - set(truth.culprits) else set()
    if found["verdict"] != truth.verdict:
        wrong.add("verdict")
    for rank in truth.culprits:
        culprit = named.get(rank)
        if culprit is None:
            wrong.add("missed")
            continue
        if truth.phase and (culprit["phase"] or "").split("/")[-1] != truth.phase:
            wrong.add("phase")
        if truth.onset is not None and abs(culprit["first_step"] - truth.onset) > 3:
            wrong.add("onset")
    return wrong
