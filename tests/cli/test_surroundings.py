"""Runs that share their surroundings: an install that cannot be written to, and another run's output paths."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import priorreg as pr

QUICK = "compare data.csv --target y --linear --prior l2:1 --folds 2 --draws 100 --quiet --save fit.nc"

# A small function stands in for the kernel, which is compiled and cached in the same way.
COMPILE_AND_RUN = """
import sys
import priorreg
from priorreg.cli import main
from priorreg.kernel.compiling import compiled
from priorreg.kernel.doubling import double

print(priorreg.__file__, compiled(double, "float64(float64)").ctypes(21.0), sep="\\n")
sys.exit(main())
"""

# Waits for a line whenever an output file has been written and is about to be put in place.
PAUSING = """
import os, sys
from priorreg.cli import main

def pause_and_replace(source, target, replace=os.replace):
    if os.path.basename(target) in ("fit.nc", "out.html"):
        print("written", flush=True)
        input()
    replace(source, target)

os.replace = pause_and_replace
sys.exit(main())
"""


@pytest.mark.skipif(os.name != "posix", reason="sets a home folder and permissions")
def test_a_read_only_install_with_no_home_compiles_and_runs(table, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    package = shutil.copytree(Path(pr.__file__).parent, site / "priorreg", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernel/doubling.py").write_text("def double(x):\n    return 2 * x\n")
    folders = [package, *filter(Path.is_dir, package.rglob("*"))]
    for folder in folders:
        (folder / "__pycache__").touch()  # a file in the cache's place stops root too, as permissions do not
        folder.chmod(0o555)
    before = sorted(site.rglob("*"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment |= {"PYTHONPATH": str(site), "HOME": os.devnull}
    try:
        command = [sys.executable, "-c", COMPILE_AND_RUN, *QUICK.split()]
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"{package / '__init__.py'}\n42.0\n{pr.load('fit.nc')}\n"
    assert sorted(site.rglob("*")) == before


def test_two_runs_at_once_on_the_same_paths_leave_whole_files(table):
    command = [sys.executable, "-c", PAUSING, *QUICK.split(), "--report", "out.html", "--seed"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}

    def page_seeds():
        page = Path("out.html").read_text(encoding="utf-8")
        assert page.count("<html") == 1 and page.rstrip().endswith("</html>")
        return [seed for seed in (11, 22) if f"--seed {seed}" in page]

    def release(process):
        print(file=process.stdin, flush=True)

    with ExitStack() as stack:
        runs = {seed: stack.enter_context(subprocess.Popen([*command, str(seed)], **pipes)) for seed in (11, 22)}
        for process in runs.values():
            stack.callback(process.kill)
        assert all("written\n" in process.stdout for process in runs.values())
        assert not Path("fit.nc").exists()
        for seed, process in runs.items():
            release(process)
            assert "written\n" in process.stdout
            assert pr.load("fit.nc").seed == seed
        for seed, process in runs.items():
            release(process)
            assert (process.wait(60), page_seeds()) == (0, [seed])
    assert sorted(os.listdir()) == ["data.csv", "fit.nc", "out.html"]
