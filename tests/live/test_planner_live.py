"""The plan against Slurm's own backfill, and priorities against its accounting."""

import json
import random
import time

import pytest

from support import recordings
from support.labs import lab
from support.program import output, write

RESOLUTION_S = 60
NODE_CPUS = 2
USERS = ["atlas001", "cms001", "alice001", "ops001"]


@pytest.fixture(scope="module", name="slurm")
def slurm_lab():
    with lab("slurm") as made:
        yield made


def load(slurm, lines):
    slurm.control("load", write(slurm.directory / "scenario", "\n".join(lines) + "\n"))


def text_of(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(slurm, *command):
    return [line.split("|") for line in text_of(slurm.run(*command)).splitlines()]


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def ask(slurm, *args):
    done = slurm.glueq("--backend=slurm", *args, "--json")
    assert done.stderr == ""
    return json.loads(text_of(done))


def whole_node_workload(seed, node_count=12, job_count=40):
    """Wide and narrow jobs of any length, whose priorities have nothing to do with either."""
    rng = random.Random(seed)
    names = [f"wn{number:03}" for number in range(node_count)]
    # Without bf_window_linear, Slurm groups the ends of running jobs in windows that double.
    lines = [f"backfill=bf_window=20160,bf_resolution={RESOLUTION_S},bf_window_linear=1"]
    lines += [f"node {name} {NODE_CPUS}" for name in names]
    lines += [f'queue batch - "{" ".join(names)}" Default=YES', "boot"]
    while names:
        width = rng.randint(1, 3)
        taken, names = " ".join(names[:width]), names[width:]
        lines.append(f'running atlas001 batch "{taken}" {NODE_CPUS} -t {rng.randint(20, 300)}')
    for _ in range(job_count):
        width = rng.choice([1, 1, 1, 2, 2, 3, 4, 6, 8, node_count])
        options = f"-N {width} --exclusive -t {rng.randint(10, 360)} --nice={rng.randint(0, 50)}"
        lines.append(f"waiting queued {rng.choice(USERS)} batch 1 {width * NODE_CPUS} {options}")
    return [*lines, "settle"]


def slurms_plan(slurm):
    command = ["env", "SLURM_TIME_FORMAT=%s", "squeue", "--start", "-h", "-o", "%i|%S"]
    starts = dict(rows(slurm, *command))
    return all(start.isdigit() for start in starts.values()) and starts


def blind_recording(slurm, target):
    """A recording of the cluster without the starts that Slurm has planned."""
    text_of(slurm.glueq("--backend=slurm", "record", "--details", target, user=None))
    squeue = next(row for row in recordings.rows(target) if "--sort=i" in row["argv"])
    start = squeue["argv"][-1].split(",").index("StartTime:|")
    jobs = [line.split("|") for line in (target / squeue["stdout"]).read_text().splitlines()]
    for job in jobs:
        job[start] = "N/A" if "PENDING" in job else job[start]
    write(target / squeue["stdout"], "".join("|".join(job) + "\n" for job in jobs))
    return target


def test_the_plan_agrees_with_slurms_backfill(slurm, tmp_path):
    agreeing, backfilled, total = 0, 0, 0
    for seed in range(1, 7):
        load(slurm, whole_node_workload(seed))
        starts = until(lambda: slurms_plan(slurm))
        recording = blind_recording(slurm, tmp_path / f"seed-{seed}")
        jobs = json.loads(output("--replay", recording, "pending", "--json"))["jobs"]
        assert {job["id"] for job in jobs} == set(starts)
        assert all(job["scheduler_start"] is None for job in jobs)
        errors = [job["planned_start"] - int(starts[job["id"]]) for job in jobs]
        print(f"seed {seed}: seconds later than Slurm: {errors}")
        agreeing += sum(abs(error) <= RESOLUTION_S for error in errors)
        backfilled += sum(job["backfill"] for job in jobs)
        total += len(jobs)
    print(f"{agreeing} of {total} jobs agree; {backfilled} backfill")
    assert backfilled > total / 10
    assert agreeing >= 0.9 * total


MAX_AGE_S = 60  # the least that Slurm takes
WEIGHT = 10000
ACCOUNTED = [
    "node wn001 8", "node wn002 8", "node wn003 8",
    'queue batch 86400 "wn001 wn002 wn003" Default=YES',
    f'accounting "atlas=3 cms=1" PriorityWeightAge={WEIGHT} PriorityWeightFairshare={WEIGHT}'
    f" PriorityMaxAge={MAX_AGE_S // 60} PriorityFlags=NO_FAIR_TREE",
    "boot",
    "running atlas001 batch wn001 4 -t 60",
    "running cms001 batch wn001 4 -t 60",
    "running cms001 batch wn002 8 -t 60",
    "waiting queued atlas001 batch 1 24 -t 30",
    "waiting queued cms001 batch 10 8 -N 1 -t 120 -a 1-10",
    'scontrol hold "${id}_4"',
    "settle",
]
MODEL = f"""
[priority]
always_model = yes
weight_age = {WEIGHT}
weight_fairshare = {WEIGHT}
max_age = {MAX_AGE_S}s
[vo root]
[vo atlas]
share = 3
[vo cms]
"""


def recalculate(slurm):
    """Slurm works out priorities every few minutes, and when it starts."""
    restart = 'pid=$(cat /run/slurmctld.pid); kill $pid; while [ -e /proc/$pid ]; do sleep 0.1; done'
    text_of(slurm.run("sh", "-c", f"{restart}; /usr/sbin/slurmctld"))
    until(lambda: slurm.run("sinfo").returncode == 0)
    time.sleep(1)


def sprio(slurm):
    return {job: [int(part) for part in parts] for job, *parts in rows(slurm, "sprio", "-ho", "%i|%Y|%A|%F")}


@pytest.fixture(scope="module", name="ageing", autouse=True)
def ageing_lab():
    """Starts first, so that its jobs age while other tests run."""
    with lab("slurm") as slurm:
        load(slurm, ACCOUNTED)
        slurm.loaded = time.time()
        yield slurm


@pytest.fixture(scope="module", name="accounted")
def accounted_lab(ageing):
    """Job 1004 and the array 1005 have waited beyond the cap on age, and one more job has not."""
    time.sleep(max(0, ageing.loaded + MAX_AGE_S - 12 - time.time()))
    text_of(ageing.run("sbatch", "-o/dev/null", "-n24", "-t30", "/etc/slurm/job", user="cms001"))
    submitted = time.time()
    recalculate(ageing)
    time.sleep(max(0, submitted + 12 - time.time()))
    ageing.calculated = time.time()
    recalculate(ageing)
    ageing.modelled = ask(ageing, "--config", write(ageing.directory / "model.conf", MODEL), "pending")
    return ageing


def by_job_number(document):
    return {job["id"].split("_")[0]: job for job in document["jobs"] if job["state"] == "queued"}


def test_priorities_and_shares_are_those_of_sprio_and_sshare(accounted):
    document = ask(accounted, "pending")
    shown = {number: [job["priority"], job["age"], job["fairshare"]]
             for number, job in by_job_number(document).items()}
    assert document["priorities"] == "scheduler"
    assert len(shown) == 3 and shown == sprio(accounted)
    assert all(part > 0 for parts in shown.values() for part in parts)

    table = rows(accounted, "sshare", "-aPn", "-o", "User,NormShares,EffectvUsage,FairShare")
    shares = {user: [float(cell) for cell in cells] for user, *cells in table if user.endswith("001")}
    listed = {row["user"]: [row["share"], row["use"], row["factor"]] for row in document["fair_shares"]}
    assert len(shares) == 2 and listed == shares


def test_the_model_gives_what_sprio_does_with_the_same_weights(accounted):
    real, modelled = sprio(accounted), by_job_number(accounted.modelled)
    print({number: (parts[1:], modelled[number]["age"], modelled[number]["fairshare"])
           for number, parts in real.items()})
    assert accounted.modelled["priorities"] == "modelled"
    lag_s = accounted.modelled["time"] - int(accounted.calculated) + 1
    assert len({age for _, age, _ in real.values()}) == 2
    for number, (_, age, fairshare) in real.items():
        assert age - 1 <= modelled[number]["age"] <= min(WEIGHT, age + WEIGHT * lag_s / MAX_AGE_S)
        assert modelled[number]["fairshare"] == pytest.approx(fairshare, abs=0.01 * WEIGHT)


def test_array_tasks_go_by_the_names_that_squeue_shows(accounted):
    names = text_of(accounted.run("squeue", "-hr", "-j", "1005", "-o", "%i")).split()
    states = {name: ask(accounted, "estimate", "--job", name)["job"]["state"] for name in names}
    assert states == {f"1005_{task}": "held" if task == 4 else "queued" for task in range(1, 11)}


def test_the_hinted_walltime_starts_a_job_at_once(accounted):
    until(lambda: rows(accounted, "sinfo", "-hn", "wn003", "-o", "%T") in ([["idle"]], [["planned"]]))
    advice = ask(accounted, "estimate", "--cores", "8", "--walltime", "3h")
    minutes = advice["queues"][0]["walltime_to_start_now"] // 60
    # The idle node is free until the last running job ends; Slurm's steps are of five minutes.
    ends = rows(accounted, "env", "SLURM_TIME_FORMAT=%s", "squeue", "-ht", "R", "-o", "%e")
    assert 0 < (max(int(end) for end, in ends) - advice["time"]) / 60 - minutes <= 5 + 1.1

    def submit(limit):
        command = ["sbatch", "--parsable", "-o/dev/null", "-N1", "-n8", f"-t{limit}", "/etc/slurm/job"]
        return text_of(accounted.run(*command, user="cms001")).strip()

    # Less, for the time that passes until Slurm looks at the job.
    too_long, fitting = submit(minutes + 10), submit(minutes - 2)
    until(lambda: rows(accounted, "squeue", "-ho", "%t", "-j", fitting) == [["R"]])
    assert rows(accounted, "squeue", "-ho", "%t", "-j", too_long) == [["PD"]]
