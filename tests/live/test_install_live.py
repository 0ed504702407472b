"""The three ways to install, each ending in the main job outside the checkout."""

import os
import shlex

import pytest

from support import recordings, truth
from support.program import BUILD, DATA, TOP, run, write

BUSY = DATA / "slurm/busy"
QUICK = {"MAKEFLAGS": f"-j{os.cpu_count()}", "CFLAGS": "-O0"}


def shell(script, cwd, env=None, wrapper=()):
    done = run(*wrapper, "bash", "-euo", "pipefail", "-c", script, cwd=cwd, env=env, timeout=1800)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    path = tmp_path_factory.mktemp("dist")
    shell(f"make -s dist && mv glueq-*.tar.gz {shlex.quote(str(path))}", BUILD)
    return next(path.iterdir())


def test_configure_and_make_install_from_the_tarball(tarball, tmp_path):
    shell(f"""tar -xf {tarball}; cd glueq-*/
        ./configure -q --prefix={tmp_path}/prefix; make -s install; cd ..; rm -r glueq-*/""", tmp_path, QUICK)
    programs = tmp_path / "prefix/bin"
    truth.assert_true(
        BUSY / "truth.tsv",
        lambda form: run(programs / "glueq", "-c", os.devnull, "--replay", BUSY, form, cwd="/"))
    assert run(programs / "glueq-meter", "--", "sh", "-c", "exit 7", cwd=tmp_path).returncode == 7


def test_bootstrap_run_in_a_git_clone(tmp_path):
    shell(f"git -c safe.directory='*' clone -q {shlex.quote(str(TOP))} clone", tmp_path)
    shown = shell("clone/bootstrap run", tmp_path, {**QUICK, "BUILD_DIR": ""})
    table, ldif = shown.split("$ glueq ldif\n")
    assert "Production" in table and truth.read_ldif(ldif)["long"]["WaitingJobs"] == "35"


def test_debian_packages(tarball, tmp_path):
    options = {"DEB_BUILD_OPTIONS": f"nocheck noopt parallel={os.cpu_count()}"}
    shell(f"{shlex.quote(str(TOP))}/contrib/packaging/build-deb {tarball} .", tmp_path, options)
    assert shell("dpkg-deb -f glueq-meter_*.deb Depends", tmp_path).split()[::3] == ["libc6"]

    # Overlays keep the packages, their account and their files off this machine.
    recordings.stand_ins(BUSY, tmp_path / "bin")
    write(tmp_path / "five-lines", "[ce]\nhost = ce.example.org\nsite = TEST\n[vo atlas]\ngroups = 61001\n")
    ldif = shell(f"""
        mkdir layers; mount -t tmpfs tmpfs layers
        for top in etc usr var; do
            mkdir layers/$top layers/$top.work
            layer=$PWD/layers/$top
            mount -t overlay -o lowerdir=/$top,upperdir=$layer,workdir=$layer.work none /$top
        done
        mount -t tmpfs -o mode=755 tmpfs /run
        dpkg -i glueq_*.deb glueq-meter_*.deb >&2
        test -z "$(dpkg -L glueq | grep md.gz)"
        test -L /etc/systemd/system/timers.target.wants/glueq.timer
        cp -r bin /usr/local/scheduler; sed -i s,{tmp_path}/bin,/usr/local/scheduler,g /usr/local/scheduler/s*
        cat five-lines >>/etc/glueq.conf
        printf '[scheduler]\\npath = /usr/local/scheduler\\n[snapshot]\\nmax_age = 1h\\n' >>/etc/glueq.conf
        cd /
        runuser -u glueq -- env -i $(sed -n s/^ExecStart=//p /lib/systemd/system/glueq.service) >&2
        test -d /var/lib/glueq/history
        rm -r /usr/local/scheduler
        runuser -u nobody -- env -i /usr/share/glueq/bdii/glueq-provider
        dpkg --purge glueq glueq-meter >&2
        test -d /var/lib/glueq/history
        """, tmp_path, wrapper=["unshare", "--mount", "--net"])
    published = truth.read_ldif(ldif)
    assert (published["long"]["RunningJobs"], published["long"]["FreeCPUs"]) == ("4", "4")
    assert "GlueVOViewLocalID=atlas,GlueCEUniqueID=ce.example.org" in ldif
