"""Sends the guest a copy of a folder, and brings back what it changed and nothing else."""
import filecmp
import os
import shutil
import subprocess


def is_folder(path):
    return path.is_dir() and not path.is_symlink()


def unchanged(sent, returned):
    if sent.is_symlink() or returned.is_symlink():
        return sent.is_symlink() and returned.is_symlink() and (
            sent.readlink() == returned.readlink())
    return (sent.is_file() and sent.stat().st_mode == returned.stat().st_mode
            and filecmp.cmp(sent, returned, shallow=False))


def remove(sent, original):
    """Spares whatever appeared in a folder after it was sent."""
    if is_folder(sent) and is_folder(original):
        for entry in sent.iterdir():
            remove(entry, original / entry.name)
        if not any(original.iterdir()):
            original.rmdir()
    elif not is_folder(original):
        original.unlink(missing_ok=True)


def bring_back(sent, returned, original, complete):
    """Unless `returned` is `complete`, a file that it lacks was not deleted by the guest."""
    if complete and is_folder(sent):
        for entry in sent.iterdir():
            now = returned / entry.name
            if not os.path.lexists(now) or is_folder(now) != is_folder(entry):
                remove(entry, original / entry.name)
    for entry in returned.iterdir():
        target = original / entry.name
        if is_folder(entry):
            target.mkdir(mode=entry.stat().st_mode, exist_ok=True)
            bring_back(sent / entry.name, entry, target, complete)
        elif (entry.is_symlink() or entry.is_file()) and not unchanged(sent / entry.name, entry):
            target.unlink(missing_ok=True)
            shutil.move(entry, target)


def send(original, host):
    """`host` is the folder that the guest mounts. `original` may be None."""
    for name in "in", "out", "archives":
        (host / name).mkdir(parents=True)
    if original:
        shutil.copytree(original, host / "in", symlinks=True, dirs_exist_ok=True)
    subprocess.run(["tar", "-c", "--owner=0", "--group=0", "-f", "../in.tar", "."],
                   cwd=host / "in", check=True)


def receive(host, original, complete):
    for archive in sorted((host / "archives").iterdir()):
        subprocess.run(["tar", "-x", "--same-permissions", "--no-same-owner", "--touch", "-f",
                        archive], cwd=host / "out", check=True)
        archive.unlink()
    bring_back(host / "in", host / "out", original, complete)
