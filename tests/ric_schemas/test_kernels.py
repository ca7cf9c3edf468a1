import subprocess
import sys

import pytest

CALLER = """
import callee
from callee import OFFSET
from ric_schemas.kernels import kernel

@kernel
def total():
    return callee.part() + OFFSET

print(total(), bool(total.stats.cache_hits))
"""
CALLEE = """
from ric_schemas.kernels import {decorator}
OFFSET = {offset}

@{decorator}
def part():
    return {part}
"""


@pytest.mark.parametrize("decorator", ["kernel", "inlined"])
def test_a_kernel_is_compiled_again_when_a_callee_in_another_file_changes(tmp_path, decorator):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(part, offset):
        (tmp_path / "callee.py").write_text(CALLEE.format(decorator=decorator, part=part, offset=offset))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True).split()

    assert [run(1, 10), run(1, 10), run(2, 20)] == [["11", "False"], ["11", "True"], ["22", "False"]]
