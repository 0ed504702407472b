"""Prints a cluster of clusters.py as IBM LSF 10 would, or as volclava with its `bjobs -UF`."""

import time
from collections import Counter

from support import clusters

FEATURES = clusters.FEATURES - {"multi-queue", "exiting", "suspended"}  # a suspended job keeps its slots
FIELDS = ("jobid jobindex stat queue user nreq_slot submit_time start_time run_time runtimelimit "
          "specified_start_time pend_reason exec_host combined_resreq")
ROWS = ["bjobs", "-u", "all", "-o", f"{FIELDS} delimiter='|'"]
GPUS = ["bhosts", "-X", "-o", "host_name ngpus ngpus_alloc"]
RECORDS = ["bjobs", "-u", "all", "-UF"]
HEADER = FIELDS.upper().replace(" ", "|") + "\n"
REQUIREMENT = "select[type == local] order[r15s:pg]"
SEPARATOR = "-" * 78 + "\n"
STATUS = {"Production": "Open:Active", "Queueing": "Open:Inact", "Draining": "Closed:Active",
          "Closed": "Closed:Inact"}
STATES = {"running": "RUN", "queued": "PEND", "deferred": "PEND", "held": "PSUSP"}
REASONS = {"queued": "Job slot limit reached: 1 host;", "deferred": "Job has a specified start time;",
           "held": "Job was suspended by the user while pending;"}


def stamp(epoch, layout="%b %e %H:%M"):
    return time.strftime(layout, time.gmtime(epoch))


def indices(job):
    return range(1, job.tasks + 1) if job.tasks > 1 else [0]


def job_rows(job, now):
    started, run_time = (stamp(job.start), now - job.start) if job.node else ("-", 0)
    rest = (
        f"{STATES[job.state]}|{job.queues[0]}|{job.user}|{job.cores}|{stamp(job.submit)}|{started}|"
        f"{run_time} second(s)|{job.walltime / 60:.1f}|"
        f"{stamp(job.start) if job.state == 'deferred' else '-'}|{REASONS.get(job.state, '-')}|"
        f"{f'{job.cores}*{job.node.name}' if job.node else '-'}|{REQUIREMENT}\n"
    )
    return "".join(f"{job.id}|{index}|{rest}" for index in indices(job))


def job_records(job):
    layout = "%a %b %e %H:%M:%S"
    later = f", Specified Start Time <{stamp(job.start, layout)}>" if job.state == "deferred" else ""
    tasks = f", {job.cores} Task(s)" if job.cores > 1 else ""
    if job.node:
        hosts = " ".join([f"<{job.node.name}>"] * job.cores)
        fate = (f"{stamp(job.start, layout)}: Started {job.cores} Task(s) on Host(s) {hosts}, "
                f"Allocated {job.cores} Slot(s) on Host(s) {hosts};\n")
    else:
        fate = f" PENDING REASONS:\n {REASONS[job.state]}\n"
    rest = (
        f"User <{job.user}>, Project <default>, Status <{STATES[job.state]}>, Queue <{job.queues[0]}>, "
        f"Command <pilot>\n"
        f"{stamp(job.submit, layout)}: Submitted from host <ce>{later}, CWD <$HOME>{tasks};\n"
        f"{fate}\n RUNLIMIT\n {job.walltime / 60:.1f} min\n\n SCHEDULING PARAMETERS:\n"
        "           r15s   r1m\n loadSched   -     -\n loadStop    -     -\n"
        f"\n RESOURCE REQUIREMENT DETAILS:\n Combined: {REQUIREMENT}\n"
    )
    return [f"\nJob <{job.id}{f'[{index}]' if index else ''}>, {rest}" for index in indices(job)]


def queue_table(cluster):
    slots = Counter()
    for job in cluster.jobs:
        slots[job.queues[0], job.state == "running"] += job.tasks * job.cores
    yield "QUEUE_NAME      PRIO STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN  SUSP\n"
    for queue in cluster.queues:
        pending, running = slots[queue.name, False], slots[queue.name, True]
        yield (f"{queue.name:15}  30  {STATUS[queue.status]:14}    -    -    -    - "
               f"{pending + running:5} {pending:5} {running:5}     0\n")


def queue_record(queue):
    limit = f" RUNLIMIT\n {queue.max_walltime / 60:.1f} min\n\n" if queue.max_walltime else ""
    return (f"\nQUEUE: {queue.name}\n  -- No description provided.\n\n{limit}"
            f"USERS: all\nHOSTS:  {queue.name}_hosts/\n\n")


def host_table(cluster):
    yield "HOST_NAME          STATUS          JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV\n"
    for node in cluster.nodes:
        up = "ok" if node.used < node.cpus else "closed_Full"
        status = {"up": up, "draining": "closed_Adm", "down": "unavail"}[node.state]
        yield (f"{node.name:18} {status:15}    - {node.cpus:6} {node.used:6} {node.used:6}"
               "      0      0      0\n")


def host_record(node):
    load = (" CURRENT LOAD USED FOR SCHEDULING:\n             r1m    ut   mem\n"
            f" Total       0.5   20%  {2 * node.cpus - node.used}G\n Reserved    0.0    0%    0M\n\n")
    return f"HOST  {node.name}\n\n{'' if node.state == 'down' else load}"


def policy(cluster, lava):
    """Of a site that has none."""
    sizes = "".join(f"{node.name} X86_64 Xeon 60.0 {node.cpus} {2 * node.cpus}G - Yes ()\n"
                    for node in cluster.nodes)
    gpus = "HOST_NAME NGPUS NGPUS_ALLOC\n" + "".join(f"{node.name} 0 0\n" for node in cluster.nodes)
    return [
        (["busers", "all"], "USER/GROUP JL/P MAX NJOBS PEND RUN SSUSP USUSP RSV\ndefault - - - - - - - -\n"),
        (["bugroup", "-w", "-r"], (255, "", "user group: No user group defined in the system\n")),
        (["bhosts", "-l"], "".join(map(host_record, cluster.nodes))),
        (["bhosts", "-s"], (255, "", "lsb_sharedresourceinfo: No resource defined\n")),
        (["lshosts", "-w"], f"HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES\n{sizes}"),
        *([] if lava else [(GPUS, gpus)]),
    ]


def answers(cluster, lava=False):
    if not cluster.jobs:
        jobs = (254 if lava else 0, "", "No unfinished job found\n")
    elif lava:
        jobs = SEPARATOR.join(record for job in cluster.jobs for record in job_records(job))
    else:
        jobs = HEADER + "".join(job_rows(job, cluster.now) for job in cluster.jobs)
    groups = [f"{queue.name}_hosts {' '.join(node.name for node in queue.nodes)}\n"
              for queue in cluster.queues]
    name = "volclava project 2.2" if lava else "IBM Spectrum LSF Standard 10.1.0.12"
    return [
        (["lsid"], f"{name}, Jun 10 2021\n\nMy cluster name is grid\nMy master name is ce\n"),
        (RECORDS if lava else ROWS, jobs),
        (["bqueues", "-w"], "".join(queue_table(cluster))),
        (["bqueues", "-l"], SEPARATOR.join(map(queue_record, cluster.queues))),
        (["bhosts", "-w"] if lava else ["bhosts", "-w", "-X"], "".join(host_table(cluster))),
        (["bmgroup", "-w", "-r"], "GROUP_NAME    HOSTS\n" + "".join(groups)),
        *policy(cluster, lava),
    ]
