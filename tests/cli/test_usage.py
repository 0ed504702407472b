"""The command line, the choice of backend, and `check`."""

import re

import pytest

from support import recordings
from support.program import DATA, GLUEQ, TOP, assert_fails, glueq, output, run, write

BUSY = DATA / "slurm/busy"


def commands():
    return re.findall(r"^  ([a-z]+) ", output("--help").split("Commands:")[1].split("\n\n")[0], re.M)


def test_version():
    version = re.search(r"AC_INIT\(\[glueq\], \[(.*?)\]", (TOP / "configure.ac").read_text())[1]
    assert output("--version") == f"glueq {version}\n"
    assert f"glueq ({version})" in (TOP / "contrib/packaging/debian/changelog").read_text()
    assert re.search(f"^Version: +{version}$", (TOP / "contrib/packaging/rpm/glueq.spec").read_text(), re.M)


def test_every_command_has_help():
    assert len(commands()) >= 17
    for command in commands():
        text = output(command, "--help")
        assert text.startswith(f"Usage: glueq {command}") and text == output("help", command)


def test_options_go_before_or_after_the_command():
    assert output(f"--replay={BUSY}", "xml") == output("xml", "--replay", BUSY)


@pytest.mark.parametrize("args, words", [
    (["statsu"], ["did you mean 'status'"]),
    (["json", "--glue", "1"], ["unknown option '--glue'"]),
    (["--confg", "file"], ["unknown option '--confg'; see glueq --help"]),
    (["--confg", "file", "xml"], ["unknown option '--confg'; see glueq xml --help"]),
    (["json", "more"], ["unexpected argument 'more'"]),
    (["record"], ["missing"]),
    (["--replay"], ["needs a value"]),
    (["--no-state=1"], ["takes no value"]),
    (["--timeout", "soon"], ["--timeout", "'soon'"]),
    (["--backend", "moab"], ["--backend", "slurm", "'moab'"]),
    (["-c", "/nonexistent/glueq.conf"], ["/nonexistent/glueq.conf", "No such file"]),
    (["send", "mail", "x"], ["apmon or ldap"]),
    (["send", "apmon", "127.0.0.1:99999"], ["99999"]),
])
def test_wrong_usage(args, words):
    assert_fails(glueq(*args, env={"PATH": "/nonexistent"}), *words, status=2)


def test_options_can_be_configured_and_the_command_line_wins(tmp_path):
    config = write(tmp_path / "conf", f"[scheduler]\nbackend = SLURM\nreplay = {DATA}/slurm/down\n")
    assert_fails(glueq("-c", config), "Unable to contact")
    assert glueq("-c", config, "--replay", BUSY).returncode == 0


def test_no_scheduler(tmp_path):
    assert_fails(glueq(env={"PATH": str(tmp_path)}), "no scheduler", str(tmp_path))


def test_several_schedulers_are_named(tmp_path):
    path = recordings.stand_ins(BUSY, tmp_path / "bin")
    for program in ("qstat", "qconf"):
        write(path / program, "#!/bin/sh\nexit 64\n").chmod(0o755)
    assert_fails(glueq(env={"PATH": str(path)}), "slurm, sge", status=2)
    assert glueq("--backend", "slurm", env={"PATH": str(path)}).returncode == 0


@pytest.mark.parametrize("words, offered", [
    ("glueq sta", "status statuscmd"), ("glueq --backend s", "slurm sge"), ("glueq status --al", "--all-vos"),
])
def test_bash_completion(words, offered):
    script = f"""source "$1"; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _glueq "$2"; echo "${{COMPREPLY[*]}}" """
    done = run("bash", "-c", script, "-", TOP / "contrib/bash-completion/glueq", GLUEQ)
    assert done.stdout == offered + "\n"


def test_the_example_configuration_is_valid_with_every_line_in_use(tmp_path):
    text = re.sub(r"^#(?=\S)", "", (TOP / "contrib/glueq.conf").read_text(), flags=re.M)
    assert "Draining" in output("-c", write(tmp_path / "conf", text), "--replay", BUSY)


def check(tmp_path, settings="", replace=lambda argv, output: None, args=(), env=None):
    path = recordings.stand_ins(BUSY, tmp_path / "bin", replace)
    config = write(tmp_path / "conf", f"[scheduler]\npath = {path}\n{settings}")
    return glueq("-c", config, *args, "check", env=env)


def test_check_of_a_sound_site(tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    done = check(tmp_path, "[vo all]\ngroups = *", args=("--state-dir", state))
    assert done.returncode == 0
    for words in ("slurm 22.05.8 answers in", "70 jobs", "empty environment too", "every job", "is writable"):
        assert re.search(f"^ok .*{words}", done.stdout, re.M)
    assert not list(state.iterdir())


def test_check_names_stray_groups_and_absent_queues(tmp_path):
    config = write(tmp_path / "conf", "[vo atlas]\n[vo cms]\n[queue lnog]\nhidden = yes")
    text = output("-c", config, "--replay", BUSY, "check")
    assert "no VO: alice (35), ops (2)" in text
    assert re.search(r"placeholders.*\n.*\[ce\]: .*site", text)
    assert "[queue lnog]" in text and "the nearest is long" in text


def test_check_finds_what_cron_lacks(tmp_path):
    def needs_variable(argv, output):
        return f'[ "$SLURM_CONF" ] || {{ echo no slurm.conf >&2; exit 1; }}; cat {output}'

    done = check(tmp_path, replace=needs_variable, env={"SLURM_CONF": "/x"})
    assert done.returncode == 1
    assert re.search("^problem .*cron.*no slurm.conf\n.*environment", done.stdout, re.M)
    assert check(tmp_path, "[environment]\nSLURM_CONF = /x", needs_variable).returncode == 0
    text = output("check", env={"PATH": str(tmp_path / "bin"), "SLURM_CONF": "/x"})
    assert f"set path = {tmp_path}/bin" in text and "no VO is configured" in text


def test_check_of_an_outage_and_a_bad_state_directory(tmp_path):
    done = glueq("--replay", DATA / "slurm/down", "--state-dir", tmp_path / "a/b", "check")
    assert done.returncode == 1 and "2 problems" in done.stderr
    assert "Unable to contact" in done.stdout and "not writable" in done.stdout


def test_check_of_files_that_other_accounts_need(tmp_path):
    config = write(tmp_path / "conf", "[snapshot]\nldap = ldapi://\n[ldap]\npassword_file = /nonexistent\n")
    config.chmod(0o600)
    options = ("-c", config, "--replay", BUSY, "--state-dir", tmp_path / "state", "check")
    text = glueq(*options).stdout
    for line in ("warning .*only its owner", "warning .*state is missing", "warning .*read /nonexistent",
                 "problem .*both bind_dn and password_file"):
        assert re.search(f"^{line}", text, re.M)
    (tmp_path / "state").mkdir(0o700)
    assert f"chmod 755 {tmp_path}/state" in glueq(*options).stdout


@pytest.mark.parametrize("call, verdict", [("-h %s -p %s", "warning"), ("-H ldap://%s:%s", "ok")])
def test_check_knows_the_broken_bdii(tmp_path, call, verdict):
    write(tmp_path / "bdii-update", f'os.popen("ldapadd -x -c {call}")').chmod(0o755)
    text = output("--replay", BUSY, "check", env={"PATH": str(tmp_path)})
    assert re.search(f"^{verdict} +{tmp_path}/bdii-update", text, re.M)


@pytest.mark.parametrize("args, needed", [(["ldif"], set()), (["status"], set()), (["xml"], {"libxml2"})])
def test_a_run_loads_only_the_large_libraries_that_it_needs(args, needed):
    done = glueq("--replay", DATA / "slurm/busy", *args, env={"LD_DEBUG": "files"})
    assert done.returncode == 0 and "libjansson" in done.stderr
    assert {name for name in ("libldap", "libxml2") if name in done.stderr} == needed
