"""Run the case studies: python -m case_studies [NAME ...] [--quick] [--out FOLDER]."""

import argparse
import time
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from case_studies import STUDIES, run_study

parser = argparse.ArgumentParser(prog="python -m case_studies", description="Write each study's figures and numbers.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(STUDIES)} (default: all)")
parser.add_argument("--quick", action="store_true", help="fewer steps, draws and samples")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "output", help="the folder to write to")
arguments = parser.parse_args()
if unknown := [name for name in arguments.names if name not in STUDIES]:
    parser.error(f"there is no study called {unknown[0]!r}; choose from {', '.join(STUDIES)}")

start = time.perf_counter()
names = sorted(arguments.names or STUDIES, key=lambda name: name != "lottery")  # the longest goes first
jobs = (delayed(run_study)(name, arguments.out, arguments.quick) for name in names)
finished = Parallel(min(len(names), cpu_count()), return_as="generator", batch_size=1)(jobs)
for name, _ in zip(names, finished, strict=True):
    print(f"{time.perf_counter() - start:4.0f} s  {arguments.out / name}.json and its figures", flush=True)
