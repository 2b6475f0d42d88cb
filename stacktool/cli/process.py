"""Starting and ending the process: Ctrl-C without a traceback, and a quick exit.

Ctrl-C is not yet caught while this module loads, so it imports next to nothing.
"""

import _thread
import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress

INTERRUPTED = 130


def run(program: Callable[[], None]) -> None:
    """Run a program that ends in `sys.exit`, and end the process with its code."""
    exit_codes: list[int] = []
    # Registered first, it runs last: after threads have ended and other handlers have tidied up.
    atexit.register(lambda: _exit_now(exit_codes[0]) if exit_codes else None)
    sys.unraisablehook = _repeat_lost_interruption
    try:
        _replace_closed_streams()
        code = _exit_code(program)
        _let_ctrl_c_kill()
    except BaseException as error:
        if not is_interruption(error):
            raise
        code = INTERRUPTED
    if code == INTERRUPTED:
        _exit_now(code)  # A thread may be waiting for an answer that nobody wants now.
    exit_codes.append(code)


def is_interruption(error: BaseException) -> bool:
    """Python wraps a Ctrl-C that arrives while it makes a class or loads an extension."""
    return any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__))


def _exit_code(program: Callable[[], None]) -> int:
    try:
        program()
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _replace_closed_streams() -> None:
    """Otherwise the next file to be opened would get a closed stream's number, and its output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="replace"))


def _repeat_lost_interruption(lost: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops a Ctrl-C that arrives in a destructor, and every import runs one."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        # From another thread, since this hook cannot raise it either.
        _thread.start_new_thread(_send_ctrl_c, ())
    else:
        sys.__unraisablehook__(lost)


def _send_ctrl_c() -> None:
    import signal

    os.kill(os.getpid(), signal.SIGINT)


def _let_ctrl_c_kill() -> None:
    import signal

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _exit_now(code: int) -> None:
    """Skip Python's teardown, which is slow and would report a broken pipe a second time."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError, KeyboardInterrupt):
            stream.flush()
    os._exit(code)
