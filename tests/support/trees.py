"""Copies of boards' /sys, /dev and /proc, under kernels that the virtual board cannot boot."""
import os
import struct

DEVICES = "sys/bus/coresight/devices"
NODES = "sys/firmware/devicetree/base"

# The files of the Linux 4.9 drivers: no connections/, buffer_size, trcdevarch or ts_source.
ETM4 = {
    **dict.fromkeys("""enable_source reset mode event event_ts event_vinst syncfreq cyc_threshold
        bb_ctrl s_exlevel_vinst ns_exlevel_vinst addr_idx addr_range addr_single addr_start
        addr_stop res_idx res_ctrl seq_idx seq_event seq_reset_event seq_state cntr_idx cntrldvr
        cntr_val cntr_ctrl event_instren""".split(), 0),
    "nr_addr_cmp": "0x4", "nr_cntr": "0x2", "nr_resource": "0x8", "nrseqstate": "0x4",
    "trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr1": "0x4100f403", "trcidr/trcidr2": "0x488",
    "trcidr/trcidr3": "0xd7b0004", "trcidr/trcidr4": "0x11170004", "trcidr/trcidr5": "0x28c7081e",
    "mgmt/trcconfig": "0x841", "mgmt/trcauthstatus": "0x8c", "mgmt/trcpidr0": "0x5d",
    "mgmt/trcpidr1": "0xb9"}
ETE = {**ETM4, "mgmt/trcdevarch": "0x47705a13"}
ETM3 = {
    **dict.fromkeys("enable_source reset mode addr_idx addr_range addr_acctype addr_start addr_stop"
                    .split(), 0),
    "nr_addr_cmp": "0x4", "mgmt/etmcr": "0x10001060", "mgmt/etmidr": "0x410cf250",
    "mgmt/etmccer": "0x344008f2"}
STM = {"enable_source": 0, "port_enable": "0xffffffff", "port_select": 0, "hwevent_enable": "0x1",
       "traceid": "0x1", "mgmt/tcsr": "0x6f0003"}
ETB10 = {"enable_sink": 0, "mgmt/rdp": "0x2000", "mgmt/sts": "0x0", "mgmt/ctl": "0x0"}


def tmc(kind, size):
    return {"enable_sink": 0, "trigger_cntr": 0, "mgmt/rsz": hex(size // 4), "mgmt/ctl": "0x0",
            "mgmt/sts": "0x4", "mgmt/devid": hex(0x300 | ["etb", "etr", "etf"].index(kind) << 6)}


class Tree:
    """Devices are named as on 4.9, ADDRESS.NODE, and connected only in the device tree."""

    def __init__(self, root, compatible, cpus, release="4.9.38"):
        self.root, self.handles = root, 0
        self.write(f"{NODES}/compatible", "".join(word + "\0" for word in compatible).encode())
        self.write("proc/sys/kernel/osrelease", release)
        self.write("proc/meminfo", "MemTotal: 2000000 kB\nMemAvailable: 1000000 kB")
        self.write("proc/kallsyms", "ffff000008081000 T _stext\nffff000008082000 T schedule\n"
                   "ffff000008082140 t twice\nffff000008082200 t twice\nffff000008090000 T _etext\n"
                   "ffff000000a00000 t probe\t[my_driver]\nffff000000a00080 t irq\t[my_driver]")
        self.write("dev/cpu_dma_latency", b"")
        for state in "online", "present":
            self.write(f"sys/devices/system/cpu/{state}", f"0-{cpus - 1}")
        (root / DEVICES).mkdir(parents=True)
        self.link("proc/device-tree", NODES)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())

    def link(self, path, target):
        os.symlink(os.path.relpath(self.root / target, (self.root / path).parent), self.root / path)

    def add(self, name, files=None):
        folder = f"sys/devices/platform/{name}"
        for file, value in {"uevent": "", **(files or {})}.items():
            self.write(f"{folder}/{name}/{file}", value)
        self.write(f"{NODES}/{name}/name", name)
        self.link(f"{folder}/of_node", f"{NODES}/{name}")
        self.link(f"{DEVICES}/{name}", f"{folder}/{name}")
        if "enable_sink" in (files or {}):
            self.write(f"dev/{name}", b"")

    def connect(self, source, target, as_input=True):
        out, into = self.handles + 1, self.handles + 2
        self.handles += 2
        for name, own, remote in (source, out, into), (target, into, out):
            endpoint = f"{NODES}/{name}/ports/port@{own}/endpoint"
            self.write(f"{endpoint}/phandle", struct.pack(">I", own))
            self.write(f"{endpoint}/remote-endpoint", struct.pack(">I", remote))
            if own == into and as_input:
                self.write(f"{endpoint}/slave-mode", b"")

    def chain(self, *names):
        for source, target in zip(names, names[1:]):
            self.connect(source, target)

    def add_units(self, names, files, funnel, first_cpu=0):
        for cpu, name in enumerate(names, first_cpu):
            self.add(name, {**files, "cpu": cpu, "mgmt/trctraceid" if "trcidr/trcidr0" in files
                            else "mgmt/etmtraceidr": hex(cpu + 1)})
            self.connect(name, funnel)

    def set(self, device, file, value):
        self.write(f"{DEVICES}/{device}/{file}", value)

    def get(self, device, file):
        return (self.root / DEVICES / device / file).read_text().strip()


def whale2(root, loop=False, compatible=("sprd,sp9860g-1h10", "sprd,sc9860")):
    tree = Tree(root, compatible, cpus=8)
    for name in "11001000", "11002000", "11005000", "10001000":
        tree.add(f"{name}.funnel")
    tree.add("10003000.etb", tmc("etb", 128 << 10))
    tree.add("10006000.stm", STM)
    for cluster in range(2):
        funnel, etf = f"1100{cluster + 1}000.funnel", f"1100{cluster + 3}000.etf"
        tree.add(etf, tmc("etf", 64 << 10))
        tree.add_units([f"11{4 + 4 * cluster + core:x}40000.etm" for core in range(4)], ETM4,
                       funnel, 4 * cluster)
        tree.chain(funnel, etf, "11005000.funnel")
    tree.chain("11005000.funnel", "10001000.funnel")
    tree.chain("10006000.stm", "10001000.funnel")
    tree.connect("10001000.funnel", "10003000.etb", as_input=not loop)
    return tree


def juno(root, revision):
    """The device tree of the 4.9 era describes r0, whatever the revision."""
    tree = Tree(root, [f"arm,juno-r{revision}"] * bool(revision) + ["arm,juno", "arm,vexpress"], 2)
    for name in "230c0000.cluster1-funnel", "20040000.main-funnel", "coresight-replicator":
        tree.add(name)
    tree.add("20010000.etf", tmc("etf", 64 << 10))
    tree.add("20070000.etr", tmc("etr", 1 << 20))
    tree.add_units(["23040000.etm", "23140000.etm"], ETM4, "230c0000.cluster1-funnel")
    tree.chain("230c0000.cluster1-funnel", "20040000.main-funnel", "20010000.etf",
               "coresight-replicator", "20070000.etr")
    return tree


def server(root, cpus, release="6.12.0", unit=ETM4):
    """Many CPUs behind one funnel and one ETR."""
    tree = Tree(root, ["acme,server"], cpus, release)
    tree.add("20040000.funnel")
    tree.add("20070000.etr", tmc("etr", 1 << 20))
    tree.add_units([f"{0x30000000 + (cpu << 16):x}.etm" for cpu in range(cpus)], unit,
                   "20040000.funnel")
    tree.chain("20040000.funnel", "20070000.etr")
    return tree


def wire_cti(tree, name, device, outputs):
    """A CTI with four signals in each direction between it and a device."""
    tree.add(name, {
        **dict.fromkeys([f"channels/{way}_{verb}" for way in ("trigin", "trigout")
                         for verb in ("attach", "detach")], 0),
        "triggers0/name": device, "triggers0/in_signals": "4-7", "triggers0/out_signals": "4-7",
        "triggers0/out_types": outputs})


def tc2(root):
    tree = Tree(root, ["arm,vexpress,v2p-ca15_a7", "arm,vexpress"], cpus=2)
    tree.add("20040000.funnel")
    tree.add("20010000.etb", ETB10)
    tree.add_units(["2201c000.ptm"], {**ETM3, "mgmt/etmidr": "0x411cf312"}, "20040000.funnel")
    tree.add_units(["2203c000.etm"], ETM3, "20040000.funnel", 1)
    tree.chain("20040000.funnel", "20010000.etb")
    return tree
