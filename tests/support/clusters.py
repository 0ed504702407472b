"""Clusters made up from a seed, and their true figures.

Each print_SCHEDULER.py shows such a cluster as that scheduler's commands would, through

    def answers(cluster) -> [(argv, stdout or (status, stdout, stderr)), ...]

for recordings.make(). Its FEATURES is the set of optional traits that the scheduler can show;
random_cluster() uses only those. Times are printed in UTC.
"""

import random
from dataclasses import dataclass, field

from support.truth import STATES

NOW = 1800000000
FEATURES = frozenset({
    "queues",  # more than one queue; without it, one named `condor`, which has every node
    "overlap",  # queues with some nodes in common; without it, a node is in exactly one queue
    "multi-queue",  # a waiting job may run in several queues
    "misfits",  # and counts even in those whose limit on time it exceeds
    "arrays",  # a queued or held job may have several tasks
    "walltime",  # queues have limits and jobs have requests
    "Queueing", "Draining", "Closed",
    "exiting", "deferred", "suspended",  # a suspended job has a node, but uses none of its CPUs
    "down", "draining",  # nodes; a down one has no jobs
})


@dataclass(slots=True)
class Queue:
    name: str
    status: str
    max_walltime: int | None  # seconds, a multiple of 60
    nodes: list = field(default_factory=list)  # at least one


@dataclass(slots=True)
class Node:
    name: str
    cpus: int
    state: str  # up, down or draining
    used: int = 0  # by running and exiting jobs
    queues: list = field(default_factory=list)  # names


@dataclass(slots=True)
class Job:
    id: int
    state: str  # of truth.STATES, but never `other`
    queues: list  # names
    cores: int  # all on one node
    tasks: int  # above 1: an array of the indices 1 to tasks
    group: int  # the user is vo{group}usr, of the group vo{group} with the id 61000 + group
    submit: int
    start: int | None  # past, for a job that has a node; future, for a deferred one
    walltime: int | None
    node: Node | None

    @property
    def user(self):
        return f"vo{self.group}usr"


@dataclass
class Cluster:
    queues: list
    nodes: list
    jobs: list
    groups: int
    now: int = NOW


def _queues_and_nodes(rng, features, queue_count, node_count):
    statuses = ["Production"] * 5 + sorted(features & {"Queueing", "Draining", "Closed"})
    limits = [None, 3600, 86400, 5 * 86400] if "walltime" in features else [None]
    names = [f"q{number}" for number in range(queue_count)] if "queues" in features else ["condor"]
    queues = [Queue(name, rng.choice(statuses), rng.choice(limits)) for name in names]
    states = ["up"] * 8 + sorted(features & {"down", "draining"})
    nodes = []
    for number in range(max(node_count, len(queues))):
        # Each queue's first node is up.
        state = rng.choice(states) if number >= len(queues) else "up"
        node = Node(f"wn{number:05}", rng.choice([8, 16, 64]), state)
        homes = {number % len(queues)}
        if "overlap" in features and number % 3 == 0:
            homes.add((number + 1) % len(queues))
        for home in sorted(homes):
            queues[home].nodes.append(node)
            node.queues.append(queues[home].name)
        nodes.append(node)
    return queues, nodes


def _job(rng, features, states, cluster, number):
    state, queue, cores = rng.choice(states), rng.choice(cluster.queues), rng.choice([1, 1, 1, 2, 8])
    walltime = (queue.max_walltime or 86400) // rng.choice([1, 2, 4]) if "walltime" in features else None
    submit = cluster.now - rng.randrange(600, 50000)
    job = Job(1000 + number, state, [queue.name], cores, 1, rng.randrange(cluster.groups), submit, None,
              walltime, None)
    if state in ("running", "exiting", "suspended"):
        node = rng.choice(queue.nodes)
        if node.state != "down" and node.used + cores <= node.cpus:
            job.node, job.start = node, cluster.now - rng.randrange(1, 600)
            node.used += 0 if state == "suspended" else cores
            return job
        job.state = "queued"
    if job.state == "deferred":
        job.start = cluster.now + rng.randrange(3600, 86400)
    elif "arrays" in features and rng.random() < 0.1:
        job.tasks = rng.randrange(2, 20)
    if "multi-queue" in features and rng.random() < 0.1:
        other = rng.choice(cluster.queues)
        if "misfits" in features or not other.max_walltime or walltime <= other.max_walltime:
            job.queues = sorted({queue.name, other.name})
    return job


def random_cluster(seed, features, jobs=None, queues=None, nodes=None, groups=3):
    """Sizes that are not given are small and random. `jobs` counts records."""
    assert features <= FEATURES
    rng = random.Random(seed)
    queue_list, node_list = _queues_and_nodes(
        rng, features, queues or rng.randint(1, 5), nodes or rng.randint(1, 20))
    cluster = Cluster(queue_list, node_list, [], groups)
    states = ["running"] * 6 + ["queued"] * 6 + ["held"]
    states += sorted(features & {"exiting", "deferred", "suspended"})
    count = rng.choice([0, 3, 40, 150]) if jobs is None else jobs
    cluster.jobs = [_job(rng, features, states, cluster, number) for number in range(count)]
    return cluster


def true_figures(jobs, nodes):
    """By the definitions of the figures, for a queue's or the cluster's jobs and nodes."""
    count, cores = dict.fromkeys(STATES, 0), dict.fromkeys(STATES, 0)
    for job in jobs:
        count[job.state] += job.tasks
        cores[job.state] += job.tasks * job.cores
    running = count["running"] + count["exiting"]
    return {
        "RunningJobs": running,
        "WaitingJobs": sum(count.values()) - running,
        "TotalJobs": sum(count.values()),
        **{f"{state.title()}Jobs": count[state] for state in STATES[1:]},
        "RunningCores": cores["running"] + cores["exiting"],
        **{f"{state.title()}Cores": cores[state] for state in STATES[2:]},
        "TotalCPUs": sum({"up": node.cpus, "draining": node.used, "down": 0}[node.state] for node in nodes),
        "FreeCPUs": sum(node.cpus - node.used for node in nodes if node.state == "up"),
    }


def accounts(cluster):
    """The text of a recording's accounts.tsv."""
    return "".join(f"user\tvo{n}usr\tvo{n}\ngid\t{61000 + n}\tvo{n}\n" for n in range(cluster.groups))
