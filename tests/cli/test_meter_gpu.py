"""Which GPUs glueq-meter reads, with a stand-in for nvidia-smi."""

import os
import shutil

import pytest

from support.meter import MIB, meter, metered, until_logged, warnings, with_files
from support.program import DATA, output, write

UUIDS = [line.split(", ")[1] for line in (DATA / "meter/gpu/figures.csv").read_text().splitlines()]
HAS_FIGURES = "gpu_age_seconds"


@pytest.fixture
def smi(tmp_path):
    """The stand-in's directory."""
    (tmp_path / "gpu").mkdir()
    for file in (DATA / "meter/gpu").iterdir():
        shutil.copyfile(file, tmp_path / "gpu" / file.name)
    (tmp_path / "gpu/nvidia-smi").chmod(0o755)
    return tmp_path / "gpu"


def on_path(smi, visible, **more):
    return {"PATH": f"{smi}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": visible, **more}


def run_until(smi, visible, text=HAS_FIGURES, then=":", **more):
    script = f"{until_logged(smi.parent, text)}; {then}"
    return metered(smi.parent, ["sh", "-c", script], env=on_path(smi, visible, **more), interval=0.02)


@pytest.mark.parametrize("visible, indices, mig", [
    ("1", [1], False),
    ("2,0", [2, 0], False),
    ("1,-1,0", [1], False),
    (UUIDS[1], [1], False),
    ("GPU-8f1d77e0,GPU-5d5ba0d6", [2, 0], False),
    ("MIG-c07e5a19-b4d2-5f68-91ab-7e3c6d08f254,MIG-41b2c9de", [2], True),
    (f"MIG-{UUIDS[2]}/1/0", [2], True),
])
def test_reads_only_the_visible_devices(smi, visible, indices, mig):
    run = run_until(smi, visible)
    uuids = [UUIDS[index] for index in indices]
    for record in run.samples[-1], run.summary:
        assert (record["gpu_indices"], record["gpu_uuids"]) == (indices, uuids)
        assert [(gpu["uuid"], gpu["mig"]) for gpu in record["gpus"]] == [(uuid, mig) for uuid in uuids]
    assert not any(sample["gpu_is_node_scoped"] for sample in run.samples)
    _, *queries = (smi / "calls").read_text().splitlines()
    assert {query.split(" -i ")[1] for query in queries} == {",".join(uuids)}
    assert not warnings(run.done.stderr)


TWICE = f'DetectedGPUs = "{UUIDS[0][:12]}, {UUIDS[0][:12]}"\n'


@pytest.mark.parametrize("visible, variables, shared", [
    ("0", {"SLURM_JOB_ID": 1, "SLURM_GPUS_ON_NODE": 1}, False),
    ("0", {"SLURM_JOB_ID": 1, "SLURM_SHARDS_ON_NODE": 1}, True),
    (UUIDS[0], {"SLURM_JOB_ID": 1, "SLURM_SHARDS_ON_NODE": 2}, True),
    ("0", {"SLURM_JOB_ID": 1, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 25}, True),
    ("0,1", {"SLURM_JOB_ID": 1, "SLURM_GPUS_ON_NODE": 1}, True),
    ("0", {"_CONDOR_JOB_AD": "RequestGPUs = 0.25\n"}, True),
    ("0", {"_CONDOR_SLOT": "slot1", "_CONDOR_MACHINE_AD": TWICE}, True),
    ("0", {"_CONDOR_SLOT": "slot1", "_CONDOR_MACHINE_AD": 'DetectedGPUs = "GPU-5d5b, GPU-8f6c"\n'}, False),
    ("2", {}, True), (UUIDS[2], {}, True), ("MIG-41b2c9de", {}, True)])
def test_card_that_others_may_use_is_marked_and_not_judged(smi, visible, variables, shared):
    run = run_until(smi, visible, **with_files(smi, variables))
    assert {gpu["shared"] for record in (run.samples[-1], run.summary) for gpu in record["gpus"]} == {shared}
    assert ("the whole card, with any other job" in run.done.stderr) == shared
    assert ("GPUs well booked" in run.done.stderr) != shared
    page = output("report", "--job", smi.parent / "log.ndjson")
    assert ("the whole card" in page, "GPUs well booked" in page) == (shared, not shared)


def test_idle_card_is_over_booked(smi):
    write(smi / "figures.csv", (smi / "figures.csv").read_text().replace(", 12,", ", 0,"))
    said = run_until(smi, "0,1", SLURM_JOB_ID=1, SLURM_GPUS_ON_NODE=2).done.stderr
    assert "GPUs over-booked" in said and " --gres=gpu:1" in said


def test_unset_reads_the_whole_node_and_keeps_peaks(smi):
    write(smi / "later.csv", (smi / "figures.csv").read_text().replace("87, 30210", "20, 31000"))
    run = run_until(smi, None, then=f"mv {smi}/later.csv {smi}/figures.csv; "
                    + until_logged(smi.parent, str(31000 * MIB)))
    assert all(sample["gpu_is_node_scoped"] for sample in run.samples)
    card = {"index": 0, "uuid": UUIDS[0], "name": "NVIDIA A100-SXM4-40GB", "mig": False}
    first, _, sliced = run.samples[-1]["gpus"]
    assert first == {**card, "utilization": 0.2, "memory_bytes": 31000 * MIB,
                     "memory_total_bytes": 40960 * MIB, "temperature_celsius": 66, "power_watts": 287.45}
    assert set(sliced) - set(card) == {"temperature_celsius", "power_watts"}
    peaks = run.summary["gpus"][0]
    assert (peaks["peak_utilization"], peaks["peak_memory_bytes"]) == (0.87, 31000 * MIB)
    assert 0.2 < peaks["mean_utilization"] < 0.87
    assert "any other job" in run.done.stderr


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_hidden_gpus_never_start_nvidia_smi(smi, visible):
    run = run_until(smi, visible, "sample", then="sleep 0.1")
    assert not (smi / "calls").exists()
    assert all((s["gpu_is_node_scoped"], s["gpu_indices"]) == (False, []) for s in run.samples)


@pytest.mark.parametrize("visible, indices, words", [
    ("0,7,1", [0], "'7' in CUDA_VISIBLE_DEVICES matches no GPU"), ("GPU-8f", [], "several GPUs")])
def test_unclear_entry_ends_the_list(smi, visible, indices, words):
    run = run_until(smi, visible, "gpu_indices")
    assert run.summary["gpu_indices"] == indices
    assert words in run.done.stderr


@pytest.mark.parametrize("order, count", [(None, 1), ("PCI_BUS_ID", 0)])
def test_indices_among_mixed_cards_are_doubted(smi, order, count):
    write(smi / "listing.txt", (smi / "listing.txt").read_text().replace("A100-SXM4-40GB", "T4", 1))
    assert len(warnings(run_until(smi, "1", CUDA_DEVICE_ORDER=order).done.stderr)) == count


def test_hung_nvidia_smi_holds_nothing_up_and_is_not_counted(smi):
    write(smi / "nvidia-smi", "#!/bin/sh\nsleep 300 &\nsleep 300\n")
    # One process, which ends once there are ten samples.
    script = "n=0; until [ $n -ge 10 ]; do n=0; while read -r line; do n=$((n + 1)); done <$0; done"
    job = ["sh", "-c", script, write(smi.parent / "log.ndjson", "")]
    run = metered(smi.parent, job, env=on_path(smi, "0"), interval=0.02)
    assert len(run.samples) >= 10 and warnings(run.done.stderr) == []
    assert run.summary["peak_processes"] == 1 and "gpus" not in run.summary


def test_failure_drops_the_old_figures_with_one_warning(smi):
    write(smi / "broken", "#!/bin/sh\necho >>${0%/*}/tries\necho 'NVML: GPU is lost'\nexit 15\n").chmod(0o755)
    run = run_until(smi, "0", then=f": >{smi}/tries; mv {smi}/broken {smi}/nvidia-smi; "
                    f"until [ $(wc -l <{smi}/tries) -ge 3 ]; do sleep 0.02; done")
    assert warnings(run.done.stderr) == [
        "glueq-meter: warning: no GPU figures: nvidia-smi failed: NVML: GPU is lost"]
    assert "utilization" not in run.samples[-1]["gpus"][0]
    assert run.summary["gpus"][0]["peak_utilization"] == 0.87


@pytest.mark.parametrize("visible, count", [(None, 0), ("0", 1)])
def test_missing_nvidia_smi_matters_only_to_a_job_with_gpus(tmp_path, visible, count):
    done = meter("--check", env={"PATH": tmp_path, "CUDA_VISIBLE_DEVICES": visible})
    assert "no working nvidia-smi" in done.stdout
    assert (done.returncode, len(warnings(done.stderr))) == (0, count)


def test_check_names_the_gpus(smi):
    assert f"the job's: 1 ({UUIDS[1]})\n" in meter("--check", env=on_path(smi, "GPU-8f6c41a2")).stdout
