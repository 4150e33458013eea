import os
from pathlib import Path

import numpy as np
import pytest

import priorreg as pr
from priorreg.errors import InputError
from priorreg.files import check_writable, write_whole


def test_permissions_are_normal_or_kept_and_links_are_followed(tmp_path):
    plain, new, link = (tmp_path / name for name in ("plain", "new", "link"))
    plain.touch()
    write_whole(new, b"")
    assert new.stat().st_mode == plain.stat().st_mode
    plain.chmod(0o600)
    link.symlink_to(plain)
    write_whole(link, b"private")
    assert (link.is_symlink(), plain.read_text(), plain.stat().st_mode & 0o777) == (True, "private", 0o600)


@pytest.mark.parametrize("name", ["", "new/", "absent/out", "pipe", "n" * 300])
def test_impossible_paths_are_bad_input(name, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Cannot write"):
        check_writable(f"{tmp_path}/{name}")
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("command", ["compare", "sweep --points 3"])
def test_a_saved_file_holds_rows_only_on_request(command, table, run):
    line = f"{command} data.csv --target y --linear --prior l2:1 --folds 2 --draws 100 --seed 0 --quiet"
    printed = run(f"{line} --save bare.nc").out
    run(f"{line} --save whole.nc --keep-rows")

    def n_held(path):
        content = Path(path).read_bytes()
        return sum(np.float64(cell).tobytes() in content for cell in (*table.x, *table.y))

    assert n_held("whole.nc") == 60 and n_held("bare.nc") <= 4  # a column's range may be kept
    bare, whole = pr.load("bare.nc"), pr.load("whole.nc")
    assert (f"{bare}\n", bare.seed) == (printed, 0)
    assert bare.to_dict() | {"command": ""} == whole.to_dict() | {"command": ""}
    assert run("predict bare.nc data.csv") == run("predict whole.nc data.csv")
    with pytest.raises(InputError, match="--keep-rows"):
        bare.save_report("out.html")
