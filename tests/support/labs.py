"""The private schedulers and servers of tests/live/labs."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from support.program import BUILD, TOP, run

PREFIXES = Path("/var/cache/glueq")


def unpacked(kind, *suite):
    """A scheduler of a later Debian, unpacked once for each machine."""
    prefix = PREFIXES / "-".join((kind, *suite))
    if not prefix.exists():
        PREFIXES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PREFIXES) as scratch:
            done = run(TOP / "tests/live/labs" / kind, "install", f"{scratch}/{kind}", *suite, timeout=900)
            assert done.returncode == 0, done.stderr
            Path(scratch, kind).rename(prefix)
    return str(prefix)


def condor_prefix():
    return unpacked("condor")


class Lab:
    """One lab. Its directory is open to the lab's accounts, and holds copies of our programs."""

    def __init__(self, kind, directory):
        self.script = TOP / "tests/live/labs" / kind
        self.directory = directory
        self.truth = directory / "truth.tsv"
        for program in ("glueq", "glueq-meter"):
            if (BUILD / program).exists():
                shutil.copy(BUILD / program, directory)

    def control(self, verb, *args, **options):
        """A verb of the lab's script that must succeed."""
        done = run(self.script, verb, self.directory, *args, cwd="/", **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *command, user=None, **options):
        """A command inside the lab."""
        account = ["runuser", "-u", user, "--"] if user else []
        return run(self.script, "run", self.directory, *account, *command, cwd="/", **options)

    def glueq(self, *args, user="edguser", **options):
        """glueq inside the lab, unprivileged; later options win."""
        stateless = [] if "--state-dir" in args else ["--no-state"]
        command = [self.directory / "glueq", "--config", "/dev/null", *stateless, *args]
        return self.run(*command, user=user, **options)


@contextlib.contextmanager
def lab(kind):
    """A lab that is not started yet, and is stopped and removed afterwards."""
    with tempfile.TemporaryDirectory(prefix=f"glueq-{kind}-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        made = Lab(kind, Path(name))
        try:
            yield made
        finally:
            made.control("down")
