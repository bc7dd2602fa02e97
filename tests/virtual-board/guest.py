"""Gathers what the guest runs: a kernel, and an initial file system."""
import fcntl
import lzma
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/board"
PLUGIN = BUILD / "plugin.so"
CS_CAPTURE = ROOT / "build/cross/arm64/bin/cs-capture"
COMPILER = "aarch64-linux-gnu-gcc"

# In the order of loading.
MODULES = """virtio_mmio netfs 9pnet 9pnet_virtio 9p configfs stm_core coresight coresight-funnel
    coresight-replicator coresight-tmc coresight-tpiu coresight-stm coresight-etm4x
    coresight-cti""".split()
SCRIPTS = ["board-jobs", "board-record", "board-send"]
DISK_MODULES = "crc16 crc32c_generic mbcache jbd2 ext4 virtio_blk".split()
NETWORK_MODULES = "failover net_failover dimlib virtio_net".split()
SPARE_MODULES = ["brd", "dummy"]  # for a command to load
LIBRARIES = """ld-linux-aarch64.so.1 libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1
    libgcc_s.so.1 libstdc++.so.6""".split()

KERNELS = {
    "6.1": lambda: Path(output(HERE / "build-kernel")),
    "6.12": lambda: fetch("--behind", "kernel", "arm64", "linux-image-6.12-arm64"),
    "newest": lambda: fetch("--behind", "kernel", "arm64", "linux-image-arm64/trixie-backports"),
}


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout.strip()


def fetch(*arguments):
    return Path(output(ROOT / "tools/fetch-packages", *arguments))


class Kernel:
    """`name` is one of KERNELS, or the path of an Image that has its drivers built in."""

    def __init__(self, name):
        self.modules = {}
        self.image = Path(name).absolute()
        if name in KERNELS:
            package = KERNELS[name]()
            self.image = next(package.glob("boot/vmlinuz-*"), None) or next(
                package.glob("usr/lib/modules/*/vmlinuz*"))
            self.modules = {file.partition(".")[0]: Path(folder, file)
                            for folder, _, files in os.walk(package) for file in files
                            if file.endswith((".ko", ".ko.xz"))}

    def module(self, name):
        path = self.modules[name]
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def perf_root():
    # perf must be as new as the kernel.
    return fetch("--with-dependencies", "perf", "arm64", "linux-perf/bookworm-backports")


def kexec_root():
    return fetch("--with-dependencies", "kexec", "arm64", "kexec-tools")


def build():
    """Brings the plugin and cs-capture up to date, whatever flags an outer make was given."""
    inherited = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "BUILD", "CC", "CFLAGS", "CPPFLAGS", "LDFLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        output("make", "-s", f"-j{os.cpu_count()}", "-C", ROOT, "board", env=environment)


def populate(root, kernel, options):
    for folder in "bin", "etc", "lib/modules/boot":
        (root / folder).mkdir(parents=True)
    shutil.copy(HERE / "guest/init", root)
    busybox = fetch("busybox", "arm64", "busybox-static") / "bin/busybox"
    scripts = SCRIPTS + ["perf"] * options.perf + ["board-use-sinks"] * options.stale
    scripts += ["board-load-crash-kernel"] if options.after_panic else []
    programs = [busybox, *(HERE / "guest" / name for name in scripts)]
    programs += [CS_CAPTURE] if CS_CAPTURE.exists() else []
    for program in programs:
        shutil.copy(program, root / "bin")
    for name in LIBRARIES:
        library = Path(output(COMPILER, f"-print-file-name={name}"))
        if library.is_absolute():
            shutil.copy(library, root / "lib")
    at_boot = MODULES + ([] if options.in_memory else DISK_MODULES)
    at_boot += NETWORK_MODULES if options.port else []
    places = {name: f"boot/{n:02}-{name}" for n, name in enumerate(at_boot)}
    for name in kernel.modules.keys() & {*at_boot, *SPARE_MODULES}:
        (root / f"lib/modules/{places.get(name, name)}.ko").write_bytes(kernel.module(name))
    (root / "etc/passwd").write_text("root::0:0::/root:/bin/sh\nlab::1000:1000::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root::0:\nlab::1000:\n")


def write_initrd(folder, kernel, options):
    root = folder / "root"
    populate(root, kernel, options)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    output("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", "../initrd",
           input=names, cwd=root)
