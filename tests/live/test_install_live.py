"""The three ways to install, each ending in the main job outside the checkout."""

import os
import shlex

import pytest

from support import recordings, truth
from support.manual import links
from support.program import BUILD, DATA, TOP, run, write

BUSY = DATA / "slurm/busy"
FIVE_LINES = "[ce]\nhost = ce.example.org\nsite = TEST\n[vo atlas]\ngroups = 61001\n"
QUICK = {"MAKEFLAGS": f"-j{os.cpu_count()}", "CFLAGS": "-O0"}


def shell(script, cwd, env=None, wrapper=()):
    done = run(*wrapper, "bash", "-euo", "pipefail", "-c", script, cwd=cwd, env=env, timeout=1800)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def assert_published(ldif):
    published = truth.read_ldif(ldif)
    assert (published["long"]["RunningJobs"], published["long"]["FreeCPUs"]) == ("4", "4")
    assert "GlueVOViewLocalID=atlas,GlueCEUniqueID=ce.example.org" in ldif


def assert_manual_is_whole(share):
    """The developers' pages are left out, as they link to the sources."""
    pages = [share / "doc/glueq/README.md", *(share / "doc/glueq/docs").glob("*.md")]
    assert {page.name for page in pages} == {page.name for page in (TOP / "docs").glob("*.md")}
    assert not [(page, path) for page in pages for path, _ in links(page) if not path.exists()]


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


def test_a_clone_by_url_runs_and_installs(tmp_path):
    shell(f"git -c safe.directory='*' clone -q {TOP.as_uri()} clone", tmp_path)
    settings = {**QUICK, "BUILD_DIR": "", "CONFIGURE_FLAGS": f"--prefix={tmp_path}/prefix"}
    table, ldif = shell("clone/bootstrap run", tmp_path, settings).split("$ glueq ldif\n")
    assert "Production" in table and truth.read_ldif(ldif)["long"]["WaitingJobs"] == "35"

    shell("make -s -C clone/build install; rm -rf clone", tmp_path)
    prefix, scheduler = tmp_path / "prefix", recordings.stand_ins(BUSY, tmp_path / "bin")
    config = write(tmp_path / "conf", f"{FIVE_LINES}[scheduler]\npath = {scheduler}\n")
    assert_published(shell(
        f"env -i PATH={prefix}/bin {prefix}/share/glueq/bdii/glueq-provider --no-state -c {config}", "/"))
    assert_manual_is_whole(prefix / "share")


def test_debian_packages(tarball, tmp_path):
    options = {"DEB_BUILD_OPTIONS": f"nocheck noopt parallel={os.cpu_count()}"}
    shell(f"{shlex.quote(str(TOP))}/contrib/packaging/build-deb {tarball} .", tmp_path, options)
    assert shell("dpkg-deb -f glueq-meter_*.deb Depends", tmp_path).split()[::3] == ["libc6"]
    shell("dpkg-deb -x glueq_*.deb files", tmp_path)
    assert_manual_is_whole(tmp_path / "files/usr/share")

    # Overlays keep the packages, their account and their files off this machine.
    recordings.stand_ins(BUSY, tmp_path / "bin")
    write(tmp_path / "five-lines", FIVE_LINES)
    ldif = shell(f"""
        mkdir layers; mount -t tmpfs tmpfs layers
        for top in etc usr var; do
            mkdir layers/$top layers/$top.work
            layer=$PWD/layers/$top
            mount -t overlay -o lowerdir=/$top,upperdir=$layer,workdir=$layer.work none /$top
        done
        mount -t tmpfs -o mode=755 tmpfs /run
        dpkg -i glueq_*.deb glueq-meter_*.deb >&2
        test "$(cd /; glueq-meter -- echo metered)" = metered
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
    assert_published(ldif)
