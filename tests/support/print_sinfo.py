"""Prints Slurm's answers to the commands of glueq's first release, which tell nothing of policy."""

from support.print_slurm import FEATURES, SINFO, SQUEUE, job_row, partition_rows  # noqa: F401

SCONTROL_NODES = ["scontrol", "--all", "--oneliner", "show", "node"]


def answers(cluster):
    return [
        (SQUEUE, "".join(map(job_row, cluster.jobs))),
        (SINFO, "".join(row for queue in cluster.queues for row in partition_rows(queue))),
        (["squeue", "--version"], "slurm 22.05.8\n"),
        (SCONTROL_NODES, "".join(
            f"NodeName={node.name} Arch=x86_64 CoresPerSocket=1  CPUAlloc={node.used} CPUTot={node.cpus}\n"
            for node in cluster.nodes)),
    ]
