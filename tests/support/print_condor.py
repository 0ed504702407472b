"""Prints a cluster of clusters.py as HTCondor 25 would, with a partitionable slot on each node.

Each table gives a command's columns: a name for tests, the expression, and its usual value.
"""

from collections import Counter

# A suspended job keeps its slot, and a node that is down is not listed.
FEATURES = frozenset({"arrays", "Queueing", "Draining", "Closed", "exiting", "deferred", "draining"})
STATUS = {"queued": 1, "deferred": 1, "running": 2, "held": 5, "exiting": 6}


def text(value):
    return rf'regexps("^[ -~]{{1,250}}\z", {value}, "\0")'


# All of condor_q's, in their order. Those from "label" on are texts.
Q_COLUMNS = {
    "id": ("ClusterId", 1), "proc": ("ProcId", 0), "status": ("JobStatus", 1),
    "universe": ("JobUniverse", 5), "user": ("Owner", None), "submitted": ("QDate", None),
    "now": ("ServerTime", None), "started": ("JobCurrentStartDate", None),
    "provisioned": ("CpusProvisioned", None), "procs": ("TotalSubmitProcs", 1),
    "made": ("JobMaterializeNextProcId", 1), "cores": ("RequestCpus", 1), "hosts": ("MaxHosts", 1),
    "deferral": ("DeferralTime", None), "memory": ("RequestMemory", 128), "disk": ("RequestDisk", 1024),
    "gpus": ("RequestGpus", None), "whole_node": ("WantWholeNode", None),
    "paused": ("JobFactoryPaused =?= 0 ? (JobFactorySubmitOnHoldCode ?: 0) > 0 : JobFactoryPaused", 0),
    "priority": ("JobPrio", 0), "hold_code": ("HoldReasonCode", None),
    "label": ("x509UserProxyFirstFQAN ?: x509UserProxyVOName ?: AuthTokenIssuer", None),
    "group": ("AccountingGroup", None), "limits": ("ConcurrencyLimits", None),
    "routed_to": ("RoutedToJobId", None), "routed_from": ("RoutedFromJobId", None),
    "forwarded": ("JobUniverse =?= 9 ? GlobalJobId : SubmitterGlobalJobId", None),
}
TEXTS = list(Q_COLUMNS)[list(Q_COLUMNS).index("label"):]
EXTRAS = ("priority", "hold_code", "label")
NOT_OF_JOBS = ("procs", "made", "paused")
NOT_OF_FACTORIES = ("proc", "status", "universe", "now", "started", "provisioned", "hosts", "deferral",
                    "routed_to", "routed_from", "forwarded")


def q_columns_without(*names):
    return {name: column for name, column in Q_COLUMNS.items() if name not in names}


JOB_COLUMNS = q_columns_without(*NOT_OF_JOBS, *EXTRAS)
FACTORY_COLUMNS = q_columns_without(*NOT_OF_FACTORIES, *EXTRAS)
SLOT_COLUMNS = {
    "machine": ("Machine", None), "type": ("SlotType", "Partitionable"), "state": ("State", "Unclaimed"),
    "activity": ("Activity", "Idle"), "cpus": ("Cpus", 1), "memory": ("Memory", 2048),
    "closed": ('substr(unparse(Requirements), 0, 5) == "false" || isString(Requirements)', "false"),
    "name": ("Name", None), "disk": ("Disk", 10**8), "gpus": ("GPUs", None),
    "gpu_type": (text("GPUs_DeviceName ?: CUDADeviceName"), None), "arch": ("Arch", "X86_64"),
    "system": ("OpSys", "LINUX"), "weight": ("real(SlotWeight)", None), "heard": ("LastHeardFrom", None),
    "changed": ("NumDynamicSlotsTime ?: EnteredCurrentState", None), "offline": ("Offline", None),
    "absent": ("Absent", None), "backfill": ("BackfillSlot", None), "reason": (text("DrainReason"), None),
    "limits": (text("ConcurrencyLimits"), None),
    "start": ('DynamicSlot =?= true || unparse(Start) == "true" ? true : '
              r'regexps("^[ -~]{1,65000}\z", string(MY), "\0")', "true"),
}
RECORD_COLUMNS = {
    "name": (text("Name"), None), "is_group": ("IsAccountingGroup", None), "priority": ("Priority", None),
    "ceiling": ("Ceiling", None), "used": ("WeightedResourcesUsed", None), "quota": ("SubtreeQuota", None),
    "surplus": ("SurplusPolicy", None), "sort_key": ("GroupSortKey", None),
}
DAEMON_COLUMNS = {
    **RECORD_COLUMNS, "type": ("MyType", None), "heard": ("LastHeardFrom", None),
    "period": ("LastNegotiationCyclePeriod0", None), "schedd": ("ScheddName", None),
    "running": ("RunningJobs", None), "running_weight": ("WeightedRunningJobs", None),
    "idle": ("IdleJobs", None), "idle_weight": ("WeightedIdleJobs", None),
}


def listing(columns, *words):
    return [*words, "-af:t", *(expression for expression, _ in columns.values())]


def q_listing(columns, *options):
    def form(name):
        conversion = ".250V" if name in TEXTS else "s" if name == "user" else "d"
        return "%270d" if name == "id" else rf"\t{name}=%{conversion}"

    formats = [(form(name), expression) for name, (expression, _) in columns.items()]
    formats.append((r"\tend\n", "ClusterId"))
    return ["condor_q", *options, *(word for pair in formats for word in ("-format", *pair))]


JOBS = q_listing(JOB_COLUMNS, "-allusers")
FACTORIES = q_listing(FACTORY_COLUMNS, "-allusers", "-factory")
SLOTS = listing(SLOT_COLUMNS, "condor_status", "-constraint", "Absent =?= true || true")
RECORDS = listing(RECORD_COLUMNS, "condor_userprio", "-negotiator", "-allusers")
DAEMONS = listing(DAEMON_COLUMNS, "condor_status", "-any", "-constraint",
                  'stringListMember(MyType, "Negotiator,Accounting,Submitter,Scheduler")')
SCHEDDS = ["condor_status", "-schedd", "-af:t", "Name", "MaxJobsRunning", "JobsUnmaterialized",
           "TotalRunningJobs", "TotalIdleJobs", "TotalHeldJobs"]
MAX_SUBMITTED = ["condor_config_val", "-schedd", "MAX_JOBS_SUBMITTED"]
KNOBS = ["condor_config_val", "-schedd", "-dump", "-expand",
         "(^|^SCHEDD[.])(ARCH|OPSYS|MAX_JOBS_PER_OWNER|JOB_DEFAULT_REQUEST(MEMORY|DISK)|"
         "(UPDATE|NEGOTIATOR)_INTERVAL|SUBMIT_ATTRS|SYSTEM_PERIODIC_(HOLD|REMOVE)|"
         "(JOB_TRANSFORM|SUBMIT_REQUIREMENT)_.*)$"]
USUAL_KNOBS = {"ARCH": "X86_64", "OPSYS": "LINUX", "UPDATE_INTERVAL": 300, "NEGOTIATOR_INTERVAL": 60}
ROOT_GROUP = {"name": "<none>", "is_group": "true", "surplus": "byquota"}


def row(*values):
    return "\t".join("undefined" if value is None else str(value) for value in values) + "\n"


def ad(columns, **values):
    assert values.keys() <= columns.keys()
    return row(*(values.get(name, usual) for name, (_, usual) in columns.items()))


def q_ad(columns, **values):
    def field(name, value):
        if name in TEXTS:
            quoted = '"' + value.replace('"', r'\"') + '"' if isinstance(value, str) else value
            return f"\t{name}={'undefined' if value is None else quoted!s:.250}"
        return f"{value:>270}" if name == "id" else "" if value is None else f"\t{name}={value}"

    assert values.keys() <= columns.keys()
    return "".join(field(name, values.get(name, usual)) for name, (_, usual) in columns.items()) + "\tend\n"


def dump(knobs):
    def line(name, value):
        if "\n" not in str(value):
            return f"{name} = {value}\n"
        return f"{name} @=end\n" + "".join(f"   {part}\n" for part in value.splitlines()) + "@end\n"

    return "# Configuration from schedd\n\n" + "".join(line(*knob) for knob in knobs.items())


def is_factory(job):
    """Every other queued array has only its first job materialized."""
    return job.state == "queued" and job.tasks > 1 and job.id % 2 == 0


def job_rows(job, now):
    started, provisioned = (job.start, job.cores) if job.node else (None, None)
    first = q_ad(JOB_COLUMNS, id=job.id, status=STATUS[job.state], user=job.user, submitted=job.submit,
                 now=now, started=started, provisioned=provisioned, cores=job.cores,
                 deferral=job.start if job.state == "deferred" else None)
    procs = range(1 if is_factory(job) else job.tasks)
    return "".join(first.replace("proc=0", f"proc={proc}", 1) for proc in procs)


def slot_rows(cluster):
    def slot(node, number, cpus, **values):
        return ad(SLOT_COLUMNS, machine=node.name, name=f"slot1{number}@{node.name}", cpus=cpus,
                  memory=cpus * 2000, heard=cluster.now, **values)

    for node in cluster.nodes:
        drained = {} if node.state == "up" else {"state": "Drained", "activity": "Retiring", "closed": "true"}
        yield slot(node, "", node.cpus - node.used, **drained)
    for job in cluster.jobs:
        if job.node:
            yield slot(job.node, f"_{job.id}", job.cores, type="Dynamic", state="Claimed", activity="Busy")


def answers(cluster):
    status = cluster.queues[0].status
    factories = list(filter(is_factory, cluster.jobs))
    listed = Counter()
    for job in cluster.jobs:
        listed[STATUS[job.state]] += 1 if is_factory(job) else job.tasks
    max_running = 1000000 if status in ("Production", "Draining") else 0
    return [
        (JOBS, "".join(job_rows(job, cluster.now) for job in cluster.jobs)),
        (FACTORIES, "".join(q_ad(FACTORY_COLUMNS, id=job.id, user=job.user, submitted=job.submit,
                                 procs=job.tasks, cores=job.cores) for job in factories)),
        (SLOTS, "".join(slot_rows(cluster))),
        (SCHEDDS, row("ce.example.org", max_running, sum(job.tasks - 1 for job in factories),
                      listed[2] + listed[6], listed[1], listed[5])),
        (MAX_SUBMITTED, row(2147483647 if status in ("Production", "Queueing") else 0)),
        (KNOBS, dump(USUAL_KNOBS)),
        (RECORDS, ad(RECORD_COLUMNS, **ROOT_GROUP)),
        (DAEMONS, "".join(ad(DAEMON_COLUMNS, name="ce.example.org", type=kind, heard=cluster.now)
                          for kind in ("Scheduler", "Negotiator"))),
        (["condor_version"], "$CondorVersion: 25.7.2 2026-03-16 $\n"),
    ]
