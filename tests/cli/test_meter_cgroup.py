"""Which cgroups glueq-meter takes for the job's, on constructed trees of every known layout."""

import os
import shutil

import pytest

from support.meter import MIB, meter, metered, srun_task, until_logged, with_files
from support.program import DATA, output, write

FILES = DATA / "meter/cgroup"
APART = ["cpu", "cpuacct", "memory", "blkio", "cpuset"]
JOINED = ["cpu,cpuacct", "memory", "blkio", "cpuset"]
V2 = [""]

PBS = {"PBS_JOBID": "12345.server"}
SLURM = {"SLURM_JOB_ID": "123"}
CONDOR = {"_CONDOR_SLOT": "slot1_1"}
SLOT = "_var_lib_condor_execute_slot1_1@wn01.example.org"
SGE = {"JOB_ID": "77", "SGE_TASK_ID": "undefined"}
SLURM_V1 = "/slurm/uid_1000/job_123"
SLURM_V2 = "/system.slice/slurmstepd.scope/job_123"

# The hierarchies, the environment, the job's cgroup, and the meter's place below it.
LAYOUTS = {
    "pbs v1": (JOINED, PBS, "/pbs_jobs.service/jobid/12345.server", ""),
    "pbs v1, own prefix": (JOINED, PBS, "/pbspro.service/jobid/12345.server", ""),
    "pbs v1, old": (APART, PBS, "/pbspro/12345.server", ""),
    "pbs v2": (V2, PBS, "/pbs_jobs.service/jobs/12345.1", "/1"),
    "pbs v2, plain": (V2, PBS, "/pbs_jobs.service/jobs/12345", ""),
    "pbs v2, array": (V2, {"PBS_JOBID": "12345[7].server"}, "/pbs_jobs.service/jobs/12345.7", ""),
    "slurm v1": (JOINED, SLURM, SLURM_V1, "/step_batch/task_0"),
    "slurm v1, by node": (APART, SLURM, "/slurm_wn01/uid_1000/job_123", "/step_0"),
    "slurm v2": (V2, SLURM, SLURM_V2, "/step_0/user/task_0"),
    "slurm v2, by node": (V2, SLURM, "/system.slice/wn01_slurmstepd.scope/job_123", "/step_0/user/task_0"),
    "slurm v2, sluid": (V2, {**SLURM, "SLURM_JOB_SLUID": "s8FXJ2K4M0QW01"},
                        "/system.slice/slurmstepd.scope/s8FXJ2K4M0QW01", "/step_batch/user/task_0"),
    "condor v1": (JOINED, CONDOR, f"/htcondor/condor{SLOT}", ""),
    "condor v2": (V2, CONDOR, f"/system.slice/htcondor/condor{SLOT}", ""),
    "condor v2, slice": (V2, CONDOR, f"/system.slice/htcondor/{SLOT}.slice", f"/{SLOT}.scope"),
    "lsf v1": (JOINED, {"LSB_JOBID": "501"}, "/lsf/cluster1/job.501.1234.1700000000", ""),
    "lsf v2": (V2, {"LSB_JOBID": "501"}, "/lsf/cluster1/job.501.1234.1700000000", "/task"),
    "altair grid engine": (JOINED, SGE, "/UGE/77.1", ""),
    "son of grid engine": (APART, {**SGE, "SGE_TASK_ID": "4"}, "/sge/77.4", "/0"),
}

# What the files under before/ and after/ come to.
CPU = {"cpu_source": "cgroup", "cgroup_cpu_seconds": 7.5, "cpu_seconds": 7.5, "cpu_user_seconds": 6,
       "cpu_system_seconds": 1.5}
MEMORY = {"memory_source": "cgroup", "peak_memory_source": "cgroup", "peak_memory_bytes": 1024 * MIB,
          "peak_cgroup_memory_bytes": 900 * MIB, "peak_memory_anon_bytes": 600 * MIB,
          "peak_memory_cache_bytes": 300 * MIB, "peak_swap_bytes": 64 * MIB, "cgroup_oom_kills": 0,
          "cgroup_memory_limit_bytes": 4096 * MIB, "booked_memory_bytes": 4096 * MIB,
          "memory_efficiency": 0.25}
IO = {"io_source": "cgroup", "io_ops_source": "cgroup", "io_read_bytes": 300 * MIB,
      "io_write_bytes": 600 * MIB, "cgroup_io_write_bytes": 600 * MIB, "io_read_ops": 130,
      "io_write_ops": 260}


class Node:
    """A tree for --sysroot. A hierarchy is named by its controllers, and v2 by none."""

    def __init__(self, directory):
        self.directory, self.root = directory, directory / "root"
        (self.root / "proc/self").mkdir(parents=True)
        self.cgroups, self.mounts, self.steps = [], ["22 1 8:1 / / rw - ext4 /dev/sda1 rw"], []

    def add(self, hierarchy, job, below="", mount_root="/", without=()):
        point = f"/sys/fs/cgroup {hierarchy}"
        kind, files = (f"cgroup cgroup rw,{hierarchy}", "v1") if hierarchy else ("cgroup2 cgroup2 rw", "v2")
        escaped = point.replace(" ", r"\040")
        self.cgroups.append(f"{len(self.mounts) if hierarchy else 0}:{hierarchy}:{job}{below}")
        self.mounts.append(f"30 22 0:26 {mount_root} {escaped} rw,nosuid shared:9 - {kind}")
        group = self.root / point[1:] / job.removeprefix(mount_root).lstrip("/")
        (group / below[1:]).mkdir(parents=True)
        for moment, prefix in ("before", ""), ("after", "next."):
            for file in (FILES / files / moment).iterdir():
                if not file.name.startswith(tuple(without)):
                    shutil.copyfile(file, group / (prefix + file.name))
        self.steps.append(f"(cd '{group}' && for f in next.*; do mv $f ${{f#next.}}; done)")
        return group

    def flags(self):
        write(self.root / "proc/self/cgroup", "\n".join(self.cgroups) + "\n")
        write(self.root / "proc/self/mountinfo", "\n".join(self.mounts) + "\n")
        return "--sysroot", self.root

    def run(self, env, *last_steps, interval=100):
        script = "; ".join([*self.steps, *last_steps])
        return metered(self.directory, ["sh", "-c", script], *self.flags(), env=env, interval=interval)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def holds(record, expected):
    assert {key: record.get(key) for key in expected} == expected


def cgroup_keys(run):
    return {key for record in (*run.samples, run.summary) for key in record if "cgroup_" in key}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_the_cgroup_of_the_whole_job(node, layout):
    hierarchies, env, job, below = LAYOUTS[layout]
    for hierarchy in hierarchies:
        node.add(hierarchy, job, below)
    run = node.run(env)
    holds(run.summary, {**CPU, **MEMORY, **IO, "booked_cores": 4})
    assert run.summary["cpu_per_core_source"] == ("threads" if hierarchies == V2 else "cgroup")
    assert "warning" not in run.done.stderr


@pytest.mark.parametrize("env, path", [
    ({}, SLURM_V2),
    (SLURM, "/"),
    (SLURM, "/system.slice/slurmd.service"),
    (SLURM, "/slurm/uid_123/job_1234/step_123"),
    (SLURM, "/slurm/uid_1000/job_12"),
    (PBS, "/pbs_jobs.service/jobid/12345.server2"),
    (PBS, "/pbs_jobs.service/jobs/123456.1"),
    (PBS, "/docker/12345"),
    ({"PBS_JOBID": "12345[7].server"}, "/pbs_jobs.service/jobs/12345.8"),
    ({"PBS_JOBID": "12345[7].server"}, "/pbs_jobs.service/jobs/12345"),
    (CONDOR, "/htcondor/condor_execute_slot1_10@wn01"),
    ({"_CONDOR_SLOT": "slot1"}, "/htcondor/condor_execute_slot1_1@wn01"),
    ({"LSB_JOBID": "50"}, "/lsf/cluster1/job.501.50.1700000000"),
    (SGE, "/UGE/777.1"),
    ({**SGE, "SGE_TASK_ID": "4"}, "/sge/77.41"),
])
def test_leaves_the_cgroups_of_others_alone(node, env, path):
    node.add("", path)
    run = node.run(env)
    assert not cgroup_keys(run)
    holds(run.summary, {"cpu_source": "processes", "memory_source": "processes", "booked_cores": None})


PILOTS = "/htcondor/condor_var_lib_condor_execute_slot1_2@wn01.example.org"
INSIDE = "/var/lib/condor/execute/dir_7/glide/execute/dir_99"


@pytest.mark.parametrize("name, scratch, path, owned", [
    ("slot1_2@wn01.example.org", "/var/lib/condor/execute/dir_7", PILOTS, True),
    ("slot1_2@wn01.example.org", "/srv", PILOTS + ".slice", True),
    ("slot1_2@wn01.example.org", "/srv", "/htcondor/condor_execute_slot1_2", True),
    ("slot1_2@glidein_47@wn01.example.org", "/srv", PILOTS, False),
    ("slot1_2@glidein_47@wn01.example.org", "/srv", "/htcondor/condor_execute_slot1_2", False),
    ("slot1_2@wn01", "/srv", PILOTS, False),
    ("slot1_2@wn01.example.org", INSIDE, PILOTS, False),
    ("slot1_2@glidein_47@wn01", INSIDE,
     PILOTS + ".slice/_var_lib_condor_execute_dir_7_glide_execute_slot1_2@glidein_47@wn01.slice", True)])
def test_payload_takes_no_cgroup_but_its_own(node, name, scratch, path, owned):
    node.add("", path)
    env = {"_CONDOR_SLOT": "slot1_2", "_CONDOR_MACHINE_AD": f'Name = "{name}"\n',
           "_CONDOR_SCRATCH_DIR": scratch}
    summary = node.run(with_files(node.directory, env)).summary
    assert summary.get("cgroup_cpu_seconds") == (7.5 if owned else None)


@pytest.mark.parametrize("hierarchies, own, below, count", [
    (V2, SLURM_V2 + "/step_0/user/task_0", "", 4), (JOINED, SLURM_V1 + "/step_0/task_0", "", 4),
    (JOINED, SLURM_V1 + "/step_0", "", 1), (V2, SLURM_V2 + "/step_0", "/user/task_special", 1)])
def test_task_reads_its_own_cgroup(node, hierarchies, own, below, count):
    for hierarchy in hierarchies:
        node.add(hierarchy, own, below)
    holds(node.run(srun_task(0, count)).summary, {**CPU, **IO, "peak_memory_bytes": 1024 * MIB})


@pytest.mark.parametrize("env, below", [
    (srun_task(0), "/step_0/user/task_special"),
    ({**SLURM, "OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}, "/step_batch/user/task_0"),
    (srun_task(0, 1, PMI_RANK=0, MPI_LOCALNRANKS=2), "/step_0/user/task_0")])
def test_task_without_a_cgroup_counts_its_processes_and_sees_a_kill(node, env, below):
    group = node.add("", SLURM_V2, below)
    for file in group.glob("*.*"):
        shutil.copy(file, group / below[1:])
    run = node.run(env, f"echo oom_kill 2 >'{group}/memory.events'", "kill -9 $$")
    holds(run.summary, {"cpu_source": "processes", "memory_source": "processes", "io_source": "processes",
                        "exit_reason": "out_of_memory", "cgroup_memory_limit_bytes": 4096 * MIB})
    assert "cpu (shared with other tasks)" in run.done.stderr


def test_job_that_only_reads_files_is_not_short_of_memory(node):
    group = node.add("", SLURM_V2)
    for name, text in (("current", 4095 * MIB), ("peak", 4096 * MIB), ("swap.current", 0),
                       ("stat", f"anon {90 * MIB}\nfile {3900 * MIB}\nshmem {10 * MIB}")):
        write(group / f"next.memory.{name}", f"{text}\n")
    run = node.run(SLURM)
    assert run.summary["memory_needed_bytes"] == 100 * MIB
    for said in run.done.stderr, output("report", "--job", node.directory / "log.ndjson"):
        assert "memory over-booked" in said.lower() and "--mem=128M" in said
    assert "100 MiB needed, 2% of the 4.0 GiB booked" in run.done.stderr


def test_judges_each_controller_and_notes_a_foreign_one_once(node):
    for hierarchy in JOINED:
        foreign = hierarchy == "blkio"
        node.add(hierarchy, "/system.slice/pbs.service" if foreign else "/pbspro/12345.server")
    run = node.run(PBS, until_logged(node.directory, '"cpu_seconds":7.5'), "sleep 0.1", interval=0.02)
    holds(run.summary, {**CPU, "memory_source": "cgroup", "io_source": "processes",
                        "io_ops_source": "syscalls"})
    assert list(run.summary["peak_cpu_per_core"]) == ["2"]
    assert run.summary["io_write_bytes"] < 10 * MIB
    assert not [key for key in cgroup_keys(run) if "_io_" in key]
    assert run.done.stderr.count("blkio") == 1 and "cpuacct" not in run.done.stderr

    rows = dict(line.split(None, 1) for line in meter("--check", *node.flags(), env=PBS).stdout.splitlines())
    assert rows["job"] == "pbs 12345.server"
    assert rows["booked"] == "cores 4, memory 4.0 GiB, walltime unknown"
    assert rows["memory"].startswith("owned: using cgroup v1") and rows["memory"].endswith("/12345.server")
    assert rows["blkio"] == "not this job's (cgroup v1 /system.slice/pbs.service): using per-process counters"


def test_hybrid_host_takes_what_each_version_has(node):
    node.add("memory", SLURM_V1)
    node.add("cpu,cpuacct", "/")
    node.add("", SLURM_V1, without=["memory", "io", "cpuset"])
    run = node.run(SLURM)
    holds(run.summary, {**CPU, **MEMORY, "io_source": "processes"})
    assert "io (not enabled for this job)" in run.done.stderr


def test_container_that_mounts_a_part_of_the_hierarchy(node):
    node.add("memory", SLURM_V1, "/step_0", mount_root="/slurm/uid_1000")
    node.add("cpuacct", SLURM_V1, "/step_0", mount_root=SLURM_V1 + "/step_0")
    run = node.run(SLURM)
    holds(run.summary, {**MEMORY, "cpu_source": "processes"})
    assert "cpuacct (not mounted here)" in run.done.stderr


def test_peak_is_sampled_when_the_kernel_keeps_none(node):
    node.add("", SLURM_V2, without=["memory.peak", "memory.swap"])
    holds(node.run(SLURM).summary, {"peak_memory_bytes": 900 * MIB, "peak_memory_source": "samples",
                                    "cgroup_memory_peak_bytes": None, "peak_swap_bytes": None})


def test_peak_of_an_earlier_command_is_not_this_ones(node):
    group = node.add("", SLURM_V2, without=["memory.peak"])
    write(group / "memory.peak", f"{3000 * MIB}\n")
    holds(node.run(SLURM).summary, {"peak_memory_bytes": 900 * MIB, "peak_memory_source": "samples",
                                    "cgroup_memory_peak_bytes": 3000 * MIB})


@pytest.mark.parametrize("hierarchy, name, unlimited", [
    ("", "memory.max", "max"), ("memory", "memory.limit_in_bytes", "9223372036854771712")])
def test_limit_above_the_job_binds_it_but_is_no_booking(node, hierarchy, name, unlimited):
    group = node.add(hierarchy, SLURM_V1)
    write(group / name, unlimited + "\n")
    write(group.parents[1] / name, f"{8192 * MIB}\n")
    holds(node.run(SLURM).summary, {"cgroup_memory_limit_bytes": 8192 * MIB, "booked_memory_bytes": None})


@pytest.mark.parametrize("kills, end, reason", [
    (2, "kill -9 $$", "out_of_memory"), (2, "exit 137", "out_of_memory"), (2, "exit 0", "exit"),
    (2, "kill -TERM $$", "signal"), (1, "kill -9 $$", "signal")])
def test_out_of_memory_needs_a_kill_during_this_command(node, kills, end, reason):
    group = node.add("", SLURM_V2)
    run = node.run(SLURM, f"echo oom_kill {kills} >'{group}/memory.events'", end)
    assert run.summary["exit_reason"] == reason


def test_v1_counts_a_kill_only_in_the_victims_own_cgroup(node):
    group = node.add("memory", SLURM_V1, "/step_0/task_0")
    run = node.run(SLURM, f"echo oom_kill 1 >'{group}/step_0/task_0/memory.oom_control'", "kill -9 $$")
    holds(run.summary, {"exit_reason": "out_of_memory", "cgroup_oom_kills": 1})


def test_unreadable_files_leave_the_figures_to_the_processes(node):
    group = node.add("", SLURM_V2)
    for file in group.glob("next.*"):
        file.write_bytes(b"usage_usec 99999999999999999999999\n\xff rbytes=-1")
    holds(node.run(SLURM).summary, {"cpu_source": "processes", "memory_source": "processes",
                                    "io_source": "processes"})


def block_devices(root, devices):
    """{name: (number, the devices beneath)} as /sys shows them. A partition is DISK/PARTITION."""
    (root / "sys/dev/block").mkdir(parents=True)
    for name, (number, lower) in devices.items():
        directory = root / "sys/devices/block" / name
        (directory / ("holders" if "/" in name else "slaves")).mkdir(parents=True)
        write(directory / "dev", number + "\n")
        (root / "sys/dev/block" / number).symlink_to(directory)
        for other in lower:
            (directory / "slaves" / other.split("/")[-1]).symlink_to(f"../../{other}")


DISKS = {"sda": ("8:0", []), "sda/sda2": ("8:2", []), "sdb": ("8:16", [])}
# The devices above the disks, the MiB charged to each device, and the MiB that the job wrote.
STACKS = {
    "two disks": ({}, {"8:0": 300, "8:16": 200}, 500),
    "volume on a disk": ({"dm-0": ("253:0", ["sda"])}, {"8:0": 300, "253:0": 300}, 300),
    "volume on a partition": ({"dm-0": ("253:0", ["sda/sda2"])}, {"253:0": 300, "8:0": 300}, 300),
    "volume and plain partition": ({"dm-0": ("253:0", ["sda/sda2"])}, {"253:0": 300, "8:0": 500}, 500),
    "two volumes": ({"dm-0": ("253:0", ["sda"]), "dm-1": ("253:1", ["sda"])},
                    {"253:0": 300, "253:1": 100, "8:0": 400}, 400),
    "stripes": ({"md0": ("9:0", ["sda", "sdb"])}, {"9:0": 300, "8:0": 150, "8:16": 150}, 300),
    "volume on a mirror": ({"md0": ("9:0", ["sda/sda2", "sdb"]), "dm-0": ("253:0", ["md0"])},
                           {"253:0": 300, "9:0": 300, "8:0": 300, "8:16": 300}, 300),
    "middle not charged": ({"dm-0": ("253:0", ["sda"]), "dm-1": ("253:1", ["dm-0"])},
                           {"253:1": 300, "8:0": 300}, 300),
    "only the disk charged": ({"dm-0": ("253:0", ["sda"])}, {"253:0": 0, "8:0": 300}, 300),
}


@pytest.mark.parametrize("hierarchy", ["", "blkio"], ids=["v2", "v1"])
@pytest.mark.parametrize("stack", STACKS)
def test_io_counts_once_on_stacked_devices(node, stack, hierarchy):
    upper, charged, written = STACKS[stack]
    block_devices(node.root, {**DISKS, **upper})
    group = node.add(hierarchy, SLURM_V1)
    name, line = (("blkio.throttle.io_service_bytes_recursive", "{0} Read {1}\n{0} Write {2}\n") if hierarchy
                  else ("io.stat", "{0} rbytes={1} wbytes={2} rios=1 wios=1\n"))
    write(group / name, line.format("8:0", 0, 0))
    write(group / f"next.{name}",
          "".join(line.format(at, n * MIB // 2, n * MIB) for at, n in charged.items()))
    holds(node.run(SLURM).summary, {"io_read_bytes": written * MIB // 2, "io_write_bytes": written * MIB})


def test_io_of_an_image_counts_once(node):
    image = write(node.directory / "image", "")
    disk = f"{os.major(image.stat().st_dev)}:{os.minor(image.stat().st_dev)}"
    block_devices(node.root, {"sda": (disk, []), "loop9": ("7:999", [])})
    (node.root / "sys/devices/block/loop9/loop").mkdir()
    write(node.root / "sys/devices/block/loop9/loop/backing_file", f"{image}\n")
    group = node.add("", SLURM_V2)
    write(group / "io.stat", "")
    write(group / "next.io.stat", f"7:999 rbytes={300 * MIB}\n{disk} rbytes={300 * MIB}\n")
    holds(node.run(SLURM).summary, {"io_read_bytes": 300 * MIB})


def test_network_counts_each_packet_once(node):
    def table(factor):
        rows = [f"{name:>6}:{1000 * factor} {10 * factor} 0 0 0 0 0 0 {500 * factor} {factor} 0 0 0 0 0 0\n"
                for name in ("lo", "eth0", "eth1", "bond0")]
        return "Inter-|   Receive  |  Transmit\n face |bytes    packets|bytes    packets\n" + "".join(rows)

    for path in "proc/net", "sys/class/net/eth0/device", "sys/class/net/eth1/device":
        (node.root / path).mkdir(parents=True)
    now, later = write(node.root / "proc/net/dev", table(1)), write(node.root / "later", table(4))
    holds(node.run({}, f"mv {later} {now}").summary,
          {"net_rx_bytes": 6000, "net_rx_packets": 60, "net_tx_bytes": 3000, "net_tx_packets": 6})
