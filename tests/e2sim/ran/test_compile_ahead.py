import os
import subprocess
import sys

A_RUN = """
import riclab
from e2sim.ran import accounting, compiled, procedures
from ric_schemas.kernels import awaits_compilation

print(awaits_compilation(compiled.start_numba), awaits_compilation(procedures._select))
riclab.run("urban-ring", "a3", settings={"ues.count": 5, "duration_s": 1})
for kernel in accounting.account, procedures.make_transitions, procedures.admit:
    print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))
"""


def test_a_run_finds_the_kernels_that_were_compiled_ahead(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "e2sim.ran.compile_ahead"], env=environment, check=True)

    printed = subprocess.check_output([sys.executable, "-c", A_RUN], env=environment, text=True)

    assert printed.splitlines() == ["False True", "1 0", "1 0", "1 0"]
