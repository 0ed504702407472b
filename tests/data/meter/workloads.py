"""Jobs of known size: workloads.py NAME ARGUMENT..."""

import fcntl
import mmap
import os
import struct
import sys
import termios
import threading
import time

MIB = 1 << 20


def start(function, *args):
    pid = os.fork()
    if pid == 0:
        function(*args)
        os._exit(0)
    return pid


def in_batch(calls, as_orphans):
    """Runs the calls side by side. The pipe tells when orphans have ended, as wait() cannot."""
    done, running = os.pipe()
    for pid in [start(start, *call) if as_orphans else start(*call) for call in calls]:
        os.waitpid(pid, 0)
    os.close(running)
    os.read(done, 1)
    os.close(done)


def burn(seconds):
    while time.thread_time() < float(seconds):
        sum(range(2000))


def burners(count, seconds, kind):
    for _ in range(int(count) // 2):
        in_batch([(burn, seconds)] * 2, kind == "orphans")


def pinned_threads(seconds):
    """Uses the first core that it may, from a second thread, while the first sleeps on the last."""
    cores = sorted(os.sched_getaffinity(0))
    thread = threading.Thread(target=lambda: (os.sched_setaffinity(0, cores[:1]), burn(seconds)))
    os.sched_setaffinity(0, cores[-1:])
    thread.start()
    thread.join()


def allocate(mebibytes):
    block = mmap.mmap(-1, int(mebibytes) * MIB, mmap.MAP_PRIVATE)
    for _ in range(int(mebibytes)):
        block.write(b"x" * MIB)
    return block


def hold(mebibytes, seconds):
    with allocate(mebibytes):
        time.sleep(float(seconds))


def rank(size, path, count):
    """Holds 50 MiB and burns 0.25 s for each of `size`, until all `count` ranks have."""
    with allocate(50 * int(size)):
        burn(int(size) / 4)
        with open(path, "a") as file:
            file.write("x")
        while os.path.getsize(path) < int(count):
            time.sleep(0.1)
        time.sleep(0.5)


def workers(shared, count, each, kind):
    """Forks workers that only read the parent's memory, and all hold some of their own at once."""
    waiting, filled = os.pipe()

    def work():
        with allocate(each):
            os.write(filled, b"x")
            while fcntl.ioctl(waiting, termios.FIONREAD, bytes(4)) != struct.pack("i", int(count)):
                time.sleep(0.02)
            time.sleep(0.4)

    with allocate(shared):
        in_batch([(work,)] * int(count), kind == "orphans")


def await_samples(log, count=3):
    def lines():
        with open(log) as file:
            return file.read().count("\n")
    target = lines() + count
    while lines() < target:
        time.sleep(0.02)


def map_part(path, first, end):
    """Reads these MiB of a file through a shared mapping, a little at a time."""
    with open(path, "r+b") as file:
        segment = mmap.mmap(file.fileno(), 0)
    for at in range(int(first), int(end)):
        sum(segment[at * MIB:(at + 1) * MIB:mmap.PAGESIZE])
        time.sleep(0.002)
    return segment


def holder(path, mebibytes):
    with map_part(path, 0, mebibytes):
        print("ready", flush=True)
        sys.stdin.read()


def sharer(path, first, end, count, log):
    """Holds a part of the file until `count` of its kind do, and that has been sampled."""
    with map_part(path, first, end):
        for stage in "mapped", "sampled":
            with open(f"{log}.{stage}", "a") as file:
                file.write("x")
            while os.path.getsize(f"{log}.{stage}") < int(count):
                time.sleep(0.02)
            await_samples(log)


def sharers(path, mebibytes, kind, log):
    """Four processes map one file: all of it each, or for "parts" a quarter."""
    step = int(mebibytes) // 4
    spans = [(i * step, (i + 1) * step) if kind == "parts" else (0, mebibytes) for i in range(4)]
    calls = [(sharer, path, *span, 4, log) for span in spans]
    if kind == "programs":
        calls = [(os.execv, sys.executable, [sys.executable, "-IS", __file__, "sharer", *map(str, call[1:])])
                 for call in calls]
    in_batch(calls, False)


def first_thread_ends(mebibytes, log):
    def work():
        while open("/proc/self/stat").read().rpartition(")")[2].split()[0] != "Z":
            time.sleep(0.02)
        with allocate(mebibytes):
            await_samples(log)
        os._exit(0)

    import ctypes
    threading.Thread(target=work).start()
    ctypes.CDLL(None).pthread_exit(None)


def write(path, mebibytes):
    with open(path, "wb") as file:
        file.write(bytes(int(mebibytes) * MIB))
        file.flush()
        os.fsync(file.fileno())


def writers(directory, kind):
    """200 children write 4 MiB each, in batches of 20."""
    for batch in range(10):
        in_batch([(write, f"{directory}/{batch}.{i}", 4) for i in range(20)], kind == "orphans")


def crowd():
    """3 processes with 5 threads in all. Each has 10 descriptors beyond its streams."""
    for _ in range(10):
        os.open(os.devnull, os.O_RDONLY)
    pids = [start(time.sleep, 0.5) for _ in range(2)]
    for _ in range(2):
        threading.Thread(target=time.sleep, args=(0.5,)).start()
    for pid in pids:
        os.waitpid(pid, 0)


globals()[sys.argv[1]](*sys.argv[2:])
