"""Every printer of made-up clusters, and recordings from them."""

import importlib
from pathlib import Path

from support import clusters, recordings

PRINTERS = {
    path.stem.removeprefix("print_"): importlib.import_module(f"support.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("print_*.py"))
}


def record(scheduler, cluster, target):
    recordings.make(target, PRINTERS[scheduler].answers(cluster), now=cluster.now)
    (target / "accounts.tsv").write_text(clusters.accounts(cluster))
    return target


def vo_sections(cluster):
    return "".join(f"[vo vo{number}]\n" for number in range(cluster.groups))
