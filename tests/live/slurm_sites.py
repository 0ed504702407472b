#!/usr/bin/env python3
"""Lets a real Slurm judge FreeJobSlots on the sites of tests/data/slurm-policy. Needs root.

For each row of a site's probes.tsv it submits jobs until one waits, and prints the row if glueq,
asked before by an account without rights, gave another number. Exits 1 then.
"""

import argparse
import gzip
import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import labs, recordings, truth  # noqa: E402
from support.program import DATA  # noqa: E402

SITES = DATA / "slurm-policy"
SUITES = {"22.05": None, "24.11": "trixie", "26.05": "sid"}
OWN_FILES = ("scenario", "glueq.conf", "probes.tsv")
PACK_ABOVE = 4000  # bytes


def load(lab: labs.Lab, scenario: Path | str, release: str) -> None:
    suite = SUITES[release]
    lab.control("load", scenario, env={"SLURM_PREFIX": labs.unpacked("slurm", suite)} if suite else {})


def probe(lab: labs.Lab, user: str, queue: str, *options: str) -> tuple[int, str]:
    """How many jobs start, and what stops the next."""
    started, reason = lab.control("probe", user, queue, *options).strip().split("\t")
    return int(started), reason


def record(lab: labs.Lab, site: Path) -> None:
    """Puts a new recording in place of the site's."""
    assert lab.run("install", "-d", "-o", "edguser", lab.directory / "own").returncode == 0
    made = lab.directory / "own/recording"
    details = ["--details"] if site.name == "priorities" else []
    done = lab.glueq("--backend", "slurm", "-c", lab.directory / "glueq.conf", "record", *details, made)
    assert done.returncode == 0, done.stderr
    for old in site.iterdir():
        if old.name not in OWN_FILES:
            old.unlink()
    shutil.copyfile(made / "commands.tsv", site / "commands.tsv")
    for file in made.iterdir():
        content = re.sub(rb"OS=Linux .*?  ", b"OS=Linux  ", file.read_bytes())
        if len(content) > PACK_ABOVE and file.name != "commands.tsv":
            (site / f"{file.name}.gz").write_bytes(gzip.compress(content, mtime=0))
            recordings.edit(site / "commands.tsv", f"\t{file.name}\t", f"\t{file.name}.gz\t")
        elif file.name != "commands.tsv":
            (site / file.name).write_bytes(content)


def judge(site: Path, release: str, records: bool = False) -> list[dict[str, Any]]:
    """The rows of probes.tsv, with what has just `started`, and glueq's figures as `published`."""
    rows: list[dict[str, Any]] = truth.read_table(site / "probes.tsv")
    with labs.lab("slurm") as lab:
        load(lab, site / "scenario", release)
        config = shutil.copyfile(site / "glueq.conf", lab.directory / "glueq.conf")
        done = lab.glueq("--backend", "slurm", "-c", config, "json")
        assert done.returncode == 0, done.stderr
        if records:
            record(lab, site)
        for row in rows:
            options = [] if row["options"] == "-" else row["options"].split()
            row["started"], row["next"] = probe(lab, row["user"], row["queue"], *options)
    if records:
        lines = [rows[0].keys(), *(row.values() for row in rows)]
        (site / "probes.tsv").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    views = {(queue["name"], vo["name"]): vo for queue in json.loads(done.stdout)["queues"]
             for vo in queue["vos"]}
    return [{**row, "published": views[row["queue"], row["vo"]]} for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sites", nargs="*", metavar="SITE", help="default: all")
    parser.add_argument("--release", choices=SUITES, default="22.05")
    parser.add_argument("--record", action="store_true", help="also renew the recordings and probes.tsv")
    args = parser.parse_args()
    sites = [SITES / name for name in args.sites] or sorted(SITES.iterdir())
    misses = 0
    with ThreadPoolExecutor(2) as pool:
        for site, rows in zip(sites, pool.map(lambda site: judge(site, args.release, args.record), sites)):
            for row in rows:
                if row["published"]["FreeJobSlots"] != row["started"]:
                    misses += 1
                    print(f"{site.name}: {row['vo']} in {row['queue']}: {row['published']['FreeJobSlots']}"
                          f" slots, but {row['started']} started; then {row['next']}", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
