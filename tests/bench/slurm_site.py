"""A made-up Slurm with slurmdbd, whose jobs, nodes, users and limits can each be made many."""

import random
from dataclasses import dataclass
from pathlib import Path

from support import clusters, print_slurm, recordings

JOBS = [word.replace("tres-alloc", "Account:|,tres-alloc") for word in print_slurm.JOBS]
SETTINGS: dict[str, object] = {
    **print_slurm.SETTINGS, "AccountingStorageEnforce": "associations,limits",
    "AccountingStorageType": "accounting_storage/slurmdbd", "ClusterName": "example"}
FIRST_UID = 100_000


@dataclass(frozen=True)
class Sizes:
    jobs: int = 50_000
    nodes: int = 2000  # each with its own size of memory
    queues: int = 50
    vos: int = 10  # each is a Unix group and an account
    users: int = 500
    limits: int = 250  # so many of the users have one of their own


def association(number: int, account: str, parent: str = "", user: str = "", limit: str = "") -> str:
    return (f"ClusterName=example Account={account} UserName={user} Partition= Priority=0 ID={number} "
            f"ParentAccount={parent} DefAssoc=Yes GrpJobs=N(0) GrpSubmitJobs=N(0) GrpWall=N(0.00) "
            f"GrpTRES=cpu=N(0),mem=N(0) GrpTRESMins=cpu=N(0) GrpTRESRunMins=cpu=N(0) MaxJobs={limit} "
            "MaxSubmitJobs= MaxWallPJ= MaxTRESPJ= MaxTRESPN= MaxTRESMinsPJ=\n")


def record(sizes: Sizes, target: Path) -> Path:
    cluster = clusters.random_cluster(1, print_slurm.FEATURES - {"arrays"}, jobs=sizes.jobs,
                                      queues=sizes.queues, nodes=sizes.nodes, groups=sizes.vos)
    choose, running, rows = random.Random(1).randrange, [0] * sizes.users, []
    for job in cluster.jobs:
        user = choose(job.group, sizes.users, sizes.vos)
        running[user] += job.state == "running"
        rows.append(print_slurm.whole_job_row(job).replace(job.user, f"u{user}")
                    .replace("|cpu=", f"|vo{job.group}|cpu="))
    users = [(f"u{n}", f"u{n}({FIRST_UID + n})", f"vo{n % sizes.vos}") for n in range(sizes.users)]
    manager = [
        "Current Association Manager state\nUser Records\n",
        *(f"UserName={shown} DefAccount={vo} DefWckey= AdminLevel=None\n" for _, shown, vo in users),
        "Association Records\n", association(1, "root"),
        *(association(2 + n, f"vo{n}", parent="root(1)") for n in range(sizes.vos)),
        *(association(2 + sizes.vos + n, vo, user=shown,
                      limit=f"{running[n] + n % 7}({running[n]})" if n < sizes.limits else "")
          for n, (_, shown, vo) in enumerate(users)),
        "QOS Records\nQOS=normal(1) GrpJobs=N(0) PreemptMode=OFF Priority=0\n",
    ]
    recordings.make(target, [
        (print_slurm.CONFIG, "".join(f"{key:23} = {value}\n" for key, value in SETTINGS.items())),
        (JOBS, "".join(rows)),
        (print_slurm.PARTITIONS, "".join(map(print_slurm.partition_line, cluster.queues))),
        (print_slurm.NODES, "".join(
            print_slurm.node_line(node).replace(f"={node.cpus * 2000} ", f"={node.cpus * 2000 + n} ")
            for n, node in enumerate(cluster.nodes))),
        (print_slurm.RESERVATIONS, "No reservations in the system\n"),
        ("scontrol --oneliner show assoc_mgr".split(), "".join(manager)),
        ("sacctmgr --noheader --parsable2 show assoc cluster=example "
         "format=Account,User,Partition,QOS,DefaultQOS".split(),
         "root|||normal|\n" + "".join(f"{vo}|{name}||normal|\n" for name, _, vo in users)),
        ("sacctmgr --parsable2 show qos".split(), "Name|Priority|Flags|UsageFactor\nnormal|0||1.000000\n"),
    ], now=cluster.now)
    (target / "accounts.tsv").write_text(
        clusters.accounts(cluster) + "".join(f"user\t{name}\t{vo}\n" for name, _, vo in users))
    (target / "glueq.conf").write_text(
        "[scheduler]\nbackend = slurm\n" + "".join(f"[vo vo{n}]\n" for n in range(sizes.vos)))
    return target
