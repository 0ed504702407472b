"""Prints a cluster of clusters.py as Slurm 22.05 would.

SQUEUE and SINFO are the commands of glueq's first release, whose recordings must still replay.
"""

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
CONFIG = ["scontrol", "show", "config"]
PARTITIONS = ["scontrol", "--all", "--oneliner", "show", "partition"]
NODES = ["scontrol", "--all", "--oneliner", "--details", "show", "node"]
RESERVATIONS = ["scontrol", "--oneliner", "show", "reservation"]
# Where there are no accounts, GPUs or licences.
JOBS = [*SQUEUE[:4], "--states=all", *SQUEUE[4:-1], SQUEUE[-1].replace("Reason:", (
    "UserName:|,ArrayJobID:|,NodeList:|,SchedNodes:|,tres-alloc:|,MaxNodes:|,MinCpus:|,"
    "Licenses:1|,Feature:1|,Reservation:1|,ReqNodes:1|,Reason:"))]
SETTINGS = {
    "AccountingStorageEnforce": "none", "DefMemPerCPU": 1000, "GresTypes": "(null)", "PrivateData": "none",
    "SchedulerType": "sched/backfill", "SelectTypeParameters": "CR_CORE_MEMORY", "SLURM_VERSION": "22.05.8",
}
AVAILABLE = {"Production": "up", "Queueing": "down", "Draining": "drain", "Closed": "inactive"}
REASONS = {"queued": "Priority", "held": "JobHeldUser", "deferred": "BeginTime"}


def limit(seconds, unlimited):
    if seconds is None:
        return unlimited
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    if days:
        return f"{days}-{hours:02}:{minutes:02}:00"
    return f"{hours}:{minutes:02}:00" if hours else f"{minutes}:00"


def job_row(job, more=""):
    eligible = {"held": "N/A", "deferred": job.start}.get(job.state, job.submit)
    return (
        f"{job.id}|{f'1-{job.tasks}' if job.tasks > 1 else 'N/A'}|{','.join(job.queues)}|"
        f"{job.state.upper() if job.node else 'PENDING'}|{job.cores}|1|{limit(job.walltime, 'UNLIMITED')}|"
        f"{job.submit}|{eligible}|{job.start or 'N/A'}|"
        f"{0 if job.state in ('held', 'suspended') else 1000 + job.cores}|{61000 + job.group}|"
        f"{more}{REASONS.get(job.state, 'None')}\n"
    )


def whole_job_row(job):
    return job_row(job, (
        f"{job.user}|{job.id}|{job.node.name if job.node else ''}|(null)|"
        f"cpu={job.cores},mem={job.cores * 1000}M,node=1,billing={job.cores}|1|{job.cores}| | | | |"))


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


def partition_line(queue):
    return (
        f"PartitionName={queue.name} AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL QoS=N/A DefaultTime=NONE "
        f"MaxNodes=UNLIMITED MaxTime={limit(queue.max_walltime, 'UNLIMITED')} MinNodes=0 PriorityTier=1 "
        f"MaxCPUsPerNode=UNLIMITED OverSubscribe=NO PreemptMode=OFF State={AVAILABLE[queue.status].upper()} "
        "DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED\n"
    )


def node_line(node):
    return (
        f"NodeName={node.name} Arch=x86_64 CoresPerSocket={node.cpus}  CPUAlloc={node.used} "
        f"CPUEfctv={node.cpus} CPUTot={node.cpus} Gres=(null) OS=Linux 6.1.0 #1 SMP  "
        f"RealMemory={node.cpus * 2000} AllocMem={node.used * 1000} Sockets=1 "
        f"State={node_state(node).upper()} ThreadsPerCore=1 Owner=N/A Partitions={','.join(node.queues)} \n"
    )


def answers(cluster):
    return [
        (CONFIG, "".join(f"{key:23} = {value}\n" for key, value in SETTINGS.items())),
        (JOBS, "".join(map(whole_job_row, cluster.jobs))),
        (PARTITIONS, "".join(map(partition_line, cluster.queues))),
        (NODES, "".join(map(node_line, cluster.nodes))),
        (RESERVATIONS, "No reservations in the system\n"),
        (SINFO, "".join(row for queue in cluster.queues for row in partition_rows(queue))),
    ]
