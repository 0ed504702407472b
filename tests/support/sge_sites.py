"""The Grid Engine cells of tests/data/sge-policy.

Each folder has the `scenario` that tests/live/labs/sge loads, a recording of that cell, and in
expect.tsv what follows from the scenario: a place (QUEUE, QUEUE/VO, or - for the cluster), a figure,
its value, and maybe a reason.
"""

from support.program import DATA, by_name

SITES = sorted((DATA / "sge-policy").iterdir())


def expected(site):
    rows = (line.split("\t") for line in (site / "expect.tsv").read_text().splitlines())
    return {(place, figure): value for place, figure, value, *_ in rows}


def published(document, wanted):
    """The figures that `wanted` names, from glueq's JSON."""
    places = {"-": document["cluster"]}
    for name, queue in by_name(document["queues"]).items():
        places |= {name: queue} | {f"{name}/{vo['name']}": vo for vo in queue.get("vos", [])}
    return {(place, figure): str(places[place][figure]) for place, figure in wanted}
