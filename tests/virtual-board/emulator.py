"""Finds Debian 12's QEMU 7.2, whose internal functions the plugin calls."""
import functools
import re
import sysconfig

import guest

QEMU = "qemu-system-aarch64"


@functools.cache
def command():
    """The words that start it. Where another QEMU is installed, 7.2 is fetched into the cache."""
    if re.search(r"version 7\.2\.\d+ \(Debian", guest.output(QEMU, "--version")):
        return [QEMU]
    root = guest.fetch("--with-dependencies", "qemu-7.2",
                       guest.output("dpkg", "--print-architecture"), "qemu-system-arm")
    # This machine's libraries come first, because the plugin is built against its C library.
    folders = [f"{top}/{sysconfig.get_config_var('MULTIARCH')}"
               for top in ("/usr/lib", root / "usr/lib", root / "lib")]
    return ["env", "LD_LIBRARY_PATH=" + ":".join(folders), root / "usr/bin" / QEMU]
