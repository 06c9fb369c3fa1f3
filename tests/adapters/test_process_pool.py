"""These are the properties for which the pool is not a library's."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from slicewright.adapters.process_pool import ProcessDied, ProcessPool

UNGUARDED_SCRIPT = """
import os
from slicewright.adapters.process_pool import ProcessPool

print("started", flush=True)
pool = ProcessPool(1)
print(pool.call(os.getpid), flush=True)
pool.call(exec, "import sys, time; print('busy', file=sys.stderr, flush=True); time.sleep(600)")
"""


def test_a_script_needs_no_main_guard_and_its_busy_process_ends_when_it_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as script:
        try:
            started, pid, busy = (script.stdout.readline().strip() for _ in range(3))
            assert (started, busy) == ("started", "busy")
            assert [child.pid for child in psutil.Process(script.pid).children()] == [int(pid)]
        finally:
            script.kill()
        # The child shares this pipe, so it ends only once the child has.
        assert script.communicate(timeout=30)[0] == ""


def test_a_crash_fails_its_own_call_and_not_another_in_flight():
    with ProcessPool(2) as pool:
        bystander = pool.submit(pool.call, time.sleep, 600)
        with pytest.raises(ProcessDied):
            pool.submit(pool.call, signal.raise_signal, signal.SIGKILL).result()
        assert pool.submit(pool.call, os.getpid).result() != os.getpid()
        assert bystander.running()
