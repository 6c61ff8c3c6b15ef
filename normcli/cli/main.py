"""The process: signals, and the one place where errors become exit codes."""

import ctypes
import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

import typer

from normcli.cli.app import build_app
from normcli.cli.console import Alarm, say
from normcli.errors import FailedInputs, NormError, UsageError, message_of
from normcli.storage.cleanup import discard_unfinished

# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. With a heap for each thread, it holds
# on to ever more freed blocks. And a batch's buffers, once given back, would be zeroed again.
_HEAP_SETTINGS = {-8: 1, -3: 32 << 20, -1: 64 << 20}


def _run() -> int:
    """Run the command, report any error, and return the exit code."""
    try:
        app = build_app(sys.argv[1:])
        return int(app(prog_name="normcli", standalone_mode=False) or 0)
    except Alarm:
        return 3
    except SystemExit as stop:  # Typer's answer to a closed pipe, and the end of a completion
        return 141 if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        say("error", getattr(error, "format_message", error.__str__)())
        if context:
            pieces = " ".join(context.command.collect_usage_pieces(context))
            say("usage", f"{context.command_path} {pieces} (see --help)")
        return 2
    except FailedInputs as failed:
        for failure in failed.errors:
            say("error", message_of(failure))
        return 1
    except (NormError, ImportError, OSError) as error:
        say("error", message_of(error))
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        say("error", "out of memory")
        return 1
    except BaseException as error:
        if os.environ.get("NORMCLI_DEBUG"):
            raise
        first_line = str(error).partition("\n")[0]
        problem = f"unexpected {type(error).__name__}: {first_line}"
        say("error", f"{problem} (NORMCLI_DEBUG=1 shows where)")
        return 1


def _on_signal(number: int, _: object) -> NoReturn:
    sys.stderr = None  # the work is still running, and may trip over the clean-up
    discard_unfinished()
    if "rich.live" in sys.modules:
        with suppress(OSError):
            os.write(2, b"\x1b[?25h\n")  # the progress bar hid the cursor
    # A shell stops its loop only if the command died by the signal.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives its own signal


def _reserve_standard_descriptors() -> None:
    """Open /dev/null on a closed stdin, stdout or stderr, so that no file takes its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _tune_libraries() -> None:
    """Set libraries up before they load. The Python API leaves its host process as it is."""
    # The idle threads of BLAS would spin while normcli starts, and `compare` gains nothing by them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(AttributeError):  # other C libraries
        for setting, value in _HEAP_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
    # PyArrow then shares that heap, instead of holding freed blocks in one of its own.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # and one heap for Polars' threads
    # pydantic would read the metadata of every installed package, to look for plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # After a signal, a helper process frees a local cluster's semaphores, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")


def main() -> NoReturn:
    gc.disable()  # until the libraries have loaded: see `commands.command`
    _reserve_standard_descriptors()
    _tune_libraries()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _on_signal)
    if sys.stdout:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Python runs a handler only in the main thread, and only between calls: were that thread
    # inside a long call of a library, a signal would wait for its end.
    codes: list[int] = []
    worker = threading.Thread(target=lambda: codes.append(_run()), daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    # After a failure a reader may still be blocked on a pipe, which a normal exit would trip on.
    os._exit(codes[0] if codes else 1)
