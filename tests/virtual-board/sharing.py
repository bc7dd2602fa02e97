"""Brings back to a shared folder what the guest changed in its copy, and touches nothing else."""
import filecmp
import os
import shutil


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
