import os
import subprocess
import sys

OVERRUNS = """
import numpy as np
from lineament.core.kernels import kernel
from lineament.core.simd import bilinear, element, load, splat, store, total

@kernel
def touch(array, how, at):
    if how == 0:
        return total(load(array, at, 16))
    if how == 1:
        store(array, at, splat(0, 16))
    if how == 2:
        return element(array, at + 15)
    return total(bilinear(array, splat(at - 34, 16), splat(1, 16))) if how == 3 else 0

for how in range(4):
    for at in (48, 49, -16):
        try:
            touch(np.zeros((4 - (how == 3), 16), np.float32), how, at)
            print("ok", end=" ")
        except IndexError:
            print("refused", end=" ")
"""


def run(script, **environment):
    command = [sys.executable, "-B", script]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


def test_the_checked_mode_refuses_each_kind_of_overrun_by_one_element(tmp_path):
    (script := tmp_path / "overruns.py").write_text(OVERRUNS)
    assert run(script, NUMBA_BOUNDSCHECK="1") == ["ok", "refused", "refused"] * 4


def test_a_cached_kernel_follows_a_constant_that_it_imports(tmp_path):
    source = (
        "from lineament.core.kernels import kernel\nfrom other import SIZE\n@kernel\ndef f(): return SIZE\nprint(f())"
    )
    (script := tmp_path / "uses.py").write_text(source)
    for size in ("4", "16"):
        (tmp_path / "other.py").write_text(f"SIZE = {size}")
        assert run(script) == [size]
