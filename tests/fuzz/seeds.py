"""seeds.py DIRECTORY: writes into DIRECTORY/TARGET/ the first inputs of each fuzz target.

They are the kept corpus, and seeds made of tests/data and of small random clusters.
input.h and stand_ins.h give the format.
"""

import gzip
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from support import accounting, clusters, program, recordings, schedulers

Parts = dict[str, bytes]

DATA = Path(__file__).parent.parent / "data"
CORPUS = Path(__file__).parent / "corpus"
SIZE_LIMIT = 50_000
PRINTED = {"slurm": ["slurm", "sinfo"], "pbs": ["pbs", "torque"],
           "lsf": ["lsf"], "sge": ["sge"], "condor": ["condor"]}
VOS = b"[vo vo0]\ngroups = group0, atlas*\nusers = user1\nmax_running_jobs = 3\n[vo cms]\n"


def pack(parts: Parts) -> bytes:
    return b"".join(b"@@@ %s\n%s" % (name.encode(), content) for name, content in parts.items())


def files(directory: Path, pattern: str = "**/*") -> Parts:
    found = sorted(path for path in directory.glob(pattern) if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in found}


def answers(recording: Path) -> Parts:
    def read(name: str) -> bytes:
        content = b"" if name == "-" else (recording / name).read_bytes()
        return gzip.decompress(content) if name.endswith(".gz") else content

    parts = {"now": b"%d\n" % recordings.time_of(recording)}
    for row in recordings.rows(recording):
        errors = read(row["stderr"])
        parts[f"{row['exit']} {' '.join(row['argv'])} "] = read(row["stdout"]) + (errors and b"\f" + errors)
    if (recording / "accounts.tsv").exists():
        parts["the look-up of accounts"] = read("accounts.tsv")
    return parts


def printed(scheduler: str, seed: int, scratch: Path) -> Path:
    features = schedulers.PRINTERS[scheduler].FEATURES
    sizes = {"jobs": 2 + seed % 6, "queues": 1 + seed % 3, "nodes": 1 + seed % 4}
    cluster = clusters.random_cluster(seed, features, **sizes)
    return Path(schedulers.record(scheduler, cluster, Path(tempfile.mkdtemp(dir=scratch)) / "recording"))


def rare_forms(name: str) -> Iterator[Parts]:
    """Recordings with forms of output that no lab has printed."""
    def changed(recording: str, old: bytes, new: bytes) -> Parts:
        parts = answers(DATA / f"{name}-policy" / recording)
        assert any(re.search(old, content) for content in parts.values())
        return {"wants": b"127\n", **{part: re.sub(old, new, content) for part, content in parts.items()}}

    if name == "slurm":
        yield {**changed("cloud", rb"(PrivateData *=).*", rb"\1 jobs"),
               "0 sdiag": b"Jobs pending:   0\nJobs running:   0\n"}
    if name == "sge":
        yield changed("ahead", rb"(?m)^year .*", b"year 1.1.2027-2.jan.2027,1.5.2027=6-20:30=off 3.1.2027=on")
    if name == "condor":
        yield {**answers(DATA / "condor-policy/memory"), "0 condor_q -allusers -factory -af ": b"7\n",
               "0 condor_status -schedd -af:t Name MaxJobsRunning JobsUnmaterialized TotalRunningJobs "
               "TotalIdleJobs TotalHeldJobs ": b"ce.example.org\t1000\t5\t0\t0\t0\n"}
    if name == "pbs":
        yield changed("order-formula", rb"(job_sort_formula = ).*",
                      rb"\1max(ncpus, 2) ** -1.5 * log(mem + 1) // (job_priority % 7) - 9 / walltime")


def backend(name: str, scratch: Path) -> Iterator[Parts]:
    captured = sorted(table.parent for table in DATA.glob(f"{name}*/*/commands.tsv"))
    made = [printed(scheduler, seed, scratch) for scheduler in PRINTED[name] for seed in range(16)]
    for number, recording in enumerate(captured + made):
        wants = b"127\n" if number % 3 == 2 else b"0\n"
        own = files(recording, "glueq.conf")
        yield {**answers(recording), "glueq.conf": VOS * (number % 2), "wants": wants, **own}
    for recording in DATA.glob(f"{name}-policy/*/glueq.conf"):
        yield {**answers(recording.parent), "glueq.conf": recording.read_bytes(), "wants": b"127\n"}
    yield from rare_forms(name)


def past_jobs(scratch: Path) -> Iterator[Parts]:
    jobs = list(accounting.past_jobs())[7:11]
    for scheduler, printer in {**accounting.ACCOUNTING, "torque": accounting.torque}.items():
        chosen = [job for job in jobs if job.start or scheduler not in ("sge", "torque")]
        recording = accounting.idle_site(scratch / f"past-{scheduler}", scheduler, printer(chosen))
        name = next(name for name in PRINTED if scheduler in PRINTED[name])
        yield {"backend": name.encode(), **answers(recording)}


def classads() -> Iterator[Parts]:
    printed = b"".join(path.read_bytes() for path in sorted(DATA.glob("condor-policy/*/*-condor_status.txt")))
    for ad in sorted(set(re.findall(rb"\[ [^\t\n]* \]", printed))):
        yield {"slot": ad, "expressions": b"START\n"}


def state(scratch: Path) -> Iterator[Parts]:
    yield files(DATA / "state-v1")
    yield {**files(DATA / "waits/version-1"), **answers(printed("slurm", 5, scratch))}
    for seed in range(2, 6):
        recording, directory = printed("slurm", seed, scratch), scratch / f"state{seed}"
        for _ in range(2):
            program.figures("--replay", recording, "--state-dir", directory)
            recordings.set_time(recording, recordings.time_of(recording) + 300)
        yield files(directory, "snapshot.json")
        yield {**files(directory, "wa*"), **answers(recording)}


def state_files(scratch: Path) -> Iterator[Parts]:
    recording, directory = printed("slurm", 2, scratch), scratch / "state_files"
    start = 1735689600
    for later in (0, 600, 5000):
        recordings.set_time(recording, start + later)
        program.output("-c", DATA / "demo.conf", "--replay", recording, "--state-dir", directory, "snapshot")
    stored = {**files(DATA / "state-v1", "[af]*"), **files(directory, "use.cache"),
              **files(directory / "history"), "output": b"max_jobs 0\n",
              "kept": b"glueq-policy 1 0123456789abcdef\nmax_jobs 9\n"}
    for later in (3000, 6000):
        yield {"now": str(start + later).encode(), **stored}


def history() -> Iterator[Parts]:
    stored = files(DATA / "history/version-1")
    packed = {f"{name}.gz": gzip.compress(content, mtime=0) for name, content in stored.items()}
    spans = ["2024-12-31\nd2", "2024-12-31T23:50:00+00:00\n", "1735689000\n2025-01-01-00-20"]
    for number, reduction in enumerate("MAX MIN AVG FIRST LAST COUNT INC LIST".split()):
        condition = ("type=queue", "RunningJobs>=1")[number % 2]
        query = f"{spans[number % 3]}\n{condition}\n2h\nSUM.{reduction}@RunningJobs\n".encode()
        yield {"query": query, **(packed if number == 0 else stored)}
        yield {"query": query, "stream": stored["2024/365.log"].replace(b"t 0\n", b"", number % 2 * 99)}


def recording() -> Iterator[Parts]:
    for name in ("recording-v1", "sge/down", "lsf/volclava-idle", "condor/closed", "pbs/torque-awkward"):
        yield {file: content if file.endswith((".gz", "commands.tsv")) else content[:100]
               for file, content in files(DATA / name).items()}


def meter() -> Iterator[Parts]:
    gpus = {"nvidia-smi -L": (DATA / "meter/gpu/listing.txt").read_bytes(),
            "nvidia-smi --query-gpu": (DATA / "meter/gpu/figures.csv").read_bytes()}
    for sample in sorted(CORPUS.glob("meter/sample-*")):
        version = "v2" if b"cgroup2" in sample.read_bytes() else "v1"
        yield {"sample": sample.read_bytes(), **files(DATA / "meter/cgroup" / version / "before"), **gpus}


def job_log() -> Iterator[Parts]:
    lines = (DATA / "meter/job.ndjson").read_bytes().splitlines(keepends=True)
    for chosen in (lines[-1:], lines[1:3], lines[1::12] + lines[-1:]):
        yield {"job.ndjson": b"".join(chosen)}
    tasks = (CORPUS / "job_log/sample-tasks").read_bytes().splitlines(keepends=True)[1:]
    for scheduler in PRINTED:
        logs = {f"{pid}.ndjson": b"".join(line for line in tasks if b'"meter_pid":%d' % pid in line)
                for pid in (1, 2, 3)}
        yield {name: log.replace(b"pbs", scheduler.encode()) for name, log in logs.items()}


def config(scratch: Path) -> Iterator[Parts]:
    demo = DATA / "demo.conf"
    recording = printed("slurm", 1, scratch)
    yield {"glueq.conf": demo.read_bytes(), **answers(recording)}
    for glue in "12":
        static = program.output("--config", demo, "--replay", recording, "ldif", "--glue", glue).encode()
        yield {"static.ldif": static, **answers(recording)}
    for sample in sorted(CORPUS.glob("config/sample-*")):
        yield {"sample": sample.read_bytes(), **answers(recording)}


def main(target_root: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        makers = {name: backend(name, scratch) for name in PRINTED}
        makers.update(config=config(scratch), history=history(), meter=meter(), recording=recording())
        makers.update(state=state(scratch), state_files=state_files(scratch), job_log=job_log())
        makers.update(accounting=past_jobs(scratch), classad=classads())
        for target, maker in makers.items():
            (target_root / target).mkdir(parents=True, exist_ok=True)
            for number, content in enumerate(map(pack, maker)):
                if len(content) <= SIZE_LIMIT:
                    (target_root / target / f"seed-{number}").write_bytes(content)
    for kept in CORPUS.glob("*/*"):
        (target_root / kept.parent.name).mkdir(exist_ok=True)
        if kept.name.endswith(".tar.xz"):
            shutil.unpack_archive(kept, target_root / kept.parent.name)
        else:
            shutil.copy(kept, target_root / kept.parent.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
