"""glueq send ldap, as far as it goes without a directory."""

import socket

import pytest
from support.glue import BUSY
from support.program import DATA, glueq, write


@pytest.fixture
def listener():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@pytest.fixture
def send(tmp_path, listener):
    def run(settings, uri="ldap://{}", recording=BUSY):
        config = write(tmp_path / "glueq.conf", f"[ldap]\ntimeout = 1\n{settings}")
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        return glueq("-c", config, "--replay", recording, "send", "ldap", uri.replace("{}", address))

    return run


def assert_refused_unconnected(done, listener, words):
    assert done.returncode != 0 and words in done.stderr
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("uri", ["ldap://{}", "ldaps://{}"])
def test_a_silent_server_meets_the_deadline(send, uri):
    done = send("", uri)
    assert done.returncode == 1 and "timed out after 1 s" in done.stderr


@pytest.mark.parametrize(
    "settings, uri, words",
    [
        ("", "{}", "expected one URI"),
        ("", "http://{}", "expected one URI"),
        ("", "ldap://{} ldap://{}", "expected one URI"),
        ("", "ldap://{}/o=grid", "takes no DN"),
        ("", "ldapi:///nonexistent/ldapi", "%2F"),
        ("bind_dn = o=grid", "ldap://{}", "password_file"),
        ("password = secret", "ldap://{}", "password_file"),
        ("bind_dn = o=grid\npassword_file = /dev/null", "ldap://{}", "holds no password"),
        ("bind_dn = o=grid\npassword_file = /nonexistent", "ldap://{}", "/nonexistent"),
        ("ca_file = /nonexistent", "ldaps://{}", "/nonexistent"),
    ],
)
def test_mistakes_are_named_before_any_connection(send, listener, settings, uri, words):
    assert_refused_unconnected(send(settings, uri), listener, words)


def test_nothing_is_sent_with_nothing_to_go_on(send, listener):
    assert_refused_unconnected(send("", recording=DATA / "slurm/down"), listener, "glueq:")
