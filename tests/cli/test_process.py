"""What only a real process shows: imports, signals, encodings and pipes."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import priorreg as pr

QUICK = "compare data.csv --target y --linear --prior l2:1 --folds 2 --draws 100 --quiet"

# Runs the command with one function replaced by a stage that never ends and swallows every exception.
STALLED = r"""
import os, pkgutil, signal, sys, time
from priorreg.cli import main

def stall(*arguments, **options):
    os.write(1, b"stalled\n")  # in one piece, as two threads may get here at once
    while True:
        try:
            time.sleep(1)
        except BaseException:
            pass

signal.signal(signal.SIGINT, signal.default_int_handler)
module, name = sys.argv.pop(1).split(":")
setattr(pkgutil.resolve_name(module + ":"), name, stall)
main()
"""


def test_help_loads_nothing_heavier_than_numpy():
    script = "import sys, numpy.random; before = set(sys.modules); "
    script += "from priorreg.cli import main; main(['compare', '--help']); "
    script += "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout
    assert "--intercept-prior" in out
    assert set(out.splitlines()[-1].split()) <= {"numpy", "priorreg"}


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("stage", ["priorreg.comparison.trials:baseline_predictions", "os:fsync"])
def test_ctrl_c_ends_the_process_and_leaves_no_file(stage, table):
    pr.save(pr.fit_map(pr.Model(pr.Polynomial(1)), table.x, table.y), "fit.nc")
    old = Path("fit.nc").read_bytes()
    command = [sys.executable, "-c", STALLED, stage, *QUICK.split(), "--save", "fit.nc"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
    try:
        assert "stalled\n" in process.stdout
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, err) == (130, "priorreg: interrupted.\n")
    assert (sorted(os.listdir()), Path("fit.nc").read_bytes()) == (["data.csv", "fit.nc"], old)


def test_a_closed_pipe_is_quiet_and_the_result_is_still_saved(table):
    command = [sys.executable, "-m", "priorreg", *QUICK.split(), "--save", "fit.nc"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert pr.load("fit.nc").kind == "Comparison"


def test_files_are_written_when_progress_goes_to_a_closed_pipe_too(table):
    command = [sys.executable, "-m", "priorreg", *QUICK.removesuffix("--quiet").split(), "--save", "fit.nc"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert pr.load("fit.nc").kind == "Comparison"


def test_results_are_utf8_whatever_the_locale(table, run, monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="ascii"))
    run(f"{QUICK} --json")
    assert "site=süd".encode() in written.getvalue()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line_and_costs_no_other_output(table):
    command = [sys.executable, "-m", "priorreg", *QUICK.split(), "--save", "fit.nc"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "priorreg: error: Cannot write the output: No space left on device.\n")
    script = "import priorreg as pr, resource as r; result = pr.load('fit.nc'); "
    script += "r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000)); pr.save(result, 'again.nc')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and "InputError: Cannot write 'again.nc'" in done.stderr
    assert sorted(os.listdir()) == ["data.csv", "fit.nc"]


def test_every_command_has_help_and_convert_runs(run):
    for command in ("compare", "predict", "sweep", "convert"):
        assert command in run("--help").out
        assert run(f"{command} --help").out.startswith(f"usage: priorreg {command}")
    assert "Gaussian(sd=1" in run("convert sklearn.Ridge --alpha 4 --noise-sd 2").out
