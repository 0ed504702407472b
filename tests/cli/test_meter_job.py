"""The job runs as it would without glueq-meter, whatever happens to the meter."""

import os
import pty
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import time

import pytest

from support.meter import (METER, checked, child_ids, children, environment, finish, meter, metered, read_log,
                           srun_task, start, wait_for, warnings)
from support.program import write

# Says when it is ready, prints each signal, and ends with SIGWINCH, which Linux delivers after them.
LISTENER = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
if sys.argv[1:]: os.setpgid(0, 0)
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGWINCH:
    print(int(number), flush=True)
"""
WAITER = ["sh", "-c", "echo ready; read line; echo finished; exit 7"]


def started(*words, **options):
    process = start(*words, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def assert_job_is_unharmed(process, *words):
    done = finish(process, "\n")
    assert (done.returncode, done.stdout) == (7, "finished\n")
    assert len(warnings(done.stderr)) == 1, done.stderr
    for word in words:
        assert word in warnings(done.stderr)[0]


def test_streams_and_status_pass_through():
    data = bytes(range(256)) * 1000
    process = start("sh", "-c", "cat; echo problem >&2; exit 42", stdin=subprocess.PIPE, encoding=None)
    done = finish(process, data)
    assert (done.returncode, done.stdout) == (42, data)
    assert [line for line in done.stderr.splitlines() if b"glueq-meter: " not in line] == [b"problem"]


@pytest.mark.parametrize("command", [["grep", "-E", "Sig(Blk|Ign)|Umask", "/proc/self/status"],
                                     ["ls", "/proc/self/fd"], ["env"], ["cat", "/proc/self/limits"]])
def test_job_inherits_what_the_meter_did(tmp_path, command):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    alone = subprocess.run(command, env=environment(), preexec_fn=prepare, capture_output=True, text=True)
    assert metered(tmp_path, command, preexec_fn=prepare).done.stdout == alone.stdout != ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_dies_of_the_jobs_signal(tmp_path, number):
    result = metered(tmp_path, ["sh", "-c", f"ulimit -c 0; kill -{int(number)} $$"], "--walltime", "1h")
    assert result.done.returncode == -number
    assert [result.summary[key] for key in ("exit_reason", "signal", "exit_status")] == [
        "signal", number, 128 + number]


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/", 126)])
def test_command_that_cannot_run(tmp_path, command, status):
    result = metered(tmp_path, [command])
    assert result.done.returncode == result.summary["exit_status"] == status
    assert f"cannot run {command}" in result.done.stderr


@pytest.mark.parametrize("send, own_group", [(os.kill, []), (os.killpg, []), (os.killpg, ["yes"])],
                         ids=["to the meter", "to the group", "to a group that the job has left"])
def test_each_signal_arrives_once(send, own_group):
    process = started(sys.executable, "-ISc", LISTENER, *own_group, start_new_session=True)
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN + 1:
        send(process.pid, number)
        assert process.stdout.readline() == f"{int(number)}\n"
    os.kill(process.pid, signal.SIGWINCH)
    assert process.stdout.read() == ""
    done = finish(process)
    assert done.returncode == 0 and "exit status 0" in done.stderr


def to_every_process(pid, number):
    """As a scheduler does it."""
    for each in pid, *child_ids(pid):
        os.kill(each, number)


@pytest.mark.parametrize("own_group", [[], ["yes"]], ids=["same group", "own group"])
@pytest.mark.parametrize("send", [os.kill, os.killpg, to_every_process])
def test_a_burst_of_queued_signals_arrives_once_each(send, own_group):
    process = started(sys.executable, "-ISc", LISTENER, *own_group, start_new_session=True)
    for _ in range(50):
        send(process.pid, signal.SIGRTMIN)
    # This one reaches the job through the meter alone, and so after all that the meter passes on.
    os.kill(process.pid, signal.SIGRTMIN + 1)
    assert list(iter(process.stdout.readline, f"{signal.SIGRTMIN + 1}\n")) == [f"{signal.SIGRTMIN}\n"] * 50
    os.kill(process.pid, signal.SIGWINCH)
    assert finish(process).stdout == ""


@pytest.fixture
def shell(tmp_path):
    """Types into an interactive bash, and waits for an answer."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], environment(M=METER))

    def type_and_await(keys, answer):
        os.write(terminal, keys.encode())
        seen = b""
        while answer.encode() not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    type_and_await.foreground = lambda: os.tcgetpgrp(terminal)
    yield type_and_await
    os.close(terminal)
    os.waitpid(pid, 0)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_job_that_stops_itself_gives_the_prompt_back(shell, number):
    shell(f"$M sh -c 'kill -{int(number)} $$; exit 5'\necho first $?\n", f"first {128 + number}")
    shell("fg\necho second $?\n", "second 5")


def test_job_that_makes_its_own_group_keeps_the_terminal(shell, tmp_path):
    write(tmp_path / "job", 'echo $PPID >group; while read word; do echo "got $word"; done')
    shell("$M timeout 100 sh job\none\n", "got one")
    shell("\x1a", "Stopped")
    shell("fg\ntwo\n", "got two")
    assert shell.foreground() == int((tmp_path / "group").read_text())
    shell("\x04", "exit status 0")


def test_pager_beside_such_a_job_gets_the_terminal_back(shell, tmp_path):
    write(tmp_path / "job", 'read word; echo "$word"; until [ -e over ]; do sleep 0.05; done')
    write(tmp_path / "pager", 'read first; read second </dev/tty; echo "got $first $second"; : >over')
    shell("$M timeout 100 sh job | sh pager\none\ntwo\n", "got one two")


@pytest.mark.parametrize("number, status", [(signal.SIGCONT, 7), (signal.SIGKILL, -signal.SIGKILL)])
def test_job_that_is_stopped_and_then_signalled_alone(number, status):
    process = started(*WAITER)
    job = children(process.pid)["sh"]
    os.kill(job, signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    os.kill(job, number)
    assert finish(process, "\n").returncode == status


def test_job_can_use_its_terminal():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(METER, [METER, "sh", "-c", 'read word; echo "got $word"; read word'], environment())
    os.write(terminal, b"this\n")
    seen = b""
    while b"got this" not in seen:
        seen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)


def test_stops_and_continues_with_the_job():
    process = started(*WAITER, preexec_fn=os.setpgrp)
    process.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(signal.SIGCONT)
    assert finish(process, "\n").returncode == 7


@pytest.mark.parametrize("script, status", [
    ("kill -TERM $PPID; exec sleep 60", 143),
    ("trap 'kill $!; exit 3' USR2; sleep 60 & kill -USR2 $PPID; wait", 3)])
def test_signal_at_the_end_of_the_booking_is_walltime(tmp_path, script, status):
    now = int(time.time())
    env = {"SLURM_JOB_ID": 1, "SLURM_JOB_START_TIME": now - 3590, "SLURM_JOB_END_TIME": now + 10}
    summary = metered(tmp_path, ["sh", "-c", script], env=env).summary
    assert (summary["exit_reason"], summary["exit_status"]) == ("walltime", status)
    assert metered(tmp_path, ["false"], env=env).summary["exit_reason"] == "exit"


def test_sigkill_leaves_a_partial_summary(tmp_path):
    path = write(tmp_path / "summary.json", "of an earlier run")
    process = started("--interval", 0.02, "--summary", path, "--", *WAITER, start_new_session=True)
    wait_for(lambda: '"cpu_seconds"' in path.read_text())
    os.killpg(process.pid, signal.SIGKILL)
    finish(process)
    summary = checked(path.read_text())
    assert summary["partial"] and summary["peak_processes"] == 1


def test_job_outlives_a_killed_meter(tmp_path):
    log = tmp_path / "log"
    process = started("--log", log, "--", *WAITER)
    process.kill()
    wait_for(lambda: log.exists() and '"summary"' in log.read_text())
    assert read_log(log)[-1]["partial"]
    assert finish(process, "\n").stdout == "finished\n"


def test_dead_sampler_costs_a_warning():
    process = started(*WAITER)
    os.kill(children(process.pid)["glueq-sampler"], signal.SIGKILL)
    assert_job_is_unharmed(process, "sampling has stopped")


@pytest.mark.parametrize("option, path, cause", [
    ("--log", "/dev/full", "No space left"), ("--summary", "/dev/full", "No space left"),
    ("--log", "/no/such/place", "No such file"), ("--summary", "/no/such/place", "No such file"),
    ("--summary", "/", "Is a directory")])
def test_unwritable_file_costs_a_warning(option, path, cause):
    assert_job_is_unharmed(started("--interval", 0.01, option, path, "--", *WAITER), path, cause)


def test_file_that_fills_up_keeps_whole_lines(tmp_path):
    done = meter("--interval", 0.01, "--log", tmp_path / "log", "--", "sleep", 0.5,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2500, 2500)))
    assert (done.returncode, len(warnings(done.stderr))) == (0, 1)
    assert read_log(tmp_path / "log")


def test_log_that_nobody_reads_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK)
    os.write(reader, bytes(1 << 20))
    process = started("--log", tmp_path / "pipe", "--summary", tmp_path / "summary", "--", *WAITER)
    assert_job_is_unharmed(process, "cannot write")
    os.close(reader)
    assert checked((tmp_path / "summary").read_text())["exit_status"] == 7


def test_closed_or_broken_stderr(tmp_path):
    assert metered(tmp_path, ["sh", "-c", "exit 7"], preexec_fn=lambda: os.close(2)).done.returncode == 7
    reader, writer = os.pipe()
    os.close(reader)
    assert meter("sh", "-c", "sleep 0.1; exit 7", stderr=writer).returncode == 7
    os.close(writer)


def test_summary_on_stdout_follows_the_jobs_output(tmp_path):
    with open(tmp_path / "out", "w") as out:
        print("earlier", file=out, flush=True)
        meter("--summary", "/proc/self/fd/1", "--", "echo", "result", stdout=out)
    earlier, result, summary = (tmp_path / "out").read_text().splitlines()
    assert (earlier, result, checked(summary)["exit_status"]) == ("earlier", "result", 0)


def decode_apmon(datagram):
    def take(layout):
        nonlocal datagram
        size = struct.calcsize(layout)
        (value,), datagram = struct.unpack(layout, datagram[:size]), datagram[size:]
        return value

    def string():
        length = take(">i")
        return take(f"{length}s{-length % 4}x").decode("ascii")

    header = [string(), take(">i"), take(">i"), string(), string()]
    figures = {string(): {0: string, 5: lambda: take(">d")}[take(">i")]() for _ in range(take(">i"))}
    sent = take(">i")
    assert not datagram
    return header, figures, sent


@pytest.fixture
def listener():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(10)
        yield udp, f"127.0.0.1:{udp.getsockname()[1]}"


def test_apmon_gets_the_samples_of_the_log(tmp_path, listener):
    udp, address = listener
    result = metered(tmp_path, ["sleep", 0.25], "--apmon", address, "--apmon-password-file",
                     write(tmp_path / "password", "secret\n"), interval=0.1,
                     env={"SLURM_JOB_ID": 12, "SLURM_CPUS_ON_NODE": 2})
    for sequence, sample in enumerate(result.samples, 1):
        header, figures, sent = decode_apmon(udp.recv(8192))
        assert [header[0], *header[2:]] == ["v:2.2.8p:secret", sequence, "Jobs", "12"]
        assert abs(sent - sample["time"]) <= 1
        assert {"cpu_seconds", "memory_bytes", "booked_cores", "io_source"} < set(figures)
        for name, value in figures.items():
            rounding = 0.5 if name.endswith("per_second") else 0.001
            assert sample[name] == value or abs(sample[name] - value) <= rounding


def test_apmon_has_a_node_for_each_task(tmp_path, listener):
    udp, address = listener
    metered(tmp_path, ["true"], "--apmon", address, env=srun_task(3))
    assert decode_apmon(udp.recv(8192))[0][-1] == "123.0.3"


def test_refusing_listener_costs_a_warning(listener):
    udp, address = listener
    udp.close()
    assert_job_is_unharmed(started("--apmon", address, "--", *WAITER), "Connection refused")


def test_hung_sender_holds_up_neither_job_nor_log(tmp_path, listener):
    """Opening this password file blocks, at the step at which the name would be looked up."""
    os.mkfifo(tmp_path / "pipe")
    process = started("--apmon", listener[1], "--apmon-password-file", tmp_path / "pipe",
                      "--log", tmp_path / "log", "--", *WAITER)
    assert_job_is_unharmed(process, "sending is stuck")
    assert read_log(tmp_path / "log")[-1]["exit_status"] == 7


@pytest.mark.parametrize("words, message", [
    ("", "no command"), ("--interval 0 -- echo", "--interval"), ("--interval nan -- echo", "--interval"),
    ("--cores 1.5 -- echo", "--cores"), ("--memory 4000 -- echo", "--memory"),
    ("--walltime 1:30 -- echo", "--walltime"), ("--apmon host:x -- echo", "port"),
    ("--log -- echo", "--log needs a value"), ("--log", "--log needs a value"),
    ("--log a --summary a -- echo", "same file"), ("--colour -- echo", "'--colour'"),
    ("--log-limit 100 -- echo", "--log-limit"), ("--check echo", "no command")])
def test_wrong_usage_runs_nothing(words, message):
    done = meter(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
