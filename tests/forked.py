"""`kubevet run` and `kubevet doctor`, forked from an interpreter that has done their imports.

Imports and compiling take more time than all else that most commands in these tests do. A
command is still a process of its own, with its own folder, environment, signals and exit status.
"""

import atexit
import gc
import json
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

# Each command has a server of its own, so that it finds nothing of ours that it would not import.
IMPORTED = {"run": "kubevet.run.command", "doctor": "kubevet.run.doctor"}
LONGEST_ORDER = 2**20


def _network():
    return Path("/proc/thread-self/ns/net").resolve().name


HOST_NETWORK = _network()


def start(words, cwd, environment, output):
    """A fork would miss new settings for Python, and the network of a lab with real nodes."""
    options = {"cwd": cwd, "env": os.environ | environment}
    if (
        any(words[:4] == [sys.executable, "-m", "kubevet", command] for command in IMPORTED)
        and not any(name.startswith("PYTHON") for name in environment)
        and _network() == HOST_NETWORK
    ):
        return Forked(words, output, **options)
    return subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
    )


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, output, cwd, env):
        self.args, self.returncode = args, None
        self._replies, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            order = json.dumps([args[2:], str(cwd), env]).encode()
            socket.send_fds(_server(args[3]), [order], [theirs.fileno(), output.fileno()])
        self.pid = int(self._replies.recv(16))

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._replies], [], [], timeout)[0]:
            self.returncode = int(self._replies.recv(16))
            self._replies.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _server(command):
    """The socket that it takes orders from. It ends when that is closed."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with theirs:
        words = [sys.executable, "-P", __file__, command, folder]
        server = subprocess.Popen(words, stdin=theirs, stdout=subprocess.DEVNULL)
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def _compile_ahead(folder):
    """Python keeps the steps' compiled patterns, and Jinja keeps its templates in that folder."""
    import_module("kubevet.hooks")
    import_module("kubevet.scenario.bundle").load_steps()
    import_module("behave.runner").the_step_registry.clear()
    jinja = import_module("jinja2")
    plain = jinja.Environment.__init__

    def caching(environment, *arguments, **keywords):
        plain(environment, *arguments, **keywords)
        environment.bytecode_cache = jinja.FileSystemBytecodeCache(folder)

    jinja.Environment.__init__ = caching


def _serve(command, folder):
    """For each order, fork a parent that reports on the command, and from it the command."""
    import_module(IMPORTED[command])
    import_module("kubernetes.config")
    _compile_ahead(folder)
    gc.freeze()  # or each command's collector would copy every page
    signal.signal(signal.SIGCHLD, lambda *_: os.waitpid(-1, os.WNOHANG))
    orders = socket.socket(fileno=os.dup(0))
    while True:
        order, files, *_ = socket.recv_fds(orders, LONGEST_ORDER, 2)
        if not order:
            return
        if not os.fork():
            break
        for each in files:
            os.close(each)
    orders.close()
    replies, output = files
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        with suppress(BrokenPipeError):
            os.write(replies, b"%d" % pid)
            os.write(replies, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.close(replies)
    _become(*json.loads(order), output)


def _become(words, folder, environment, output):
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(nothing)
    os.close(output)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[:] = words
    sys.path.insert(0, folder)
    runpy.run_module(words[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
