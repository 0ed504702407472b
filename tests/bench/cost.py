#!/usr/bin/env python3
"""What a run of glueq costs, as ratios of measurements taken side by side. Exits 1 on a miss.

arc      ldif on the 51,280 jobs of a real Slurm recording, against NorduGrid ARC's collector
scale    every backend at 100,000 and at 1,000,000 generated jobs
growth   ten times the nodes and the users on every backend, and ten times the limits on Slurm
width    200 queues, 50 VOs and 10,000 nodes against 4 queues, with 100,000 jobs
largest  the memory for 500,000 jobs, 20,000 nodes, 500 queues, 100 VOs and 5,000 users
state    a run that learns from a full state, against one without state: 50,000 jobs of 5,000 users
live     real Slurm, Grid Engine and HTCondor with 20,000 waiting jobs, against their bare commands and ARC
site     real Slurm with 3,000 users and 5,000 nodes: glueq against its bare commands, and the controller

Needs GNU time; `arc` and `live` need nordugrid-arc-arex; `live` and `site` need root,
libslurm-perl and all that ./bootstrap check-live installs.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import slurm_site  # noqa: E402
from support import clusters, labs, recordings, schedulers, truth  # noqa: E402
from support.program import DATA, GLUEQ  # noqa: E402

ARC = Path(__file__).resolve().parent / "arc-collect"
MB = 1e6
OF_BARE_COMMANDS = 1.15
LIVE_ARC_TAKES = {"slurm": 20, "sge": 2, "condor": 1.5}  # times glueq's CPU, at least
TEN_VOS = "".join(f"[vo vo{digit}]\ngroups = vo*{digit}\n" for digit in range(10))
Command = Sequence[object]


@dataclass
class Cost:
    cpu_s: float  # its children's too
    wall_s: float


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run_once(command: Command) -> Cost:
    start = time.monotonic()
    with subprocess.Popen(words(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(words(command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start)


def side_by_side(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """The median cost of each command, over rounds in which they take turns."""
    runs = zip(*([run_once(command) for command in commands] for _ in range(rounds)))
    return [
        Cost(statistics.median(run.cpu_s for run in each), statistics.median(run.wall_s for run in each))
        for each in runs
    ]


def peak_bytes(command: Command) -> int:
    """Through GNU time: a child of Python would start with Python's own peak."""
    done = subprocess.run(["time", "-f", "%M", *words(command)], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, check=True)
    return 1024 * int(done.stderr.split()[-1])


def report(what: str, value: float, target: float, detail: str) -> bool:
    verdict = "ok" if value <= target else "MISS"
    print(f"{what:38} {value:9.4g} (target {target:g}) {verdict:4}  {detail}", flush=True)
    return value <= target


def glueq(scratch: Path, settings: str, *args: object) -> Command:
    """With a state directory of its own, so that the estimator reads, learns and writes."""
    home = Path(tempfile.mkdtemp(dir=scratch))
    (home / "conf").write_text(settings)
    return [GLUEQ, "-c", home / "conf", "--state-dir", home / "state", "--timeout", 600, *args]


def report_against_arc(what: str, ours_s: float, arc_s: float, times: float) -> bool:
    return report(f"{what}: CPU against ARC", ours_s / arc_s, round(1 / times, 5),
                  f"1/{arc_s / ours_s:.3g}: {ours_s * 1000:.0f} ms against {arc_s:.1f} s")


def against_arc(scratch: Path, _: str) -> bool:
    """Both recordings have the same jobs. `big` lacks the commands for policy, and has ARC's."""
    paths = {name: recordings.stand_ins(DATA / "slurm" / name, scratch / name)
             for name in ("big", "big-policy")}
    ours = [glueq(scratch, f"[scheduler]\nbackend = slurm\npath = {path}\n", "ldif")
            for path in paths.values()]
    peer = ["env", f"PATH={paths['big']}:/usr/bin:/bin", ARC, "slurm", f"slurm_bin_path={paths['big']}",
            *truth.read_truth(DATA / "slurm/big/truth.tsv")]
    *costs, arc = side_by_side(ours * 9 + [peer], 5)
    met = True
    for index, name in enumerate(paths):
        cpu_s = statistics.median(cost.cpu_s for cost in costs[index::len(paths)])
        met &= report_against_arc(f"slurm/{name}", cpu_s, arc.cpu_s, 600)
        met &= report(f"slurm/{name}: MB", peak_bytes(ours[index]) / MB, 20, "")
    return met


def generated(scratch: Path, scheduler: str, command: str, vos: str = "", **sizes: int) -> Command:
    """A run on a made-up cluster. A replay starts no command, so the cost is glueq's own."""
    # Without arrays, each job is one record on every scheduler.
    cluster = clusters.random_cluster(1, schedulers.PRINTERS[scheduler].FEATURES - {"arrays"}, **sizes)
    recording = schedulers.record(scheduler, cluster, Path(tempfile.mkdtemp(dir=scratch)) / "recording")
    return glueq(scratch, vos or schedulers.vo_sections(cluster), "--replay", recording, command)


def scale(scratch: Path, scheduler: str) -> bool:
    counts = (100_000, 1_000_000)
    commands = [generated(scratch, scheduler, "ldif", jobs=jobs, queues=4, nodes=1000) for jobs in counts]
    small, large = side_by_side(commands, 5)
    low, high = map(peak_bytes, commands)
    return report(f"{scheduler}: CPU for 10 times the jobs", large.cpu_s / small.cpu_s, 12,
                  f"{small.cpu_s:.2f} s, then {large.cpu_s:.2f} s") & \
        report(f"{scheduler}: bytes for each further job", (high - low) / (counts[1] - counts[0]), 128,
               f"{low / MB:.0f} MB, then {high / MB:.0f} MB")


def slurm_with_limits(scratch: Path, sizes: slurm_site.Sizes, settings: str = "") -> Command:
    recording = slurm_site.record(sizes, Path(tempfile.mkdtemp(dir=scratch)) / "recording")
    return glueq(scratch, (recording / "glueq.conf").read_text() + settings, "--replay", recording)


def growth(scratch: Path, scheduler: str) -> bool:
    """With few jobs, so that their cost does not hide the rest."""
    def command(nodes: int = 2000, users: int = 500, limits: int = 500) -> Command:
        if scheduler == "slurm":
            sizes = slurm_site.Sizes(jobs=10_000, nodes=nodes, users=users, limits=limits)
            return [*slurm_with_limits(scratch, sizes), "ldif"]
        return generated(scratch, scheduler, "ldif", TEN_VOS, jobs=10_000, queues=50, nodes=nodes,
                         groups=users)

    few, many_users = command(), command(users=5000)
    pairs = {"nodes": [few, command(nodes=20_000)], "users": [few, many_users]}
    if scheduler == "slurm":
        pairs["limits"] = [many_users, command(users=5000, limits=5000)]
    met = True
    for what, pair in pairs.items():
        small, large = side_by_side(pair, 5)
        met &= report(f"{scheduler}: CPU for 10 times the {what}", large.cpu_s / small.cpu_s, 12,
                      f"{small.cpu_s:.3f} s, then {large.cpu_s:.3f} s")
    return met


def largest(scratch: Path, _: str) -> bool:
    site = slurm_with_limits(scratch, slurm_site.Sizes(500_000, 20_000, 500, 100, 5000, 2500),
                             "[snapshot]\nmax_age = 1h\n")
    met = True
    targets = {"ldif": 150, "ldif, from stored figures": 150, "pending": 300, "pending --json": 300}
    for what, target in targets.items():
        peak = peak_bytes([*site, *what.partition(",")[0].split()])
        met &= report(f"MB for {what}", peak / MB, target, "")
    return met


def width(scratch: Path, scheduler: str) -> bool:
    # A stateless `snapshot` with no destination computes every figure, and writes nothing.
    narrow, wide = side_by_side([
        [*generated(scratch, scheduler, "snapshot", "", jobs=100_000, **sizes), "--no-state"]
        for sizes in ({"queues": 4, "nodes": 100}, {"queues": 200, "nodes": 10_000, "groups": 50})
    ], 7)
    return report(f"{scheduler}: CPU for 200 queues", wide.cpu_s / narrow.cpu_s, 3,
                  f"{narrow.cpu_s:.3f} s, then {wide.cpu_s:.3f} s")


def with_state(scratch: Path, scheduler: str) -> bool:
    cluster = clusters.random_cluster(1, schedulers.PRINTERS[scheduler].FEATURES - {"arrays"}, jobs=50_000,
                                      queues=8, nodes=1000, groups=5000)
    recording = schedulers.record(scheduler, cluster, scratch / "recording")
    learning = glueq(scratch, TEN_VOS, "--replay", recording, "ldif")
    costs = []
    # The clock passes the jobs' submissions, which fills the state, and then their starts.
    for ago_s in [*range(30_000, 600, -300), *range(600, 0, -20)]:
        recordings.set_time(recording, cluster.now - ago_s)
        costs.append((run_once(learning).cpu_s, run_once([*learning, "--no-state"]).cpu_s))
    learned_s, stateless_s = (statistics.median(each) for each in zip(*costs[-21:]))
    sizes = ", ".join(f"{path.name} {path.stat().st_size // 1000} kB" for path in scratch.glob("*/state/wa*"))
    return report(f"{scheduler}: CPU with state", learned_s / stateless_s, 1.25,
                  f"{learned_s * 1000:.0f} ms against {stateless_s * 1000:.0f} ms; {sizes}")


def inside_lab(scratch: Path, backend: str, queues: Sequence[str]) -> bool:
    run_once(glueq(scratch, "", "--backend", backend, "record", scratch / "recording"))
    bare = [
        ["env", "LC_ALL=C", "TZ=UTC0", *shlex.split(row["command"])]
        for row in recordings.rows(scratch / "recording") if row["exit"] == "0"
    ]
    ours, *others = side_by_side([glueq(scratch, "", "--backend", backend, "ldif"), *bare], 11)
    cpu_s, wall_s = sum(cost.cpu_s for cost in others), max(cost.wall_s for cost in others)
    program = next(recordings.rows(scratch / "recording"))["argv"][0]
    directory = Path(shutil.which(program) or program).parent
    options = [f"{backend}_bin_path={directory}", f"condor_config={os.environ.get('CONDOR_CONFIG')}"]
    arc, = side_by_side([[ARC, backend, *options, *queues]], 3)
    return report(f"live {backend}: CPU", ours.cpu_s / cpu_s, OF_BARE_COMMANDS,
                  f"{ours.cpu_s:.2f} s against {cpu_s:.2f} s") & \
        report(f"live {backend}: wall time", ours.wall_s / wall_s, 1.25,
               f"{ours.wall_s:.2f} s against {wall_s:.2f} s") & \
        report_against_arc(f"live {backend}", ours.cpu_s, arc.cpu_s, LIVE_ARC_TAKES[backend])


def live(_: Path, backend: str) -> bool:
    with labs.lab(backend) as lab:
        if backend != "slurm":
            lab.control("up", env={"CONDOR_PREFIX": labs.condor_prefix()} if backend == "condor" else {})
        lab.truth.write_text(lab.control("load", "big", 20_000, timeout=1800))
        command: list[Any] = ["env", f"GLUEQ_BUILD={lab.directory}", sys.executable, Path(__file__).resolve()]
        done = lab.run(*command, "--inside", backend, *truth.read_truth(lab.truth), stdout=None, stderr=None,
                       timeout=1800)
    return bool(done.returncode == 0)


# Sleeping cloud nodes need no slurmd, and take jobs as any others do.
LARGE_SITE = r"""
enforce=associations,limits,qos sched=sched_interval=2,bf_interval=3600,default_queue_depth=3000
for ((i = 0; i < 30; i++)); do echo "vo$i:*:$((70000 + i)):"; done >>/etc/group
for ((i = 0; i < 3000; i++)); do echo "u$i:*:$((70000 + i)):$((70000 + i % 30))::/:"; done >>/etc/passwd
conf+=("NodeName=n[1-5000] CPUs=64 Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=128000 State=CLOUD"
    PartitionName={"all Nodes=ALL","a Nodes=n[1-2000]","b Nodes=n[2001-5000]"}" MaxTime=2-0 LLN=YES")
accounting "" PrivateData=cloud {Resume,Suspend}Program=/bin/true {SuspendTime,ResumeTimeout}=9000
for ((i = 0; i < 30; i++)); do
    sacctmgr -i add account "vo$i" GrpTRES=cpu=9000 MaxJobs=30 MaxSubmitJobs=500
    sacctmgr -i add user "$(seq -s, -f u%g "$i" 30 2999)" Account="vo$i"
done
boot
for ((i = 0; i < 30; i++)); do submit "u$i" all -n $((1 + i)) -N 1 -a 1-200; done
started=900
all_placed() { [[ $(squeue -ahr -t R,CF | wc -l) == "$started" ]] || { sleep 3; false; }; }
await 900 all_placed
sed -i s/sched_interval=2,/sched_interval=3600,/ /etc/slurm/slurm.conf && scontrol reconfigure && sleep 10
"""


def controller_use() -> tuple[float, int]:
    """Its CPU seconds so far, and the requests that it has answered."""
    fields = Path(f"/proc/{Path('/run/slurmctld.pid').read_text().strip()}/stat").read_text().split()
    by_type = subprocess.run(["sdiag"], capture_output=True, text=True, check=True).stdout.split("by user")[0]
    counts = re.findall(r"REQUEST_(?!STATS)\w+ .*? count:(\d+)", by_type)
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK"), sum(map(int, counts))


def inside_large_site(scratch: Path) -> bool:
    settings, rounds = "".join(f"[vo vo{number}]\n" for number in range(30)), 20
    run_once(glueq(scratch, settings, "--backend", "slurm", "record", scratch / "recording"))
    bare = [["env", "LC_ALL=C", "TZ=UTC0", *shlex.split(row["command"])]
            for row in recordings.rows(scratch / "recording")]
    ours = glueq(scratch, settings, "--backend", "slurm", "ldif")
    stateless, cached, *others = side_by_side([[*ours, "--no-state"], ours, *bare], 21)
    before = controller_use()
    side_by_side([ours], rounds)
    cpu_s, requests = ((after - then) / rounds for then, after in zip(before, controller_use()))
    bare_s = sum(cost.cpu_s for cost in others)
    return report("large Slurm site: CPU", cached.cpu_s / bare_s, OF_BARE_COMMANDS,
                  f"{cached.cpu_s:.2f} s, stateless {stateless.cpu_s:.2f} s, against {bare_s:.2f} s") & \
        report("large Slurm site: requests", requests, 10,
               f"{len(bare)} commands without the cache; the controller takes {cpu_s * 1000:.0f} ms")


def large_site(_: Path, backend: str) -> bool:
    with labs.lab(backend) as lab:
        (lab.directory / "scenario").write_text(LARGE_SITE)
        lab.control("load", lab.directory / "scenario", timeout=1800)
        done = lab.run("env", f"GLUEQ_BUILD={lab.directory}", sys.executable, Path(__file__).resolve(),
                       "--inside", "site", stdout=None, stderr=None, timeout=1800)
    return bool(done.returncode == 0)


def main() -> int:
    parts: dict[str, tuple[Callable[[Path, str], bool], list[str]]] = {
        "arc": (against_arc, ["slurm"]),
        "scale": (scale, list(schedulers.PRINTERS)),
        "growth": (growth, list(schedulers.PRINTERS)),
        "largest": (largest, ["slurm"]),
        "width": (width, list(schedulers.PRINTERS)),
        "state": (with_state, ["slurm"]),
        "live": (live, ["slurm", "sge", "condor"]),
        "site": (large_site, ["slurm"]),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--only", metavar="SCHEDULER")
    parser.add_argument("--inside", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        with tempfile.TemporaryDirectory() as scratch:
            if args.inside == ["site"]:
                return 0 if inside_large_site(Path(scratch)) else 1
            return 0 if inside_lab(Path(scratch), args.inside[0], args.inside[1:]) else 1
    if not set(args.parts) <= parts.keys():
        parser.error(f"the parts are {', '.join(parts)}")

    met = True
    for measure, names in (parts[name] for name in args.parts or parts):
        for name in names:
            if args.only in (None, name):
                with tempfile.TemporaryDirectory() as scratch:
                    met &= measure(Path(scratch), name)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
