from frida_backend.helpers import Sample, of_kind
from harness import wait_until

SPY = """
Interceptor.attach(regate.at("my_compare"), {
  onEnter(args) {
    send({expected: args[1].readCString(), at: regate.fileAddress(args[1])}, args[0].readByteArray(2));
  },
});
console.log("two\\nlines");
6 * 7
"""


def test_a_script_sends_logs_and_gives_a_value(gatekeeper):
    session = gatekeeper.start(script=SPY, stdin="ab\n")
    log, sent = session.first["items"]
    assert (session.first["value"], log["text"], sent["data"]) == (42, "two\nlines", "6162")
    assert sent["payload"] == {"expected": "hunter2", "at": hex(gatekeeper.addresses["password"])}
    assert "two\n    lines" in session.text("messages", offset=0)


def test_scripts_are_replaced_unloaded_and_read_from_files(gateway, gatekeeper):
    session = gatekeeper.start()
    (gateway.workspace / "spy.js").write_bytes(b"\xef\xbb\xbf" + SPY.replace("\n", "\r\n").encode())
    for name in ("kept", "kept", "gone"):
        assert session.script(file="spy.js", name=name)["value"] == 42
    session.script(name="gone", unload=True)
    assert session.script(source='regate.at("my_password").readByteArray(3)')["value"] == b"hun".hex()
    assert session.script(source='send("\\ud800"); "\\ud800"')["state"] == "waiting"
    assert "script.js:3" in session.error("script", source="\n\nmissing()")
    assert "could not parse" in session.error("script", source="let (")
    assert session.script(source='regate.fileAddress(regate.at("main"))')["value"] == hex(
        gatekeeper.addresses["main"]
    )
    assert "no name" in session.error("script", source='regate.at("beef")')
    assert "Loaded: kept" in session.error("script", name="gone", unload=True)
    sent = of_kind(session.finish(input="ab\n"), "send")
    assert [message["source"] for message in sent if message["data"]] == ["kept"]


def test_a_script_answers_with_what_it_put_off_and_later_messages_follow(gatekeeper):
    session = gatekeeper.start()
    answer = session.script(source="send(1); setImmediate(() => send(2)); setTimeout(() => send(3), 50)")
    later = wait_until(lambda: session.messages(offset=2)["items"])
    assert [message["payload"] for message in answer["items"][:2] + later] == [1, 2, 3]


def test_a_flood_comes_in_pages_and_says_what_was_dropped(gatekeeper):
    session = gatekeeper.start(paused=True, script="for (let i = 0; i < 20500; i++) send(i)", timeout=0)
    wait_until(lambda: session.messages(limit=0)["total"] == 20500)
    page = session.messages(offset=0, limit=3)
    assert (page["dropped"], page["next_offset"]) == (500, 503)
    assert [(message["number"], message["payload"]) for message in page["items"]] == [
        (n, n) for n in (500, 501, 502)
    ]
    text = session.text("messages", offset=0, limit=100_000)
    assert "dropped 500 messages from #0" in text and len(text) <= 16_000
    following = int(text.rsplit("offset=", 1)[1].rstrip(".]"))
    assert session.messages(limit=1)["items"][0]["payload"] == following


def test_a_script_that_loops_is_stopped_and_the_session_goes_on(start_gateway):
    gateway = start_gateway("[backends.frida]\ntimeout_seconds = 8")
    session = Sample(gateway).start(hook="my_compare")
    assert "no answer in 8 s" in session.error("script", source="for (;;);")
    assert session.script(source="1 + 1")["value"] == 2
    assert of_kind(session.finish(input="a\n"), "call")
