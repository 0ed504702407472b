"""Prints a cluster of clusters.py as Son of Grid Engine 8.1.9 would."""

import time
from collections import defaultdict
from xml.sax.saxutils import escape

from support import clusters

# A queue that has hosts always accepts jobs, one that starts none has no CPUs, a suspended job
# keeps its slots, and on a draining host each queue counts only the CPUs of its own jobs.
# A waiting job counts only where it could run.
FEATURES = clusters.FEATURES - {"Queueing", "Draining", "Closed", "suspended", "draining", "misfits"}
LISTING = ["qstat", "-xml", "-F", "slots,num_proc,h_rt,s_rt,h_cpu,s_cpu", "-r", "-u", "*", "-s", "a"]
WITH_START_TIME = ["qstat", "-xml", "-u", "*", "-s", "ha"]
QUEUE_NAMES = ["qconf", "-sql"]
EVENT_CLIENTS = ["qconf", "-secl"]
RESERVATIONS = ["qrstat", "-xml", "-u", "*"]
COMPLEXES = "slots s INT <= YES YES 1 1000\nh_rt h_rt TIME <= YES NO 0:0:0 0\n"
ID_LIST_LIMIT = 100000
JOB_LETTERS = {"running": "r", "exiting": "dr", "queued": "qw", "held": "hqw", "deferred": "qw"}
INSTANCE_LETTERS = {"up": None, "down": "au"}


def fields(**values):
    """An element for each value but None, and for each item of a list."""
    return "".join(
        f"      <{name}>{escape(str(item))}</{name}>\n"
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    )


def document(instances, waiting):
    return (
        f"<?xml version='1.0'?>\n<job_info>\n  <queue_info>\n{''.join(instances)}  </queue_info>\n"
        f"  <job_info>\n{''.join(waiting)}  </job_info>\n</job_info>\n"
    )


def details(start_times):
    """qstat -j for pairs of a job's number and start time."""
    jobs = "".join(
        f"    <element>\n{fields(JB_job_number=number, JB_execution_time=start)}    </element>\n"
        for number, start in start_times
    )
    return f"<detailed_job_info>\n  <djob_info>\n{jobs}  </djob_info>\n</detailed_job_info>\n"


def resource(name, kind, value):
    return f'      <resource name="{name}" type="{kind}">{value}</resource>\n'


def date(epoch):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch))


def limit(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:00" if seconds else "infinity"


def job_element(job):
    times = {"JAT_start_time": date(job.start)} if job.node else {"JB_submission_time": date(job.submit)}
    text = fields(
        JB_job_number=job.id, JAT_prio="0.50000", JB_name="job.sh", JB_owner=job.user,
        state=JOB_LETTERS[job.state], **times, slots=job.cores,
        tasks=f"1-{job.tasks}:1" if job.tasks > 1 else None, full_job_name="job.sh")
    if job.cores > 1:
        text += f'      <requested_pe name="smp">{job.cores}</requested_pe>\n'
    if job.walltime:
        text += (f'      <hard_request name="h_rt" resource_contribution="0.000000">{job.walltime}'
                 "</hard_request>\n")
    text += fields(hard_req_queue=job.queues, binding="NONE")
    return f'    <job_list state="{"running" if job.node else "pending"}">\n{text}    </job_list>\n'


def instance_element(queue, node, jobs):
    return "".join([
        "    <Queue-List>\n",
        fields(name=f"{queue.name}@{node.name}", qtype="BIP", slots_used=sum(job.cores for job in jobs),
               slots_resv=0, slots_total=node.cpus, arch="lx-amd64", state=INSTANCE_LETTERS[node.state]),
        resource("num_proc", "hl", node.cpus),
        resource("slots", "hc", node.cpus - node.used),
        resource("h_rt", "qf", limit(queue.max_walltime)),
        *(resource(name, "qf", "infinity") for name in ("s_rt", "s_cpu", "h_cpu")),
        *map(job_element, jobs),
        "    </Queue-List>\n",
    ])


def detail_answers(deferred):
    batch, length = [], -1
    for job in deferred:
        batch.append((job.id, job.start))
        length += 1 + len(str(job.id))
        if length > ID_LIST_LIMIT or job is deferred[-1]:
            yield ["qstat", "-xml", "-j", ",".join(str(number) for number, _ in batch)], details(batch)
            batch, length = [], -1


def objects(*each):
    return "".join(f"{key:21} {value}\n" for one in each for key, value in one.items())


def repeated(option, names):
    return ["qconf", *(word for name in names for word in (option, name))]


def queue_definition(name, **more):
    limits = dict.fromkeys(("s_rt", "h_rt", "s_cpu", "h_cpu", "h_vmem"), "INFINITY")
    return {"qname": name, "hostlist": "NONE", "pe_list": "smp", **limits, **more}


def policy(queues, hosts):
    """The answers of a cell that has no rules beyond these definitions."""
    return [
        (["qconf", "-sc"], COMPLEXES),
        (["qconf", "-sconf"], objects({"max_u_jobs": 0, "max_jobs": 0})),
        (["qconf", "-ssconf"],
         objects({"maxujobs": 0, "max_reservation": 0, "default_duration": "INFINITY"})),
        (["qconf", "-sprjl"], (1, "", "no project list defined\n")),
        (["qconf", "-srqs"], (1, "", "No resource quota set found\n")),
        (["qconf", "-sq", "*"], objects(*queues)),
        (repeated("-se", ["global", *hosts]), objects(*(
            {"hostname": name, "complex_values": values, "xprojects": "NONE"}
            for name, values in {"global": "NONE", **hosts}.items()))),
        (["qconf", "-sp", "smp"],
         objects({"pe_name": "smp", "slots": 9999999, "allocation_rule": "$pe_slots"})),
        (EVENT_CLIENTS, "      ID NAME            HOST\n-----\n       1 scheduler       master\n"),
        (RESERVATIONS, "<?xml version='1.0'?>\n<qrstat>\n</qrstat>\n"),
    ]


def answers(cluster):
    placed = defaultdict(list)
    for job in cluster.jobs:
        if job.node:
            placed[job.queues[0], job.node.name].append(job)
    instances = (
        instance_element(queue, node, placed[queue.name, node.name])
        for queue in cluster.queues for node in queue.nodes
    )
    deferred = [job for job in cluster.jobs if job.state == "deferred"]
    listed = sorted((node for queue in cluster.queues for node in queue.nodes),
                    key=lambda node: node.state != "up")
    return [
        *policy((queue_definition(queue.name, h_rt=limit(queue.max_walltime)) for queue in cluster.queues),
                {node.name: f"slots={node.cpus}" for node in listed}),
        (LISTING, document(instances, (job_element(job) for job in cluster.jobs if not job.node))),
        (QUEUE_NAMES, "".join(f"{queue.name}\n" for queue in cluster.queues)),
        (WITH_START_TIME, document([], map(job_element, deferred))),
        (["qstat", "-help"], "SGE 8.1.9\nusage: qstat [options]\n"),
        *detail_answers(deferred),
    ]
