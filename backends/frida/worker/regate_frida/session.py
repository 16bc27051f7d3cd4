"""One program, and the processes that it starts. Each gets the same hooks and scripts before it runs."""

import threading
import time
from contextlib import suppress
from typing import Any

import frida

from . import local
from .devices import open_device
from .messages import Messages
from .protocol import File, Hooks, Input, Json, Read, Refusal, Script, Spawn, Start
from .target import Target

MOST_TARGETS = 32
POLL_SECONDS = 0.02
# Messages and new processes are announced a moment after they happen.
SETTLE_SECONDS = 0.15


class Session:
    device: frida.Device

    def __init__(self) -> None:
        self.messages = Messages()
        self.targets: list[Target] = []
        self.hooks: dict[str, Json] = {}
        self.scripts: dict[str, Script] = {}
        self.file: File | None = None
        self.pid = 0
        self.is_spawned = self.is_paused = False
        self.child: local.Child | None = None
        # Processes that Frida holds until we have followed them.
        self.arriving: set[int] = set()
        self.ending = ""
        self.interruptions = 0
        # The state that was seen last, and when the program was last known to do something.
        self.last_state, self.last_stir = "", 0.0

    def start(self, request: Start) -> int:
        self.device, self.file = open_device(request["device"]), request["file"]
        self.device.on("child-added", self._on_child)
        if spawn := request["spawn"]:
            self.pid, self.is_spawned, self.is_paused = self._spawn(spawn), True, True
        elif isinstance(wanted := request["attach"], str):
            apps = [
                app.pid
                for app in self.device.enumerate_applications()
                if app.identifier == wanted and app.pid
            ]
            self.pid = apps[0] if apps else self.device.get_process(wanted).pid
        else:
            self.pid = wanted or 0
        self._attach(self.pid)
        return self.pid

    def _spawn(self, spawn: Spawn) -> int:
        program, argv = spawn["program"], spawn["argv"] and list[str | bytes](spawn["argv"])
        if streams := spawn["streams"]:
            with local.standard_streams(streams):
                pid: int = self.device.spawn(
                    program, argv or None, local.ENVIRONMENT | spawn["env"], cwd=spawn["cwd"]
                )
            self.child = local.Child(pid, streams)
            return pid
        self.device.on("output", self._on_output)
        pid = self.device.spawn(
            program, argv or None, env=spawn["env"] or None, stdio="pipe" if argv else None
        )
        return pid

    def _attach(self, pid: int) -> Target:
        session = self.device.attach(pid)
        target = Target(session, self.file, self.messages)
        self.targets.append(target)
        session.on("detached", lambda reason, crash: self._on_detached(target, reason, crash))
        # Without this, a forked child would run the hooks with no agent behind them.
        with suppress(frida.NotSupportedError):
            session.enable_child_gating()
        return target

    def _on_output(self, pid: int, _: int, data: bytes) -> None:
        if data and pid == self.pid:
            self.messages.add_text("output", pid, data.decode(errors="backslashreplace"))

    def _on_detached(self, target: Target, reason: str, crash: Any) -> None:
        self.ending = f"crashed: {crash.summary}" if crash else reason.replace("-", " ")
        if reason == "process-replaced":
            self.arriving.add(target.pid)
        elif target.pid != self.pid:
            self.messages.add_text("event", target.pid, self.ending)
        self.targets.remove(target)

    def _on_child(self, child: Any) -> None:
        threading.Thread(target=self._follow, args=[child], daemon=True).start()

    def _is_ours(self, child: frida.Child) -> bool:
        """A server announces the children of its other clients too."""
        family = {self.pid, *self.arriving, *(target.pid for target in self.targets)}
        if {child.pid, child.parent_pid} & family:
            return True
        # Frida sees no fork in `system` or `posix_spawn`, and calls such a child its own parent.
        found = self.device.enumerate_processes(pids=[child.pid], scope="metadata")
        return any(process.parameters.get("ppid") in family for process in found)

    def _follow(self, child: frida.Child) -> None:
        if not self._is_ours(child):
            return
        self.arriving.add(child.pid)
        what = (
            f"forked from {child.parent_pid}"
            if child.origin == "fork"
            else f"runs {child.argv or child.path}"
        )
        self.messages.add_text("event", child.pid, what)
        try:
            if len(self.targets) >= MOST_TARGETS:
                raise Refusal(f"a session follows {MOST_TARGETS} processes at once")
            target = self._attach(child.pid)
            for hook in list(self.hooks.values()):
                target.hook([hook], [])
            for script in list(self.scripts.values()):
                target.run(script)
        except Exception as error:
            self.messages.add_text("event", child.pid, f"not fully followed: {error}")
        finally:
            self.arriving.discard(child.pid)
            with suppress(frida.InvalidArgumentError, frida.ProcessNotFoundError):
                self.device.resume(child.pid)

    def _living(self) -> list[Target]:
        if not (targets := list(self.targets)):
            raise Refusal("The program has ended. Its messages can still be read; start it again for more.")
        return targets

    def hook(self, request: Hooks) -> Json:
        """All of `add` or none. `outcomes` says which of them failed."""
        first, *others = self._living()
        if unknown := [name for name in request["remove"] if name not in self.hooks]:
            raise Refusal(f"There is no hook {unknown[0]!r}. The hooks: {', '.join(self.hooks) or 'none'}.")
        outcomes = first.hook(request["add"], request["remove"])
        if not any(outcome.get("error") for outcome in outcomes):
            for name in request["remove"]:
                self.hooks.pop(name, None)
            self.hooks |= {hook["name"]: hook for hook in request["add"]}
            for target in others:
                with suppress(frida.InvalidOperationError):
                    target.hook(request["add"], request["remove"])
        return {"outcomes": outcomes, "hooks": list(self.hooks)}

    def script(self, request: Script) -> str | None:
        first, *others = self._living()
        if self.scripts.pop(request["name"], None) is None and request["source"] is None:
            raise Refusal(f"There is no such script. Loaded: {', '.join(self.scripts) or 'none'}.")
        value = first.run(request)
        self.last_stir = time.monotonic()
        if request["source"] is not None:
            self.scripts[request["name"]] = request
        for target in others:
            try:
                target.run(request)
            except (Refusal, frida.InvalidOperationError) as error:
                self.messages.add_text("error", target.pid, str(error), request["name"])
        return value

    def input(self, request: Input) -> None:
        self.device.input(self.pid, bytes(request["bytes"]))

    def _state(self) -> str:
        if not self.targets and not self.arriving:
            return "running" if self.child and self.child.has_orphans() else "ended"
        if self.is_paused:
            return "paused"
        family = [target.pid for target in self.targets]
        is_waiting = self.child and not self.arriving and self.child.waits_for_input(family)
        return "waiting" if is_waiting else "running"

    def read(self, request: Read) -> Json:
        """Waits until the page is full, or nothing more will happen by itself."""
        if request["resume"] and self.is_paused:
            self.is_paused = False
            if self.targets:
                self.device.resume(self.pid)
        started, interruptions = time.monotonic(), self.interruptions
        if request["resume"] or request["has_typed"]:
            self.last_stir = started
        deadline = started + request["seconds"]
        while (now := time.monotonic()) < deadline and interruptions == self.interruptions:
            if (state := self._state()) == "running" or state != self.last_state:
                self.last_state, self.last_stir = state, now
            is_settled = now - max(self.last_stir, self.messages.last_arrival) > SETTLE_SECONDS
            if is_settled or self.messages.total >= request["offset"] + request["limit"]:
                break
            time.sleep(POLL_SECONDS)
        state = self._state()
        ending = (self.child and self.child.ending()) or (self.ending if state == "ended" else None)
        return self.messages.page(request["offset"], request["limit"]) | {"state": state, "ending": ending}

    def interrupt(self) -> None:
        self.interruptions += 1
        for target in list(self.targets):
            target.interrupt()

    def close(self, _: None) -> None:
        """Kills what we spawned, and takes the hooks out of what we attached to."""
        for target in list(self.targets):
            with suppress(frida.InvalidOperationError, frida.ProcessNotFoundError):
                if self.is_spawned:
                    self.device.kill(target.pid)
                else:
                    target.session.detach()
