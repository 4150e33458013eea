"""Run the case studies: python -m case_studies [NAME ...] [--quick] [--out FOLDER]."""

import argparse
import time
from pathlib import Path

from case_studies import STUDIES, run_study

parser = argparse.ArgumentParser(prog="python -m case_studies", description="Write each study's figures and numbers.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(STUDIES)} (default: all)")
parser.add_argument("--quick", action="store_true", help="fewer steps, draws and samples")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "output", help="the folder to write to")
arguments = parser.parse_args()
if unknown := [name for name in arguments.names if name not in STUDIES]:
    parser.error(f"there is no study called {unknown[0]!r}; choose from {', '.join(STUDIES)}")

for name in arguments.names or STUDIES:
    wall, cpu = time.perf_counter(), time.process_time()
    run_study(name, arguments.out, arguments.quick)
    spent = f"{time.perf_counter() - wall:.0f} s ({time.process_time() - cpu:.0f} s of CPU)"
    print(f"{arguments.out / name}.json and figures, in {spent}", flush=True)
