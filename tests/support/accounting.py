"""Made-up past jobs, and each scheduler's accounting of them: a command and its answer."""

import random
import time
from collections import namedtuple

from support import print_pbs, print_torque, recordings, schedulers
from support.clusters import NOW, Cluster, Node, Queue

DAY, CPUS = 86400, 16
SINCE = NOW - 28 * DAY
Past = namedtuple("Past", "id user cores walltime submit start end")


def past_jobs():
    """Over two days, in whole minutes as LSF tells them. One in ten is cancelled as it waits."""
    rng = random.Random(7)
    for number in range(1, 400):
        submit = NOW - 2 * DAY + 360 * number
        user, cores = rng.randrange(3), rng.choice([1, 2, 8])
        start = submit + 60 * rng.randrange(1 + 9 * cores * user)
        times = (None, start) if number % 10 == 0 else (start, start + 60 * rng.randint(1, 50))
        yield Past(number, f"user{user}", cores, rng.choice([3600, 7200]), submit, *times)


def date(form, moment):
    return time.strftime(form, time.gmtime(moment))


def clock(seconds):
    return date("%H:%M:%S", seconds)


def openpbs(jobs):
    def record(job):
        times = {"ctime": job.submit, "stime": job.start, "mtime": job.end}
        return f"{job.id}.ce", {
            "Job_Owner": f"{job.user}@ce", "job_state": "F", "queue": "grid",
            "Resource_List.ncpus": job.cores, "Resource_List.walltime": clock(job.walltime),
            **{name: date("%a %b %e %H:%M:%S %Y", moment) for name, moment in times.items() if moment}}
    return ["qstat", "-fx", "-t", "-w"], print_pbs.text("Job Id: ", map(record, jobs))


def torque(jobs):
    records = [(f"{job.id}.ce", {
        "Job_Owner": f"{job.user}@ce", "job_state": "C", "queue": "grid", "substate": 59, "ctime": job.submit,
        "start_time": job.start, "comp_time": job.end, "exec_host": f"wn00001/0-{job.cores - 1}",
        "Resource_List.walltime": clock(job.walltime)}) for job in jobs]
    return print_torque.JOBS, print_torque.jobs_xml(records)


def lsf(jobs):
    def row(job):
        times = [date("%b %e %H:%M", moment) if moment else "-" for moment in job[-3:]]
        return f"{job.id}|0|grid|{job.user}|{job.cores}|{'|'.join(times)} L|{job.walltime / 60}/host\n"
    fields = "jobid jobindex queue user nreq_slot submit_time start_time finish_time runtimelimit"
    return (["bjobs", "-u", "all", "-d", "-o", f"{fields} delimiter='|'"],
            fields.upper().replace(" ", "|") + "\n" + "".join(map(row, jobs)))


def condor(jobs):
    def text(name):
        return f'regexps("^[ -~]{{1,250}}\\z", {name}, "\\0")'
    argv = ["condor_history", "-since", f"EnteredCurrentStatus < {SINCE}", "-match", "5000000", "-constraint",
            "JobUniverse =!= 7 && JobUniverse =!= 9 && JobUniverse =!= 12", "-af:t", "ClusterId", "ProcId",
            text("Owner"), "int(QDate)", "int(DeferralTime)", "int(JobStartDate)",
            "int(EnteredCurrentStatus)", "int(CpusProvisioned ?: RequestCpus)", text("AccountingGroup"),
            text("x509UserProxyFirstFQAN ?: x509UserProxyVOName ?: AuthTokenIssuer"), "int(undefined)"]
    return argv, "".join(
        f"{job.id}\t0\t{job.user}\t{job.submit}\tundefined\t{job.start or 'undefined'}\t{job.end}\t"
        f"{job.cores}\tgroup_a.{job.user}\tundefined\tundefined\n" for job in reversed(jobs))


def slurm(jobs):
    """As Slurm 22.05 prints a job that was cancelled: with a start, but no nodes."""
    argv = ["sacct", "--allusers", "--allocations", "--local", "--noheader", "--parsable2", "--noconvert",
            date("--starttime=%Y-%m-%dT%H:%M:%S", SINCE), "--endtime=now", "--format=JobIDRaw,Partition,"
            "AllocCPUS,ReqCPUS,Timelimit,Submit,Eligible,Start,End,GID,User,Account,NodeList"]
    left_out = (f"900|gone|1|1|Partition_Limit|{NOW - 90}|{NOW - 90}|{NOW - 80}|{NOW - 70}|9|a|a|wn00001\n"
                f"901|grid|1|1|UNLIMITED|{NOW - 90}|Unknown|None|{NOW - 70}|9|a|a|None assigned\n"
                f"902|grid|1|1|UNLIMITED|{NOW - 90}|{NOW - 90}|{NOW - 80}|Unknown|9|a|a|wn00001\n")
    return argv, left_out + "".join(
        f"{job.id}|grid{'' if job.start else ',other'}|{job.cores if job.start else 0}|{job.cores}|"
        f"{clock(job.walltime)}|{job.submit - DAY * (job.id % 7 == 0)}|{job.submit}|{job.start or job.end}|"
        f"{job.end}|61000|{job.user}|lhc|{'wn00001' if job.start else 'None assigned'}\n" for job in jobs)


def sge(jobs):
    """In the dates of three dialects. Parallel jobs also have a record for a task."""
    def record(job, task):
        form = ["%a %b %e %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S.000", "%Y-%m-%d %H:%M:%S.000000"][job.id % 3]
        fields = {"qname": "grid", "group": "lhc", "owner": job.user, "project": "NONE", "jobnumber": job.id,
                  "taskid": "undefined", "qsub_time": date(form, 0 if task else job.submit),
                  "start_time": date(form, job.start), "end_time": date(form, job.end - task),
                  "slots": job.cores, "category": f"-U lhc -l h_vmem=1G,h_rt={job.walltime} -pe smp 2"}
        return "=" * 62 + "\n" + "".join(f"{name:13}{value:<20}\n" for name, value in fields.items())
    records = "".join(record(job, task) for job in jobs for task in range(1 + (job.cores > 1)))
    return ["qacct", "-j", "-b", date("%Y%m%d%H%M", SINCE - 7 * DAY)], records or "Total System Usage\n"


ACCOUNTING = {"pbs": openpbs, "lsf": lsf, "condor": condor, "slurm": slurm, "sge": sge}


def idle_site(target, scheduler, *more):
    """The recording of an idle cluster, with further answers."""
    node = Node("wn00001", CPUS, "up", queues=["grid"])
    cluster = Cluster([Queue("grid", "Production", None, [node])], [node], [], 2, NOW)
    return recordings.make(target, [*more, *schedulers.PRINTERS[scheduler].answers(cluster)], now=NOW)
