"""All timings, each group in an interpreter of its own: ``python -m benchmarks``."""

import subprocess
import sys

for name in ("speed", "wide", "pairwise", "public", "large_inputs", "panels"):
    print(f"\n## python -m benchmarks.{name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
