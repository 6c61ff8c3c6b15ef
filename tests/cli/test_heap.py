"""The command keeps glibc to one heap, which lowers its peak memory."""

import platform
import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, sys, threading
from normcli.cli.main import _tune_libraries
if sys.argv[1] == "tuned":
    _tune_libraries()
thread = threading.Thread(target=bytearray, args=[10_000])
thread.start()
thread.join()
ctypes.CDLL(None).malloc_stats()
"""


def heaps(mode):
    done = subprocess.run([sys.executable, "-c", SCRIPT, mode], capture_output=True, check=True)
    return done.stderr.count(b"Arena ")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has the setting")
def test_threads_share_one_heap():
    assert heaps("tuned") == 1 < heaps("plain")
