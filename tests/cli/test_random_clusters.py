"""A random cluster, printed as each scheduler would, gives back its own figures."""

import pytest

from support import clusters, schedulers
from support.program import by_name, figures, write

SEEDS = range(25)


def assert_holds(published, true):
    shared = true.keys() & published.keys()
    assert {"RunningJobs", "WaitingJobs", "QueuedCores"} <= shared
    assert {name: published[name] for name in shared} == {name: true[name] for name in shared}
    assert published["TotalJobs"] == published["RunningJobs"] + published["WaitingJobs"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scheduler", schedulers.PRINTERS)
def test_figures_come_back(scheduler, seed, tmp_path):
    cluster = clusters.random_cluster(seed, schedulers.PRINTERS[scheduler].FEATURES)
    recording = schedulers.record(scheduler, cluster, tmp_path / "recording")
    config = write(tmp_path / "glueq.conf", schedulers.vo_sections(cluster))
    document = figures("--config", config, "--replay", recording)

    assert_holds(document["cluster"], clusters.true_figures(cluster.jobs, cluster.nodes))
    assert document["cluster"]["CapacityCPUs"] == sum(node.cpus for node in cluster.nodes)
    kinds = ("Busy", "Free", "Idle", "Down", "Offline", "Other")
    assert sum(document["cluster"][f"{kind}Nodes"] for kind in kinds) == len(cluster.nodes)

    published = by_name(document["queues"])
    assert published.keys() == {queue.name for queue in cluster.queues}
    for queue in cluster.queues:
        got = published[queue.name]
        jobs = [job for job in cluster.jobs if queue.name in job.queues]
        assert_holds(got, {**clusters.true_figures(jobs, queue.nodes), "Status": queue.status})
        assert got["MaxWallTime"] in ([queue.max_walltime] if queue.max_walltime else ["unlimited", None])
        assert 0 <= got["FreeJobSlots"] <= got["FreeCPUs"] <= got["TotalCPUs"]
        for group in range(cluster.groups):
            own = [job for job in jobs if job.group == group]
            assert_holds(by_name(got["vos"])[f"vo{group}"], clusters.true_figures(own, []))
