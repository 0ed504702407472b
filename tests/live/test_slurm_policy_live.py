"""A real Slurm judges FreeJobSlots. slurm_sites.py does the same for every kind of policy."""

from concurrent.futures import ThreadPoolExecutor

import slurm_sites


def test_as_many_jobs_start_as_were_promised_on_two_releases():
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(lambda release: slurm_sites.judge(slurm_sites.SITES / "short", release),
                                 ["22.05", "24.11"]))
    for rows in verdicts:
        # 21,000 MB hold five jobs of two threads; the guests have 4 of 6 CPUs left; alice is shut out.
        assert [row["started"] for row in rows] == [5, 2, 0]
        assert [row["published"]["FreeJobSlots"] for row in rows] == [5, 2, 0]
        waits = [row["published"]["EstimatedResponseTime"] for row in rows]
        assert waits[0] < 60 and waits[1] < 60 and waits[2] is None
