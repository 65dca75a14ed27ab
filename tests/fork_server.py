"""Both ends of what `tests.forks.forked_python` starts. It imports only the standard library.

Usage:
    fork_server.py serve SOCKET MODULES...    imports the modules, and forks for each connection
    fork_server.py run SOCKET ARGUMENTS...    stands for one fork, which runs `python ARGUMENTS...`
"""

import gc
import getopt
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

OPTIONS = "PW:c:m:"
STREAMS = [0, 1, 2]


def parse(arguments):
    """Python's own options, which end with -c or -m, and the program's arguments."""
    end = next((at + 2 for at, one in enumerate(arguments) if one in ("-c", "-m")), len(arguments))
    options, rest = getopt.getopt(arguments[:end], OPTIONS)
    return options, [*rest, *arguments[end:]]


def run(address, *arguments):
    connection = socket.socket(socket.AF_UNIX)
    request = (*parse(list(arguments)), dict(os.environ), os.getcwd())
    connection.connect(address)
    socket.send_fds(connection, [b"."], STREAMS)
    connection.sendall(marshal.dumps(request))
    answers = connection.makefile("rb")
    fork = int(answers.readline())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(fork, number))
    if (status := int(answers.readline())) < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def serve(address, *modules):
    import atexit
    import importlib
    import select

    statuses = []
    atexit.register(leave_at_once, statuses)  # first, so that it runs last
    before = dict(os.environ)
    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    if context := sys.modules.get("tensorflow.python.eager.context"):
        started = context.context_safe() and context.context_safe()._initialized
        assert not started, "An import ran an op, and a fork would lack TensorFlow's threads."
    set_by_imports = dict(os.environ.items() - before.items())

    listener = socket.create_server(address, family=socket.AF_UNIX)
    print("ready", flush=True)
    # The tests hold the other end of standard input, so this ends with them however they end.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if not os.fork():
            listener.close()
            options, arguments, environment, folder = supervised(connection)
            os.environ.clear()
            os.environ.update(set_by_imports | environment)
            os.chdir(folder)
            sys.executable = os.path.join(os.path.dirname(address), "python")
            try:
                act_as_python(options, arguments)
            except SystemExit as end:
                statuses.append(end.code or 0)
                raise
            return statuses.append(0)
        connection.close()
    # So that `time` counts the forks too.
    with suppress(ChildProcessError):
        while os.wait():
            pass
    os._exit(0)


def leave_at_once(statuses):
    """Python would take a second to free the libraries' objects, and copy each page to do so."""
    if statuses and isinstance(statuses[0], int):
        with suppress(OSError, ValueError):  # of a closed stream, which Python then reports
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])


def supervised(connection):
    """Returns in a fork with the client's streams. This process stays, to report how that ends."""
    import select

    _, streams, *_ = socket.recv_fds(connection, 1, len(STREAMS))
    with connection.makefile("rb") as file:
        request = marshal.load(file)
    fork = os.fork()
    for number, stream in zip(STREAMS, streams, strict=True):
        if not fork:
            os.dup2(stream, number)
        os.close(stream)
    if not fork:
        connection.close()
        return request
    with suppress(OSError):
        connection.sendall(b"%d\n" % fork)
        # Until the fork ends, or the client is killed or the tests are over.
        while not select.select([connection, sys.stdin], [], [], 0.02)[0]:
            if (ended := os.waitpid(fork, os.WNOHANG))[0]:
                connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
                os._exit(0)
    with suppress(OSError):
        os.kill(fork, signal.SIGKILL)
        os.wait()
    os._exit(0)


def act_as_python(options, arguments):
    import runpy
    import warnings

    if numpy := sys.modules.get("numpy"):
        numpy.random.seed()
    warnings._processoptions([value for option, value in options if option == "-W"])
    options = dict(options)
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    is_script = not options.keys() & {"-c", "-m"}
    if "-P" not in options:
        sys.path.insert(0, os.path.abspath(os.path.dirname(arguments[0]) if is_script else ""))
    sys.argv = arguments if is_script else ["-c", *arguments]
    if is_script:
        runpy.run_path(arguments[0], run_name="__main__")
    elif "-m" in options:
        runpy.run_module(options["-m"], run_name="__main__", alter_sys=True)
    else:
        main = sys.modules["__main__"] = type(sys)("__main__")
        exec(options["-c"], vars(main))


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
