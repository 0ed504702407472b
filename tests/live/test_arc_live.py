"""ARC's own client and broker, reading glueq through a real BDII."""

import shutil

import pytest
from support import labs
from support.glue import BUSY, SITE, VO_SECTIONS
from support.program import TOP, output, run, write

URL = "ldap://127.0.0.1:2170/o=glue"
CE = "flavour = arc\nendpoints = ce2.example.org\nsoftware = ENV/PROXY, APPS/HEP/ROOT-6.30\nhepscore23 = 16\n"
ALL = "closed long ops paused retiring short"  # the broker ignores a share's state
MATCHES = {
    "(count=4)": ALL,
    "(count=12)": "long short",  # the others have 4 or 8 CPUs
    "(count=60)": "",  # the cluster has 67 that are up, and no queue has
    "(memory=48000)": ALL,  # two nodes have 64000 MB, and the broker does not ask whose they are
    "(memory=65000)": "",
    "(walltime=2000)": "long",  # minutes
    "(runtimeenvironment=ENV/PROXY)": ALL,
    '(runtimeenvironment>="APPS/HEP/ROOT-6.28")': ALL,
    '(runtimeenvironment>="APPS/HEP/ROOT-6.32")': "",
}


@pytest.fixture(scope="module")
def client():
    """Runs a command beside the BDII. ARC wants a credential, and does not use it."""
    with labs.lab("bdii") as lab:
        home = lab.directory
        lab.control("up")
        config = write(home / "glueq.conf", SITE + CE + VO_SECTIONS)
        write(home / "gip/ldif/glueq.ldif", output("-c", config, "--replay", BUSY, "ldif"))
        lab.control("update")
        lab.control("update")
        made = run("openssl", "req", "-x509", "-nodes", "-subj", "/CN=user", "-keyout", home / "key")
        assert made.returncode == 0, made.stderr
        write(home / "proxy", made.stdout + (home / "key").read_text()).chmod(0o600)
        shutil.copy(TOP / "tests/live/arc/match.py", home)
        write(home / "client.conf", "")

        def inside(*command):
            done = lab.run("env", "-C", home, f"HOME={home}", f"X509_USER_PROXY={home}/proxy", *command)
            assert done.returncode == 0, done.stderr
            return done.stdout

        yield inside


def test_the_broker_matches_what_fits(client):
    found = client("/usr/bin/python3", "match.py", "client.conf", URL, *MATCHES).splitlines()
    assert dict(zip(MATCHES, found)) == MATCHES


def test_arcinfo_shows_each_host(client):
    text = client("arcinfo", "-l", "-z", "client.conf", "-c", URL)
    for host in ("ce", "ce2"):
        assert f"https://{host}.example.org:443/arex" in text
