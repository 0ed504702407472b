"""Prints a cluster of clusters.py as HTCondor 25 would, with a partitionable slot on each node."""

from collections import Counter

# A suspended job keeps its slot, and a node that is down is not listed.
FEATURES = frozenset({"arrays", "Queueing", "Draining", "Closed", "exiting", "deferred", "draining"})
GROUP = r'ifThenElse(regexp("^[-.0-9A-Z_a-z]+\z", AcctGroup) =?= true, toLower(AcctGroup), "-")'
JOBS = [
    "condor_q", "-allusers", "-af:t", "ClusterId", "ProcId", "JobStatus", "JobUniverse", "Owner", "QDate",
    "ServerTime", "int(JobCurrentStartDate)", "int(CpusProvisioned)", "int(RequestCpus)", "int(MaxHosts)",
    "int(DeferralTime)", GROUP,
]
FACTORIES = [
    "condor_q", "-allusers", "-factory", "-af:t", "ClusterId", "Owner", "QDate", "int(TotalSubmitProcs)",
    "int(JobMaterializeNextProcId)", "int(RequestCpus)", GROUP,
]
SLOTS = ["condor_status", "-af:t", "Machine", "SlotType", "State", "Activity", "Cpus", "Memory",
         "Start =?= false"]
SCHEDDS = ["condor_status", "-schedd", "-af:t", "Name", "MaxJobsRunning", "JobsUnmaterialized",
           "TotalRunningJobs", "TotalIdleJobs", "TotalHeldJobs"]
MAX_SUBMITTED = ["condor_config_val", "-schedd", "MAX_JOBS_SUBMITTED"]
STATUS = {"queued": 1, "deferred": 1, "running": 2, "held": 5, "exiting": 6}


def row(*values):
    return "\t".join("undefined" if value is None else str(value) for value in values) + "\n"


def is_factory(job):
    """Every other queued array has only its first job materialized."""
    return job.state == "queued" and job.tasks > 1 and job.id % 2 == 0


def job_rows(job, now):
    started, provisioned = (job.start, job.cores) if job.node else (None, None)
    deferral = job.start if job.state == "deferred" else None
    rest = row(STATUS[job.state], 5, job.user, job.submit, now, started, provisioned, job.cores, 1,
               deferral, "-")
    return "".join(f"{job.id}\t{proc}\t{rest}" for proc in range(1 if is_factory(job) else job.tasks))


def slot_rows(cluster):
    for node in cluster.nodes:
        state = ("Unclaimed", "Idle") if node.state == "up" else ("Drained", "Retiring")
        left = node.cpus - node.used
        yield row(node.name, "Partitionable", *state, left, left * 2000, "false")
    for job in cluster.jobs:
        if job.node:
            yield row(job.node.name, "Dynamic", "Claimed", "Busy", job.cores, job.cores * 2000, "false")


def answers(cluster):
    status = cluster.queues[0].status
    factories = list(filter(is_factory, cluster.jobs))
    listed = Counter()
    for job in cluster.jobs:
        listed[STATUS[job.state]] += 1 if is_factory(job) else job.tasks
    max_running = 1000000 if status in ("Production", "Draining") else 0
    return [
        (JOBS, "".join(job_rows(job, cluster.now) for job in cluster.jobs)),
        (FACTORIES, "".join(row(job.id, job.user, job.submit, job.tasks, 1, job.cores, "-")
                            for job in factories)),
        (SLOTS, "".join(slot_rows(cluster))),
        (SCHEDDS, row("ce.example.org", max_running, sum(job.tasks - 1 for job in factories),
                      listed[2] + listed[6], listed[1], listed[5])),
        (MAX_SUBMITTED, row(2147483647 if status in ("Production", "Queueing") else 0)),
        (["condor_version"], "$CondorVersion: 25.7.2 2026-03-16 $\n"),
    ]
