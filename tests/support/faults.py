"""A site whose host has faults: faults.c says which."""

import functools
import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from support import recordings, truth
from support.program import DATA, GLUEQ, by_name, run, write

BUSY = DATA / "slurm/busy-24.11"
WAITING = int(truth.read_truth(BUSY / "truth.tsv")["short"]["WaitingJobs"])
# Further queued jobs in the queue `short`: copies of one of the recording, in whichever form it has.
SQUEUE = """
[ -z "$DOWN" ] || {{ echo controller down >&2; exit 1; }}
cat {0}
[ -z "$MORE" ] || yes "$(grep -m1 '|N/A|short|PENDING|.*|61001|' {0} | sed "s/|61001|/|${{GID:-61001}}|/")" |
    head -n "$MORE"
[ -z "$GATE" ] || {{ echo >"$GATE.reached"; read -r _ <"$GATE"; }}
"""


@functools.cache
def library():
    """The directory lasts as long as the result is cached."""
    directory = tempfile.TemporaryDirectory()
    path = Path(directory.name) / "faults.so"
    run("cc", "-shared", "-fPIC", "-o", path, Path(__file__).with_suffix(".c"), stderr=None, check=True)
    return path, directory


def full_disk(room=0):
    """For preexec_fn: no file can grow beyond so many bytes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


class Site:
    """Stand-ins for Slurm. The keywords in capitals are variables for them and for faults.c."""

    def __init__(self, path, recording=BUSY):
        self.path, self.state = path, path / "state"
        self.library = library()[0]

        def command(argv, recorded):
            if argv[0] == "squeue" and "-O" in argv and "--array" not in argv:
                return f'[ -n "$UNLOGGED" ] || echo >>{path}/queries' + SQUEUE.format(recorded)

        recordings.stand_ins(recording, path / "bin", command)
        write(path / "queries", "")
        self.configure("")

    def configure(self, settings, files=()):
        """`settings` goes on in [snapshot]. Each of the formats `files` goes to a file of its name."""
        destinations = "".join(f"{name} = {self.path / name}\n" for name in files)
        write(self.path / "conf", f"[scheduler]\npath = {self.path}/bin\n"
                                  f"[snapshot]\nstate_dir = {self.state}\n{destinations}{settings}")

    def start(self, *args, preexec_fn=None, **variables):
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        if "FAULT_HANG" in variables:  # a task that is given up never frees its memory
            sanitizer += ":detect_leaks=0"
        env = {**os.environ, "LD_PRELOAD": str(self.library), "ASAN_OPTIONS": sanitizer,
               "UNLOGGED": "1" if preexec_fn else ""}
        env.update((name, str(value)) for name, value in variables.items())
        return subprocess.Popen([GLUEQ, "-c", self.path / "conf", *map(str, args)], env=env, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=preexec_fn)

    @staticmethod
    def finish(process):
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def glueq(self, *args, **options):
        return self.finish(self.start(*args, **options))

    def hold(self, *args, **options):
        """Starts a run and holds it once it has read the jobs. Gives a function that lets it finish."""
        gate, reached = self.path / "gate", self.path / "gate.reached"
        os.mkfifo(gate)
        os.mkfifo(reached)
        process = self.start(*args, GATE=gate, **options)
        reached.read_text()

        def release():
            write(gate, "\n")
            gate.unlink()
            reached.unlink()
            return self.finish(process)

        return release

    def queries(self):
        return len((self.path / "queries").read_text())

    def more_jobs_in(self, name):
        """The MORE that a JSON document shows, or None if it is empty or absent."""
        text = (self.path / name).read_text() if (self.path / name).exists() else ""
        return by_name(json.loads(text)["queues"])["short"]["WaitingJobs"] - WAITING if text else None
