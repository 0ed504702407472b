"""Prints a cluster of clusters.py as Slurm 22.05 would."""

from collections import defaultdict

from support import clusters

FEATURES = clusters.FEATURES - {"exiting"}  # a completing job blocks its whole node
SQUEUE = [
    "squeue", "--all", "--local", "--noheader", "--sort=i", "-O",
    "JobID:|,ArrayTaskID:|,Partition:|,State:|,NumCPUs:|,NumNodes:|,TimeLimit:|,SubmitTime:|,"
    "EligibleTime:|,StartTime:|,PriorityLong:|,GroupID:|,Reason:",
]
SINFO = [
    "sinfo", "--all", "--local", "--exact", "--noheader", "-O",
    "PartitionName:|,Available:|,Time:|,DefaultTime:|,CPUsState:|,Memory:|,AllocMem:|,"
    "StateComplete:|,NodeList:",
]
SCONTROL_NODES = ["scontrol", "--all", "--oneliner", "show", "node"]
AVAILABLE = {"Production": "up", "Queueing": "down", "Draining": "drain", "Closed": "inactive"}
REASONS = {"queued": "Priority", "held": "JobHeldUser", "deferred": "BeginTime"}


def limit(seconds, unlimited):
    if seconds is None:
        return unlimited
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    if days:
        return f"{days}-{hours:02}:{minutes:02}:00"
    return f"{hours}:{minutes:02}:00" if hours else f"{minutes}:00"


def job_row(job):
    eligible = {"held": "N/A", "deferred": job.start}.get(job.state, job.submit)
    return (
        f"{job.id}|{f'1-{job.tasks}' if job.tasks > 1 else 'N/A'}|{','.join(job.queues)}|"
        f"{job.state.upper() if job.node else 'PENDING'}|{job.cores}|1|{limit(job.walltime, 'UNLIMITED')}|"
        f"{job.submit}|{eligible}|{job.start or 'N/A'}|"
        f"{0 if job.state in ('held', 'suspended') else 1000 + job.cores}|{61000 + job.group}|"
        f"{REASONS.get(job.state, 'None')}\n"
    )


def node_state(node):
    use = "idle" if node.used == 0 else "mixed" if node.used < node.cpus else "allocated"
    return {"up": use, "draining": use + "+drain", "down": "down+not_responding"}[node.state]


def partition_rows(queue):
    alike = defaultdict(list)
    for node in queue.nodes:
        alike[node.cpus, node_state(node)].append(node)
    for (cpus, state), nodes in alike.items():
        total, used = cpus * len(nodes), sum(node.used for node in nodes)
        idle = total - used if nodes[0].state == "up" else 0
        names = ",".join(node.name.removeprefix("wn") for node in nodes)
        yield (
            f"{queue.name}|{AVAILABLE[queue.status]}|{limit(queue.max_walltime, 'infinite')}|n/a|"
            f"{used}/{idle}/{total - used - idle}/{total}|{cpus * 2000}|0|{state}|"
            f"{f'wn[{names}]' if len(nodes) > 1 else nodes[0].name}\n"
        )


def answers(cluster):
    return [
        (SQUEUE, "".join(map(job_row, cluster.jobs))),
        (SINFO, "".join(row for queue in cluster.queues for row in partition_rows(queue))),
        (["squeue", "--version"], "slurm 22.05.8\n"),
        (SCONTROL_NODES, "".join(
            f"NodeName={node.name} Arch=x86_64 CoresPerSocket=1  CPUAlloc={node.used} CPUTot={node.cpus}\n"
            for node in cluster.nodes)),
    ]
