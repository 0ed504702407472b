"""Every command of every backend meets every fault. Each case ends in the true figures or a clear
failure, with no process left. Then the same for faults around the whole program."""

import gzip
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import accounting, print_condor, recordings, truth
from support.print_slurm import SINFO, SQUEUE
from support.program import DATA, GLUEQ, TOP, assert_fails, glueq, output, run, write

SCENARIOS = {
    "slurm/busy-24.11": "slurm",
    "lsf-policy/ibm": "lsf", "lsf-policy/ibm-host-limit": "lsf",
    "slurm/awkward": "slurm", "pbs/openpbs-busy": "pbs", "pbs/torque-busy": "pbs", "lsf/volclava-busy": "lsf",
    "lsf/ibm-constructed": "lsf", "sge-policy/ahead": "sge", "condor/busy-25": "condor",
    "pbs-policy/reservation-soon": "pbs",
}
EXTENDS = dict.fromkeys(["lsf-policy/ibm", "lsf-policy/ibm-host-limit"], "lsf/ibm-constructed")
BUSY = DATA / "slurm/busy"

# Shell code in the command's place: {out} is the file of its stdout, {real} its real answer.
# A command that sleeps outlasts the test's own limit, so only glueq's deadline can end it.
FAULTS = {
    "failing": "echo out of order >&2; exit 70",
    "failing in silence": "exit 1",
    "failing after its output": "cat {out}; exit 70",
    "hanging": "sleep 900",
    "hanging after half": "{half}; sleep 900",
    "ignoring SIGTERM": "trap '' TERM HUP INT; sleep 900 & sleep 900",
    "child holds stdout": "sleep 900 & {real}",
    "flooding stdout": "yes 'all work and no play' | head -c 3000000",
    "killed half way": "{half}; kill -9 $$",
    "cut in mid-line": "{mid_line}",
    "banner": "echo 'Welcome to the cluster.'; echo; {real}",
}
HARMLESS = {
    "CRLF": "sed 's/$/\\r/' {out}; {rest}",
    "flooding stderr": "{{ {real_status}; }}; status=$?; yes noise | head -c 3000000 >&2; exit $status",
    "child holds stderr": "sleep 900 >/dev/null & {real}",
    "slow in pieces": "head -c 7 {out}; sleep 0.1; tail -c +8 {out}; {rest}",
}
OF_READERS = ("failing", "cut in mid-line", "banner", "CRLF")
WAITS_FOR_DEADLINE = ("hanging", "hanging after half", "ignoring SIGTERM", "child holds stdout")


def survivors(mark):
    def has_mark(process):
        try:
            return mark.encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if has_mark(process)]


def assert_none_left(mark):
    for _ in range(100):  # a killed process takes a moment to go
        if not survivors(mark):
            return
        time.sleep(0.1)
    pytest.fail(f"processes left: {survivors(mark)}")


def fault_code(template, recording, row, out):
    text = Path(shlex.split(out)[0]).read_bytes()
    cut = len(text) // 2
    while cut > 0 and text[cut - 1] == ord("\n"):
        cut -= 1
    errors = "" if row["stderr"] == "-" else f"cat {recording / row['stderr']} >&2; "
    rest = f"{errors}exit {row['exit']}"
    return template.format(
        out=out, rest=rest, real=f"cat {out}; {rest}", real_status=f"(cat {out}; {rest})",
        half=f"head -c {len(text) // 2} {out}", mid_line=f"head -c {cut} {out}; {rest}")


class Scenario:
    """A real recording, cut down by `record` to the commands of a default run."""

    def __init__(self, name, path):
        self.backend, self.path = SCENARIOS[name], path
        self.options = [word for config in (DATA / name).glob("glueq.conf") for word in ("--config", config)]
        assert glueq(*self.options, "--replay", DATA / name, "record", path).returncode == 0
        self.rows = list(recordings.rows(path))
        # A recording of policy adds to another, whose commands meet their faults there.
        met = [row["argv"] for row in recordings.rows(DATA / EXTENDS[name])] if name in EXTENDS else []
        self.own_rows = [row for row in self.rows if row["argv"] not in met]
        self.truth = truth.read_truth(DATA / name / "truth.tsv")

    def judge(self, path, timeout, must_succeed):
        mark = str(uuid.uuid4())
        env = {"PATH": str(path), "MARK": mark}
        done = glueq(*self.options, "--backend", self.backend, "--timeout", timeout, "json", env=env)
        assert_none_left(mark)
        if done.returncode != 0 and not must_succeed:
            assert_fails(done)
            assert any(row["argv"][0] in done.stderr for row in self.rows), done.stderr
            return
        assert done.returncode == 0, done.stderr
        published = truth.read_json(done.stdout)
        assert published.keys() == self.truth.keys()
        for queue, figures in self.truth.items():
            for name, value in figures.items():
                # Stand-ins run at today's date, which moves jobs between deferred and queued.
                if not name.startswith(("Deferred", "Queued")):
                    allowed = [value] if must_succeed else [value, "None"]
                    assert published[queue][name] in allowed, (queue, name)


@pytest.fixture(scope="module", params=SCENARIOS)
def scenario(request, tmp_path_factory):
    return Scenario(request.param, tmp_path_factory.mktemp("faults") / "recording")


def test_faults_of_each_command(scenario, tmp_path):
    def attempt(number, row, fault):
        def replace(argv, out):
            return argv == row["argv"] and fault_code({**FAULTS, **HARMLESS}[fault], scenario.path, row, out)

        path = recordings.stand_ins(scenario.path, tmp_path / str(number), replace)
        try:
            scenario.judge(path, 2 if fault in WAITS_FOR_DEADLINE else 200, fault in HARMLESS)
        except AssertionError as problem:
            return f"{' '.join(row['argv'])[:40]}: {fault}: {str(problem)[:300]}"

    # Among many commands, each meets the faults that test its reader, and the others in turn.
    cases = [(row, fault) for turn, fault in enumerate({**FAULTS, **HARMLESS})
             for place, row in enumerate(scenario.own_rows)
             if len(scenario.own_rows) < 20 or fault in OF_READERS or (place + turn) % 8 == 0]
    with ThreadPoolExecutor(12) as pool:
        problems = list(filter(None, pool.map(attempt, range(len(cases)), *zip(*cases))))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda script: script.chmod(0o644)], ids=["missing", "mode"])
def test_programs_that_cannot_run(scenario, spoil, tmp_path):
    for program in {row["argv"][0] for row in scenario.rows}:
        path = recordings.stand_ins(scenario.path, tmp_path / program)
        spoil(path / program)
        scenario.judge(path, 200, must_succeed=False)


# The scenarios above hold the commands of usual runs. Here the list of all comes from the source.

ONLY_IN_RECORDINGS = [["condor_status", "-af:t"]]
# Root sees all of Slurm's jobs. This user id still reaches the test's files.
AS_USER = ["setpriv", "--securebits=+no_setuid_fixup", "--reuid=61005", "--inh-caps=+dac_override",
           "--ambient-caps=+dac_override"] * (os.geteuid() == 0)


def commands_in_source():
    """The words that each starts with, as far as they are spelled out."""
    source = "".join(path.read_text() for path in TOP.glob("backends/*/*.c"))
    words = r'(?:WORDS\(|\{)\s*("[a-z_]+"(?:,\s*"[^"\\]*"(?=\s*[,)}]))*)'

    def lists(text):
        return {tuple(re.findall(r'"([^"]*)"', found)) for found in re.findall(words, text)}

    programs = {argv[0] for argv in lists("".join(re.findall(r"argv\b[^;]*;", source)))}
    programs |= {row["argv"][0] for table in DATA.glob("*/*/commands.tsv")
                 for row in recordings.rows(table.parent)}
    return {argv for argv in lists(source) if argv[0] in programs and not programs & set(argv[1:])}


def kind_of(argv):
    """A command without the names and dates in it."""
    return argv[0], *dict.fromkeys(
        word.partition("=")[0] if word.startswith("-") else word[:999 * (before in ("show", "-o"))]
        for before, word in zip(argv, argv[1:]))


def with_answers(source, target, answers):
    """A copy of a recording, with these answers in place of its own."""
    recordings.copy(source, target)
    more = recordings.make(target / "more", answers)
    heading, *own = (target / "commands.tsv").read_text().splitlines(keepends=True)
    added = ["\t".join([row["command"], row["exit"], *(f"more-{row[name]}" for name in ("stdout", "stderr"))])
             + "\n" for row in recordings.rows(more)]
    for stream in more.glob("[0-9]*"):
        stream.rename(target / f"more-{stream.name}")
    write(target / "commands.tsv", "".join([heading, *added, *own]))
    return target


def made_up_runs(directory):
    """For the commands that only learn, or check a doubt."""
    jobs = [job for job in accounting.past_jobs() if job.start][:20]
    for name, printer in accounting.ACCOUNTING.items():
        site = accounting.idle_site(directory / f"past-{name}", name, printer(jobs))
        yield site, "", ["--backend", name, "learn", "--since", "1d"]

    cloud = DATA / "slurm-policy/cloud"
    private = re.sub(r"(PrivateData *=).*", r"\1 jobs", gzip.decompress(
        (cloud / "01-scontrol.txt.gz").read_bytes()).decode())
    site = with_answers(cloud, directory / "private", [
        (["scontrol", "show", "config"], private), (["sdiag"], "Jobs pending:   0\nJobs running:   0\n")])
    yield site, "", ["--backend", "slurm", "json"]
    yield DATA / "sge/busy", "", ["json"]  # lacks the policy, so host groups are asked for one by one

    groups = ["condor_config_val", "-negotiator", "GROUP_NAMES"], "group_atlas, group_cms\n"
    site = accounting.idle_site(directory / "groups", "condor", groups)
    yield site, "[condor]\nqueue_per_group = yes", ["json"]

    for scope, config in ([], ""), (["-global"], "[condor]\nall_schedds = yes"):
        def condor_q(*words):
            return ["condor_q", *scope, *words]

        old_ad = print_condor.row("ce.example.org", 1000, 5, 0, 50, 0)
        yield accounting.idle_site(
            directory / f"stale{len(scope)}", "condor", (print_condor.SCHEDDS, old_ad),
            (condor_q(*print_condor.JOBS[1:]), ""), (condor_q(*print_condor.FACTORIES[1:]), ""),
            (condor_q("-allusers", "-factory", "-af", "ClusterId"), ""),
            (condor_q("-allusers", "-totals"), "Total for query: 0 jobs; 0 completed\n")), config, ["json"]


def recorded_runs():
    for table in sorted(DATA.glob("*/*/commands.tsv")):
        own = [path.read_text() for path in table.parent.glob("glueq.conf")]
        for config in own or ["", "[scheduler]\nfinished_jobs = yes"]:
            for words in ["json"], ["pending", "--json"]:
                yield table.parent, config, words


class Run:
    """One use of glueq, on stand-ins that note which of them it has started."""

    def __init__(self, recording, config, words):
        self.recording, self.config, self.words = recording, config, words
        self.rows = [row for row in recordings.rows(recording) if " " not in row["argv"][0]]

    def start(self, directory, victim=None, fault="{real}", timeout=200):
        """The finished process, and the rows of the commands that it ran."""
        def code(argv, out):
            place = next((place for place, row in enumerate(self.rows) if row["argv"] == argv), None)
            return place is not None and f": >{directory}/ran-{place}; " + fault_code(
                fault if self.rows[place] is victim else "{real}", self.recording, self.rows[place], out)

        path = recordings.stand_ins(self.recording, directory / "bin", code)
        for dated in {"sacct", "qacct", "condor_history"} & {row["argv"][0] for row in self.rows}:
            write(path / dated, re.sub(r"(?m)^'.*\)$", "*)", (path / dated).read_text(), count=1))
        state = ["--state-dir", directory / "state"] if "learn" in self.words else ["--no-state"]
        mark = str(uuid.uuid4())
        done = run(*AS_USER, "env", f"PATH={path}", GLUEQ, "-c", write(directory / "conf", self.config),
                   *state, "--timeout", timeout, *self.words, env={"MARK": mark})
        assert_none_left(mark)
        return done, [row for place, row in enumerate(self.rows) if (directory / f"ran-{place}").exists()]

    def figures(self, done):
        if "pending" in self.words:
            return {job["id"]: {"cores": job["cores"]} for job in json.loads(done.stdout)["jobs"]}
        by_the_clock = ("Wait", "ResponseTime")
        return {queue: {name: value for name, value in figures.items() if not name.endswith(by_the_clock)}
                for queue, figures in truth.read_json(done.stdout).items()}

    def judge(self, directory, unharmed, victim, fault):
        for timeout in (2, 20) if fault in WAITS_FOR_DEADLINE else (200,):
            done, ran = self.start(directory / str(timeout), victim, FAULTS[fault], timeout)
            if victim in ran:  # else a busy machine has used the time up
                break
        assert victim in ran
        if done.returncode != 0 or "learn" in self.words:
            assert_fails(done)
            assert any(row["argv"][0] in done.stderr for row in ran), done.stderr
            return
        published, true = self.figures(done), self.figures(unharmed)
        assert published.keys() == true.keys()
        for name, figures in true.items():
            for figure, value in figures.items():
                assert published[name][figure] in (value, "None"), (name, figure)


def test_every_other_command_fails_hangs_and_is_cut(tmp_path):
    usual = [row["argv"] for name in SCENARIOS
             for row in Scenario(name, tmp_path / name.replace("/", "-")).rows]
    met, tried, cases = {kind_of(argv): argv for argv in usual}, set(), []
    for number, use in enumerate(Run(*args) for args in [*made_up_runs(tmp_path), *recorded_runs()]):
        def is_new(row):
            return (kind_of(row["argv"]) not in met or "learn" in use.words and row is use.rows[0])

        trial = frozenset(kind_of(row["argv"]) for row in use.rows if is_new(row)), use.config, *use.words
        if not trial[0] or trial in tried:
            continue
        tried.add(trial)
        unharmed, ran = use.start(tmp_path / f"unharmed{number}")
        for row in ran if unharmed.returncode == 0 or "learn" in use.words else []:
            if is_new(row) and row["exit"] == "0":
                met[kind_of(row["argv"])] = row["argv"]
                cases += [(use, unharmed, row, fault) for fault in ("failing", "hanging", "cut in mid-line")]
    known = [*usual, *met.values(), *ONLY_IN_RECORDINGS]
    assert [start for start in commands_in_source()
            if not any(tuple(argv[:len(start)]) == start[:len(argv)] for argv in known)] == []

    def attempt(number, use, unharmed, row, fault):
        try:
            use.judge(tmp_path / str(number), unharmed, row, fault)
        except AssertionError as problem:
            return f"{use.recording.name}: {' '.join(row['argv'])[:40]}: {fault}: {str(problem)[:300]}"

    with ThreadPoolExecutor(12) as pool:
        problems = list(filter(None, pool.map(attempt, range(len(cases)), *zip(*cases))))
    assert not problems, "\n".join(problems)


def with_squeue(tmp_path, code):
    path = recordings.stand_ins(BUSY, tmp_path / "bin", lambda argv, _: code if argv == SQUEUE else None)
    return {"PATH": str(path), "MARK": str(uuid.uuid4())}


@pytest.mark.parametrize("code, words", [
    ("sleep 900", ["squeue", "timeout of 2 s"]),
    ("sleep 900 & exit", ["squeue", "left a child"]),
    ("echo '1|N/A|q|PEND'; exec yes", ["line 1", "1|N/A|q|PEND"]),
    ("exec yes >&2", ["squeue"]),
    ("kill -SEGV $$", ["signal 11"]),
    ("printf 'a\\033[2J\\nb\\n' >&2; exit 9", ["status 9", "a\\x1b[2J; b"]),
])
def test_messages_name_the_cause(tmp_path, code, words):
    timeout = 2 if "sleep" in code or ">&2" == code[-3:] else 200
    assert_fails(glueq("--timeout", timeout, env=with_squeue(tmp_path, code)), *words)


def test_an_optional_command_that_leaves_no_time_for_the_next_is_named(tmp_path):
    source = DATA / "slurm-policy/priorities"
    path = recordings.stand_ins(source, tmp_path / "bin", lambda argv, _: argv[0] == "sprio" and "sleep 900")
    config = write(tmp_path / "conf", "[scheduler]\nbackend = slurm\n[vo atlas]")
    done = glueq("-c", config, "--timeout", 5, "pending", env={"PATH": str(path)})
    assert_fails(done, "sprio -l did not finish", "accounts")


@pytest.mark.parametrize("code, limit", [
    ("exec cat /dev/zero", "64 MiB for one record"),
    ("exec cat /dev/zero >&2", "2 GiB of output"),
    ("exec yes '1|N/A|q|PENDING|1|1|1|1|1|1|1|1|Priority'", "5 million job records"),
])
def test_endless_output_is_refused_by_its_limit(tmp_path, code, limit):
    env = with_squeue(tmp_path, code)
    # ASan reserves terabytes of address space, so it cannot start under a cap.
    capped = ["prlimit", f"--as={1 << 30}"] if b"__asan_init" not in GLUEQ.read_bytes() else []
    done = run(*capped, "env", f"PATH={env['PATH']}", GLUEQ, "-c", os.devnull, "--no-state", "--timeout", 250)
    assert_fails(done, limit)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_commands_end_with_glueq(tmp_path, ending):
    # After SIGKILL only the kernel can act, and it ends the command but not the command's children.
    child = "" if ending == signal.SIGKILL else "sleep 900 & "
    env = with_squeue(tmp_path, f"{child}: >{tmp_path}/started; exec sleep 900")
    with subprocess.Popen([GLUEQ, "-c", os.devnull, "--no-state"], env=env,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(ending)
    assert process.returncode == -ending
    assert_none_left(env["MARK"])


def test_commands_run_side_by_side(tmp_path):
    def meet(argv, out):
        mine, other = ("a", "b") if argv == SQUEUE else ("b", "a")
        if argv in (SQUEUE, SINFO):
            return f": >{tmp_path}/{mine}; until [ -e {tmp_path}/{other} ]; do sleep 0.01; done; cat {out}"

    assert output("json", env={"PATH": str(recordings.stand_ins(BUSY, tmp_path / "bin", meet))})


def test_a_small_pipe_does_not_slow_a_command(tmp_path):
    """An account with many pipes gets small ones. At a nap for each page, this would take 33 s."""
    code = "import fcntl, os; fcntl.fcntl(2, fcntl.F_SETPIPE_SZ, 4096); os.write(2, bytes(64 << 20))"
    env = with_squeue(tmp_path, f"{sys.executable} -c '{code}'; cat {BUSY}/squeue.txt")
    assert output("--timeout", 25, "json", env=env)


@pytest.mark.parametrize(
    "redirection, cause", [(">&-", "Bad file descriptor"), (">/dev/full", "No space left")]
)
@pytest.mark.parametrize("command", ["status", "ldif", "xml", "json"])
def test_stdout_closed_or_full(tmp_path, command, redirection, cause):
    done = run("sh", "-c", f'exec "$@" {redirection}', "sh", GLUEQ, "-c", os.devnull, "--replay", BUSY,
               "--state-dir", tmp_path, command)
    assert_fails(done, "cannot write the output", cause)
    assert json.loads((tmp_path / "snapshot.json").read_text())["cluster"]["RunningJobs"] == 13


def state_files(state):
    return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}


def history_times(state):
    text = output("history", "select", state / "history", recordings.time_of(BUSY) - 1, "d1")
    return [line for line in text.splitlines() if line.startswith("T ")]


def fill(_):
    return ["prlimit", "--fsize=0"], "File too large"


def make_read_only(state):
    for path in [state, *state.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)
    # Root would write all the same.
    return ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0), "Permission denied"


@pytest.mark.parametrize("spoil", [fill, make_read_only])
def test_state_that_cannot_be_written_costs_no_figures_and_no_data(tmp_path, spoil):
    options = (GLUEQ, "-c", os.devnull, "--replay", BUSY, "--state-dir", tmp_path)
    assert run(*options, "snapshot").returncode == 0
    before = state_files(tmp_path)
    wrapper, cause = spoil(tmp_path)
    truth.assert_true(BUSY / "truth.tsv", lambda form: run(*wrapper, *options, form))
    done = run(*wrapper, *options, "snapshot")
    assert done.returncode == 1 and str(tmp_path) in done.stderr and cause in done.stderr
    assert state_files(tmp_path) == before


def test_twenty_runs_at_once(tmp_path):
    def one(number):
        return glueq("--replay", BUSY, "--state-dir", tmp_path, "snapshot" if number % 2 else "json")

    with ThreadPoolExecutor(20) as pool:
        for done in pool.map(one, range(20)):
            assert done.returncode == 0, done.stderr
            if done.stdout:
                truth.assert_published("json", done.stdout, truth.read_truth(BUSY / "truth.tsv"))
    assert glueq("--replay", BUSY, "--state-dir", tmp_path, "snapshot").stderr == ""
    assert history_times(tmp_path) and not list(tmp_path.rglob("*.tmp"))


def test_kill_9_during_snapshot(tmp_path):
    recording, state = recordings.copy(BUSY, tmp_path / "copy"), tmp_path / "state"
    command = [GLUEQ, "-c", os.devnull, "--replay", recording, "--state-dir", state, "snapshot"]
    start, finished, killed = time.monotonic(), [], 0
    assert run(*command).returncode == 0
    usual = time.monotonic() - start
    # LeakSanitizer scans from a helper process at exit, which complains on stderr of a kill just then.
    unscanned = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}
    for step in range(1, 61):
        now = recordings.time_of(BUSY) + 60 * step
        recordings.set_time(recording, now)
        with subprocess.Popen(command, env=unscanned, stderr=subprocess.PIPE) as process:
            time.sleep(usual * (step - 1) / 50)
            process.kill()
            assert process.stderr.read() == b""
        killed += process.returncode != 0
        finished += [f"T {now}"] * (process.returncode == 0)
        assert json.loads((state / "snapshot.json").read_text())["cluster"]["RunningJobs"] == 13
    assert killed and set(finished) <= set(history_times(state))
    assert run(*command).stderr == "" and not list(state.glob("*.tmp"))
