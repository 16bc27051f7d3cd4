"""A real Ghidra Server, on loopback."""

import pytest

from ghidra.lab import Sample, jvm, processes
from harness.ghidra_server import PASSWORD, USER, ghidra_server


@pytest.fixture(scope="module")
def url(install, lab, kiosk, tmp_path_factory):
    kiosk.code("price")
    with ghidra_server(install, jvm(lab).exe(), tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def team(lab, url):
    """A repository, after a login that later calls reuse."""
    refusal = lab.error("ghidra__server", action="connect", url=url, user=USER, password="not-" + PASSWORD)
    assert "Cannot log in" in refusal and PASSWORD not in refusal
    assert lab.items("ghidra__server", action="connect", url=url, user=USER, password=PASSWORD) == []
    lab.text("ghidra__server", action="create", url=f"{url}/team")
    return f"{url}/team"


def test_work_goes_to_the_server_and_comes_back(lab, url, team):
    def server(action, how=lab.items, **arguments):
        return how("ghidra__server", action=action, url=f"{team}/shop/kiosk", **arguments)

    sample = Sample(lab, strip=True)
    total = sample.at("total")
    sample.edit({"op": "rename", "at": sample.at("price"), "name": "cost"})
    assert server("checkin", binary=sample.binary, comment="first")[0]["version"] == 1
    assert [item["path"] for item in lab.items("ghidra__server", action="list", url=url)] == ["team"]
    [listed] = lab.items("ghidra__server", action="list", url=team)
    assert (listed["path"], listed["checked_out_by"]) == ("team/shop/kiosk", [USER])
    server("release")
    assert "not a checkout" in server("checkin", lab.error, binary=sample.binary, comment="too late")

    # With the name out of the notebook, it can only come from the server.
    sample.undo()
    assert server("checkout", binary="theirs")[0]["binary"] == "theirs"
    assert (lab.workspace / "theirs").read_bytes() == sample.path.read_bytes()
    assert "cost(" in lab.text("ghidra__decompile", binary="theirs", at=total)

    sample.edit(
        {"op": "types", "text": "struct order { int item; int count; struct order *next; };"},
        {"op": "prototype", "at": total, "text": "int f(struct order *basket)"},
        {"op": "prototype", "at": "puts", "text": "void f(unsigned char *line)"},
        {"op": "comment", "at": total, "text": "逐项求和"},
        {"op": "rename", "at": total, "name": "add_up"},
    )
    sample.text("script", code='createLabel(currentAddress, "turnover", true);', at=sample.at("sold"))
    # The checkout outlives the JVMs and the lock that they leave.
    jvm(lab, USER).kill()
    assert server("checkin", binary="theirs", comment="second")[0]["version"] == 2
    server("release")

    sample.undo()
    sample.delete()
    assert server("open", binary="theirs")[0]["version"] == 2
    code = lab.text("ghidra__decompile", binary="theirs", at=[total, sample.at("admit")])
    for part in ("add_up(order *basket)", "cost(basket->item", "逐项求和", "turnover = ", "puts((uchar *)"):
        assert part in code
    assert lab.items("ghidra__server", action="list", url=team)[0]["checked_out_by"] == []


def test_mistakes_are_explained(lab, url, team):
    assert "It has: team" in lab.error("ghidra__server", action="list", url=f"{url}/teem")
    assert "no program" in lab.error("ghidra__server", action="open", url=f"{team}/absent")
    assert "outside the workspace" in lab.error(
        "ghidra__server", action="open", url=f"{team}/a", binary="../a"
    )
    assert "must name a file" in lab.error("ghidra__server", action="checkout", url=team)


def test_the_password_is_in_no_log_file_or_command_line(lab, team):
    lab.text("ghidra__server", action="list", url=team)
    assert PASSWORD not in lab.log() + lab.text("gateway__status")
    assert not [java for java in processes(lab) if PASSWORD in str((java.cmdline(), java.environ()))]
    files = [file for file in lab.folder.rglob("*") if file.is_file()]
    assert [file for file in files if PASSWORD.encode() in file.read_bytes()] == []


def test_servers_are_off_until_the_config_allows_them(install, gateway):
    arguments = {"action": "connect", "url": "ghidra://127.0.0.1:1", "user": USER, "password": PASSWORD}
    assert "servers = true" in gateway.error("ghidra__server", **arguments)
