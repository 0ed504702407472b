"""Prints a cluster of clusters.py as OpenPBS 23 would. print_torque.py shares the first part."""

import time
from collections import Counter, defaultdict

from support import clusters

FEATURES = clusters.FEATURES - {"multi-queue"}
VERSION = ["qstat", "--version"]
QUEUES = ["qstat", "-Qf", "-w"]
SERVER = ["qstat", "-Bf", "-w"]
JOBS = ["qstat", "-f", "-t", "-w"]
HISTORY = ["qstat", "-fx", "-t", "-w"]
NODES = ["pbsnodes", "-av"]
RESERVATIONS = ["pbs_rstat", "-f"]
SCHEDULERS = ["qmgr", "-c", "list sched"]

HOST = "ce.example.org"
SCHEDULER = {"sched_host": HOST, "scheduling": True, "state": "idle", "preempt_queue_prio": 150,
             "preempt_prio": "express_queue, normal_jobs", "preempt_order": "SCR"}
LETTERS = {"running": "R", "exiting": "E", "queued": "Q", "held": "H", "deferred": "W", "suspended": "S"}
COUNTERS = {"Transit": "T", "Queued": "Q", "Held": "H", "Waiting": "W", "Running": "RS", "Exiting": "E"}


def text(heading, records, indent=4):
    """Pairs of a name and its attributes. None is left out, and a list repeats its attribute."""
    def lines(attributes):
        for key, values in attributes.items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    yield f"{' ' * indent}{key} = {value}\n"
    return "".join(f"{heading}{name}\n{''.join(lines(attributes))}\n" for name, attributes in records)


def duration(seconds):
    return seconds and f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def queue_records(cluster, size_of, last_counter, selector):
    """`size_of(job)` is what a job adds to its queue's totals."""
    letters = defaultdict(Counter)
    for job in cluster.jobs:
        letters[job.queues[0]][LETTERS[job.state]] += size_of(job)
    for queue in cluster.queues:
        own = letters[queue.name]
        counts = [f"{label}:{sum(own[letter] for letter in kinds)} " for label, kinds in COUNTERS.items()]
        yield queue.name, {
            "queue_type": "Execution",
            "total_jobs": sum(own.values()),
            "state_count": f"{''.join(counts)}{last_counter}:0 ",
            "resources_max.walltime": duration(queue.max_walltime),
            selector: queue.name,
            "enabled": queue.status in ("Production", "Queueing"),
            "started": queue.status in ("Production", "Draining"),
        }


def server_text(version):
    return text("Server: ", [(HOST, {"server_state": "Active", "query_other_jobs": True,
                                     "pbs_version": version})])


def take_slots(cluster):
    """Gives the running jobs slots: {job id: first slot}, and {node name: [jobs]}."""
    first, on_node, taken = {}, defaultdict(list), Counter()
    for job in cluster.jobs:
        if job.state in ("running", "exiting"):
            first[job.id] = taken[job.node.name]
            taken[job.node.name] += job.cores
            on_node[job.node.name].append(job)
    return first, on_node


def node_state(node, full):
    states = {"up": [], "down": ["down"], "draining": ["offline"]}[node.state]
    return ",".join(states + [full] * (node.used == node.cpus)) or "free"


def job_attributes(job, stamp):
    """What both dialects print, in their order. `stamp` prints a time."""
    return {
        "Job_Name": "job.sh",
        "Job_Owner": f"{job.user}@{HOST}",
        "job_state": LETTERS[job.state],
        "queue": job.queues[0],
        "server": HOST,
        "Checkpoint": "u",
        "ctime": stamp(job.submit),
        "Error_Path": f"{HOST}:/home/{job.user}/job.sh.e{job.id}",
        "Execution_Time": stamp(job.start) if job.state == "deferred" else None,
        "Hold_Types": "u" if job.state == "held" else "n",
        "Priority": 0,
        "Resource_List.walltime": duration(job.walltime),
        "Resource_List.nodect": 1,
        "substate": 42 if job.node else 10,
        "Variable_List": f"PBS_O_HOME=/home/{job.user},PBS_O_LOGNAME={job.user},PBS_O_PATH=/usr/bin:/bin",
        "euser": job.user,
        "egroup": f"vo{job.group}",
        "etime": None if job.state in ("held", "deferred") else stamp(job.submit),
    }


def local_time(epoch):
    return time.asctime(time.gmtime(epoch))


def job_records(cluster):
    for job in cluster.jobs:
        attributes = {
            **job_attributes(job, local_time),
            "exec_host": job.node and f"{job.node.name}/0*{job.cores}",
            "exec_vnode": job.node and f"({job.node.name}:ncpus={job.cores})",
            "Resource_List.ncpus": job.cores,
            "Resource_List.select": f"1:ncpus={job.cores}",
            "stime": job.node and local_time(job.start),
        }
        if job.tasks == 1:
            yield f"{job.id}.{HOST}", attributes
            continue
        yield f"{job.id}[].{HOST}", {
            **attributes,
            "array": True,
            "array_state_count": f"Queued:{job.tasks} Running:0 Exiting:0 Expired:0",
            "array_indices_submitted": f"1-{job.tasks}",
            "array_indices_remaining": f"1-{job.tasks}",
        }
        for index in range(1, job.tasks + 1):
            yield f"{job.id}[{index}].{HOST}", {**attributes, "job_state": "Q"}


def node_records(cluster):
    first, on_node = take_slots(cluster)
    for node in cluster.nodes:
        slots = [f"{job.id}.{HOST}/{first[job.id] + core}"
                 for job in on_node[node.name] for core in range(job.cores)]
        yield node.name, {
            "Mom": f"{node.name}.example.org",
            "ntype": "PBS",
            "state": node_state(node, "job-busy"),
            "jobs": ", ".join(slots) or None,
            "resources_available.host": node.name,
            "resources_available.mem": f"{2 * node.cpus}gb",
            "resources_available.ncpus": node.cpus,
            "resources_available.Qlist": ",".join(node.queues),
            "resources_assigned.ncpus": node.used,
        }


def answers(cluster):
    return [
        (VERSION, "pbs_version = 23.06.06\n"),
        (QUEUES, text("Queue: ", queue_records(cluster, lambda job: 1, "Begun", "default_chunk.Qlist"))),
        (SERVER, server_text("23.06.06")),
        (SCHEDULERS, text("Sched ", [("default", SCHEDULER)])),
        (JOBS, text("Job Id: ", job_records(cluster))),
        (NODES, text("", node_records(cluster), indent=5)),
    ]
