import os

import pytest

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
