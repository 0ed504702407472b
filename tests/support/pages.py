"""The pages of `glueq report`: inputs for them, and a strict reader."""

import json
import math
import random
import xml.etree.ElementTree as ElementTree

from support import clusters, history, print_slurm, recordings, schedulers
from support.history import DAY, NEW_YEAR
from support.program import DATA, write

JOB_LOG = DATA / "meter/job.ndjson"
HOSTILE_NAMES = [
    "<script>document.title='hacked'</script>", "\"><img/src=x/onerror=alert(1)>", "&amp;</table><!--",
    "W" * 300, "größe",
]
LARGE_CLUSTER = 1, print_slurm.FEATURES, 4000, 50, 5000, 20  # for random_cluster()
ODD_GPU = 'x"<b>&\\y'
ODD_REASON = "</td><img src=x onerror=alert(1)> & ]]> disk"


def parse(html):
    """Fails on any tag that is left open, and on any bare < or &."""
    return ElementTree.fromstring(html)


def text(element):
    return " ".join("".join(element.itertext()).split())


def by_id(page, name):
    return page.find(f".//*[@id='{name}']")


def rows(element):
    """The labels and values of the lists in it."""
    return {text(row[0]): text(row[1]) for row in element.iterfind(".//dl/div")}


def charts(element):
    return {text(figure[0][0]): figure for figure in element.iter("figure")}


def outlines(figure):
    """{label: [run, ...]}; a run is (share of the width, value) points, read against the axis."""
    top = text(figure.find(".//g[@text-anchor='end']")[-1])
    top = float(top.removesuffix("k")) * (1000 if top.endswith("k") else 1)
    width, height = map(float, figure.find(".//svg[@viewBox]").get("viewBox").split()[2:])

    def point(pair):
        x, y = map(float, pair.split(","))
        return x / width, top * (1 - y / height)

    return {text(path): [[point(pair) for pair in run.rstrip("Z").split()]
                         for run in path.get("d").split("M")[1:]]
            for path in figure.iterfind(".//path[title]")}


def highest(figure):
    """The top of each line, and of each area as it is stacked."""
    return {label: max(y for run in runs for _, y in run) for label, runs in outlines(figure).items() if runs}


def write_history(state, samples):
    """Stores (time, the cluster's figures) pairs as `snapshot` would. None is a failed query.
    Among the figures, "queues" may be {name: figures}."""
    logs, checkpoints, table = {}, {}, {}
    for time, figures in samples:
        day, before, table = (time - NEW_YEAR) // DAY, table, {}
        if day not in checkpoints:
            checkpoints[day] = json.dumps(before)
        if figures:
            table["cluster"] = {"type": "cluster", **figures}
            for name, own in table["cluster"].pop("queues", {}).items():
                table[f"queue:{name}"] = {"type": "queue", **own}
        lines = [f"D {key}\n" for key in before if key not in table]
        lines += [f"C {key} {json.dumps(fields)}\n" for key, fields in table.items()]
        logs.setdefault(day, []).append(f"T {time}\n{''.join(lines)}t 0\n")
    for day, entries in logs.items():
        history.write_day(state / "history", day, "".join(entries), checkpoints[day])


def large_site(path):
    """A cluster of 50 queues, 20 VOs and 5,000 nodes, and its arguments. Every figure has kept changing
    for a month. The page shows no more, however long the history is."""
    cluster = clusters.random_cluster(*LARGE_CLUSTER)
    rng = random.Random(1)

    def sample():
        def figures(names, most):
            return {name: rng.randrange(most) for name in names.split()}

        return {**figures("RunningJobs QueuedJobs RunningCores QueuedCores BusyNodes DownNodes", 99999),
                "gap": DAY, "queues": {queue.name: {
                    **figures("RunningCores TotalCPUs RunningJobs WaitingJobs RunningGPUs", 99999),
                    **figures("EstimatedResponseTime RecentWait", 9 * DAY)} for queue in cluster.queues}}

    ages = sorted({*range(0, DAY, 600), *range(0, 7 * DAY, 3600), *range(0, 32 * DAY, 6 * 3600)})
    write_history(path / "large-state", [(cluster.now - age, sample()) for age in ages[::-1]])
    return cluster, ("--config", write(path / "large.conf", schedulers.vo_sections(cluster)),
                     "--state-dir", path / "large-state",
                     "--replay", schedulers.record("slurm", cluster, path / "large"))


def made_up_month(figures, now, step=300):
    """Samples that wander about a cluster's figures and end on them, with one outage."""
    rng = random.Random(5)
    known = {name: value for name, value in figures.items() if isinstance(value, int)}
    nodes = sum(known[f"{state}Nodes"] for state in ("Busy", "Free", "Idle"))
    drift = dict.fromkeys(["load", "Queued", "Held", "Deferred", "Suspended"], 0.0)
    samples = []
    for age in range(0, 31 * DAY, step):
        drift = {name: 0.985 * level + rng.gauss(0, 0.035) * (age > 0) for name, level in drift.items()}
        cycle = 0.3 * math.sin(2 * math.pi * age / DAY) - 0.3 * math.sin(math.pi * age / DAY / 7) ** 2
        load = min(max(1 + cycle + drift["load"], 0.1), known["TotalCPUs"] / known["RunningCores"])
        sample = dict(known)
        for state in "Running", "Queued", "Held", "Deferred", "Suspended":
            factor = load if state == "Running" else max(1 + 1.5 * cycle + drift[state], 0)
            for name in f"{state}Jobs", f"{state}Cores":
                sample[name] = round(known[name] * factor)
        if age > 0:
            used = nodes * sample["RunningCores"] / known["TotalCPUs"]
            busy, idle = int(used ** 2 / nodes), int((nodes - used) ** 2 / nodes + 0.5)
            sample.update(BusyNodes=busy, IdleNodes=idle, FreeNodes=nodes - busy - idle)
        samples.append((now - age, None if 3.2 * DAY < age < 3.45 * DAY else sample))
    return samples[::-1]


def hostile_site(path):
    """Arguments for a cluster whose site, queues and VO are named to break the page."""
    cluster = clusters.random_cluster(1, frozenset({"queues", "walltime"}), 40, len(HOSTILE_NAMES), 10)
    names = {queue.name: name for queue, name in zip(cluster.queues, HOSTILE_NAMES)}
    for queue in cluster.queues:
        queue.name = names[queue.name]
    for item in cluster.nodes + cluster.jobs:
        item.queues = [names[name] for name in item.queues]
    config = write(path / "hostile.conf", "[ce]\nsite = </title><b>&site\n[vo vo0]\n")
    return "--config", config, "--replay", schedulers.record("slurm", cluster, path / "hostile")


def gpu_site(path, now=clusters.NOW):
    """Arguments for a Slurm cluster with GPUs, nodes out of service, and jobs that wait for many reasons."""
    def node(name, state, queue="gpu", used=0, gres="Gres=(null)", reason=""):
        return (f"NodeName={name} Arch=x86_64 CPUAlloc={used} CPUEfctv=16 CPUTot=16 {gres} RealMemory=65536 "
                f"AllocMem={used * 1024} State={state} ThreadsPerCore=1 Partitions={queue} "
                f"{reason and f'Reason={reason} [root@{now}]'}\n")

    def job(number, reason, queue="gpu", cores=1, gpus=0):
        runs = reason == "None"
        eligible = {"JobHeldUser": "N/A", "BeginTime": now + 3600}.get(reason, now - 1200)
        return (f"{number}|N/A|{queue}|{'RUNNING' if runs else 'PENDING'}|{cores}|1|1:00:00|{now - 1200}|"
                f"{eligible}|{now - 600 if runs else 'N/A'}|{int(reason != 'JobHeldUser')}|61000|"
                f"alice|{number}|{'gpu1' * runs}|(null)|cpu={cores},mem={cores}G,node=1|1|{cores}|1|"
                f"{'N/A':48}|{f'gres:gpu:a100:{gpus}' if gpus else 'N/A':48}|{'N/A':48}| | | | |{reason}\n")

    jobs = [("None", "gpu", 4, 1), *[("Resources", "gpu", 1, 4)] * 3, *[("QOSMaxJobsPerUserLimit",)] * 2,
            ("alice wrote this", "gpu", 64), *[("JobHeldUser",)] * 3, ("BeginTime",),
            *[("PartitionDown", "paused")] * 4]
    nodes = [node("gpu1", "MIXED", used=4, gres=f"Gres=gpu:a100:4,gpu:{ODD_GPU}:2 "
                                                f"GresUsed=gpu:a100:1(IDX:0),gpu:{ODD_GPU}:0(IDX:N/A)"),
             *(node(f"wn00{number}", "DOWN", reason=ODD_REASON) for number in (1, 2, 3)),
             node("wn<i>4", "IDLE+DRAIN", reason="fan"), node("wn005", "IDLE", "paused")]
    queues = [clusters.Queue("gpu", "Production", DAY), clusters.Queue("paused", "Queueing", DAY)]
    squeue = [*print_slurm.JOBS[:-1], print_slurm.JOBS[-1].replace(
        "Licenses:", "NumTasks:|,tres-per-job:48|,tres-per-node:48|,tres-per-task:48|,Licenses:")]
    settings = {**print_slurm.SETTINGS, "GresTypes": "gpu"}
    return "--replay", recordings.make(path / "gpus", [
        (print_slurm.CONFIG, "".join(f"{key:23} = {value}\n" for key, value in settings.items())),
        (squeue, "".join(job(number, *traits) for number, traits in enumerate(jobs, 770001))),
        (print_slurm.PARTITIONS, "".join(map(print_slurm.partition_line, queues))),
        (print_slurm.NODES, "".join(nodes)),
        (print_slurm.RESERVATIONS, "No reservations in the system\n"),
        (print_slurm.SINFO, "")], now=now)


def job_lines(elapsed_times, change=lambda elapsed: {}):
    """Samples like the first of the recorded log."""
    first = json.loads(JOB_LOG.read_text().split("\n")[0])
    for elapsed in elapsed_times:
        yield json.dumps({**first, "elapsed_seconds": elapsed, **change(elapsed)}) + "\n"


def task_logs(path):
    """One file with the recorded log as that of each of 20 tasks, on nodes with long names."""
    records = [json.loads(line) for line in JOB_LOG.read_text().splitlines()]
    return write(path / "tasks.ndjson", "".join(
        json.dumps({**record, "step": "0", "task": rank, "tasks": 20,
                    "host": f"worker-{rank // 4:04}.cluster.physics.example.org"}) + "\n"
        for rank in range(20) for record in records))
