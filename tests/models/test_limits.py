"""Input past a limit is refused before it takes the memory."""

import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_limits_refuse_before_taking_the_memory():
    script = """
import resource
import numpy as np, pandas as pd, regzoo as rz
data = pd.DataFrame({"y": np.arange(200_000.0), "x": np.arange(200_000.0) % 7, "g": np.arange(200_000) % 20_000})
wide = pd.DataFrame(np.ones((3, 60))).add_prefix("c")
small = rz.linear("y ~ x", data)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
for call in (
    lambda: rz.linear("y ~ C(g) + C(h)", data.assign(h=data.index // 10)),
    lambda: rz.linear("c0 ~ (.)**8", wide),
    lambda: rz.polynomial("y ~ x", data, degree=10**6),
    lambda: rz.sample(small, draws=10**9),
    lambda: rz.posterior_predictive(rz.sample(small), draws=1000),
):
    try:
        call()
    except rz.LimitError as error:
        print(error)
"""
    lines = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(lines) == 5
    assert all("limit" in line and ("GB" in line or "MB" in line) for line in lines)
