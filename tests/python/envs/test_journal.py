"""Only what jaxcheck wrote is undone, and no end leaves an environment half changed."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest

from interrupting import Bystander, contents, end_at, until_tidy
from jaxcheck.envs.copying import Copy
from jaxcheck.model.errors import InstallError
from jaxcheck.model.snapshot import WORK
from jaxcheck.system.workspace import changing, held
from staging import need, write

SITE = "lib/site-packages"
OLD = {
    "pyvenv.cfg": "home",
    "bin/tool": "old",
    f"{SITE}/a/__init__.py": "old",
    f"{SITE}/a/gone/module.py": "old",
    f"{SITE}/a/becomes-folder": "old",
    f"{SITE}/a/becomes-file/inner": "old",
    f"{SITE}/a-1.dist-info/RECORD": "old",
    f"{SITE}/paths.pth": "old",
}


def install(prefix):
    """Does to a folder every kind of thing that an installer does."""
    site = Path(prefix, SITE)
    for folder in ("a", "a-1.dist-info"):
        shutil.rmtree(site / folder)
    for name in (
        "a/__init__.py",
        "a/becomes-folder/inner",
        "a/becomes-file",
        "a-2.dist-info/RECORD",
    ):
        write(site / name, "newer")
    with open(site / "paths.pth", "a") as file:
        file.write("newer")
    for name in ("tool", "alias"):
        Path(prefix, "bin", name).unlink()
    write(Path(prefix, "bin/tool"), f"#!{prefix}/bin/python", 0o555)
    Path(prefix, "bin/alias").symlink_to(Path(prefix, "pyvenv.cfg"))


def applied(journal):
    copy = Copy(journal)
    copy.fill(of_conda=False)
    install(copy.path)
    copy.apply()


def change(prefix, keep):
    with changing(prefix) as journal:
        applied(journal)
        if keep:
            journal.keep()


def finish(prefix):
    with held(prefix) as journal:
        journal.undo()


@pytest.fixture(params=["plain", "linked", "on another disk"])
def make(request, tmp_path):
    """Makes the environment afresh. Its site-packages may be a link to a folder elsewhere."""
    other = "/dev/shm" if request.param == "on another disk" else tmp_path
    need(os.path.isdir(other), other)
    with tempfile.TemporaryDirectory(dir=other) as elsewhere:

        def afresh():
            prefix, site = tmp_path / "project", Path(elsewhere, "site")
            until_tidy(prefix)
            for folder in (prefix, site):
                shutil.rmtree(folder, ignore_errors=True)
            for name, text in OLD.items():
                write(prefix / name, text)
            (prefix / "bin/alias").symlink_to("tool")
            (prefix / "lib64").symlink_to("lib")
            if request.param != "plain":
                (prefix / SITE).symlink_to(shutil.move(prefix / SITE, site))
            return prefix

        yield afresh


def without_work(found):
    return {name: what for name, what in found.items() if not name.startswith(WORK)}


def ended(work, step, ending):
    """Whether the work was cut short. If not, it had fewer steps."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] != 0
    try:
        end_at(step, ending, lambda what: "mine-" not in what)
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("make", "keep", "ending"),
    [
        ("plain", True, "interrupt"),
        ("plain", False, "power cut"),
        ("linked", False, "interrupt"),
        ("on another disk", True, "power cut"),
    ],
    indirect=["make"],
)
def test_an_end_at_any_step_leaves_it_wholly_old_or_new(make, keep, ending):
    old = contents(prefix := make())
    install(prefix)
    new, seen = contents(prefix), []
    for step in range(500):
        make()
        with Bystander(prefix, prefix / "bin", prefix / SITE) as bystander:
            was_ended = ended(partial(change, str(prefix), keep), step, ending)
            if ending == "power cut":  # and the next run is cut short too
                ended(partial(finish, str(prefix)), step % 23, ending)
            finish(str(prefix))
            until_tidy(prefix)
        assert not bystander.lost(), step
        seen.append(contents(prefix))
        assert seen[-1] in (old, new), step
        if not was_ended:
            break
    assert not was_ended and len(seen) > 50 and (seen[0], seen[-1]) == (old, new if keep else old)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_kill_it_is_undone_with_no_next_run(make):
    old = contents(prefix := make())
    for step in (10, 60, 70):
        assert ended(partial(change, str(prefix), False), step, "kill")
        until_tidy(prefix)
        assert contents(prefix) == old


def test_a_file_that_is_saved_where_the_installer_wrote_stops_the_change(make):
    prefix = make()
    with pytest.raises(InstallError, match="bin/tool"), changing(str(prefix)) as journal:
        copy = Copy(journal)
        copy.fill(of_conda=False)
        install(copy.path)
        write(prefix / "bin/tool", "the user's")
        expected = without_work(contents(prefix))
        copy.apply()
    assert contents(prefix) == expected


def test_a_file_that_is_saved_over_a_new_one_outlasts_the_undo(make):
    old = contents(prefix := make())
    with changing(str(prefix)) as journal:
        applied(journal)
        theirs = write(prefix / SITE / "paths.pth", "the user's")
        assert journal.undo() == ((str(theirs),), True)
    assert contents(prefix) == {**old, **{k: b"the user's" for k in old if k.endswith(".pth")}}


def test_a_package_that_another_installer_has_replaced_is_not_mixed_with_the_old(make):
    prefix = make()
    with changing(str(prefix)) as journal:
        applied(journal)
        shutil.rmtree(prefix / SITE / "a-2.dist-info")
        write(prefix / SITE / "a-3.dist-info/RECORD", "the third")
        write(prefix / SITE / "a/__init__.py", "the third")
        expected = without_work(contents(prefix))
        assert not journal.undo().happened
    assert contents(prefix) == expected


@pytest.mark.parametrize("record", [f"{SITE}/b-{{}}.dist-info/RECORD", "conda-meta/b-c-{}-h0.json"])
def test_a_package_that_was_removed_does_not_come_back_beside_a_later_one(tmp_path, record):
    write(tmp_path / record.format(1), "old")
    with changing(str(tmp_path)) as journal:
        copy = Copy(journal)
        copy.fill(of_conda=True)
        Path(copy.path, record.format(1)).unlink()
        copy.apply()
        write(tmp_path / record.format(2), "theirs")
    assert [p for p in tmp_path.rglob("*") if p.is_file()] == [tmp_path / record.format(2)]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("make", ["plain"], indirect=True)
def test_one_edited_file_does_not_stop_an_undo_that_was_cut_short(make):
    old = contents(prefix := make())
    for step in range(50, 110, 3):
        ended(partial(change, str(make()), False), step, "power cut")
        (prefix / SITE / "paths.pth").write_text("the user's")
        finish(str(prefix))
        until_tidy(prefix)
        differing = {name for name, what in contents(prefix).items() if old.get(name) != what}
        assert differing <= {f"{SITE}/paths.pth", "lib64/site-packages/paths.pth"}, step


@pytest.mark.parametrize("make", ["plain"], indirect=True)
def test_a_folder_that_is_not_the_users_stops_the_change_before_it_begins(make, monkeypatch):
    old = contents(prefix := make())
    monkeypatch.setattr(os, "access", lambda path, _: not path.endswith("gone"))  # root may write
    with pytest.raises(InstallError, match="gone is not yours"):
        change(str(prefix), keep=True)
    assert contents(prefix) == old


def test_a_path_in_a_binary_keeps_its_length(tmp_path):
    with changing(str(tmp_path)) as journal:
        copy = Copy(journal)
        before = write(Path(copy.path, "library"), f"\0{copy.path}/lib\0end").read_bytes()
        copy.apply()
        after = (tmp_path / "library").read_bytes()
    assert len(after) == len(before)
    assert os.path.normpath(after.split(b"\0")[1].decode()) == str(tmp_path / "lib")
