"""Turns a file of boards/ into the plugin's netlist and the guest's device tree."""
import configparser
from collections import namedtuple
from pathlib import Path

BOARDS = Path(__file__).parent / "boards"
DRIVERS = {"etm": "etm4x", "funnel": "dynamic-funnel", "replicator": "dynamic-replicator",
           "etb": "tmc", "etf": "tmc", "etr": "tmc", "tpiu": "tpiu", "stm": "stm", "cti": "cti"}
OLD_COMPATIBLES = {"funnel": '"arm,coresight-funnel", "arm,primecell"',
                   "replicator": '"arm,coresight-replicator"'}
ETM_SIGNALS = (4, 5, 6, 7)  # of a core's CTI, in both directions
SINK_INPUT_TYPES, SINK_OUTPUT_TYPES = (12, 13), (15, 16)  # of Linux's coresight-cti-dt.h
NEOVERSE_N1_ETM = 0xbbd0c
RESERVED_BASE, RESERVED_TRACE, RESERVED_METADATA = 0x50000000, 4 << 20, 64 << 10
POWER_DOWN_STATE = """/ { cpus { idle-states { entry-method = "psci";
    sleep: sleep { compatible = "arm,idle-state"; arm,psci-suspend-param = <0x10000>;
        entry-latency-us = <300>; exit-latency-us = <1200>; min-residency-us = <2000>; }; }; }; };
"""

Device = namedtuple("Device", "name kind base id feeds cpu size stimulus", defaults=[None] * 3)
Link = namedtuple("Link", "source output target port")
Triggers = namedtuple("Triggers", "device cti inputs outputs")


def names():
    return sorted(path.stem for path in BOARDS.glob("*.ini"))


def cells(numbers):
    return "<" + " ".join(hex(number) for number in numbers) + ">"


def parse_device(name, row):
    kind, base, peripheral_id, feeds, *more = row.split()
    extras = {key: int(value, 0) for key, value in (word.split("=") for word in more)}
    targets = [target.split(":") for target in feeds.split(",") if target != "-"]
    return Device(name, kind, int(base, 16), int(peripheral_id, 16), targets, **extras)


def parse_triggers(name, row):
    cti, *signals = row.split()
    return Triggers(name, cti, [int(n) for n in signals[:2]], [int(n) for n in signals[2:]])


class Board:
    def __init__(self, name, cpus=None):
        """`cpus` leaves out all but the first few CPUs, with their ETMs and CTIs."""
        file = configparser.ConfigParser(delimiters="=")
        file.read(BOARDS / f"{name}.ini")
        if "like" in file["board"]:
            file.read(BOARDS / f"{file['board']['like']}.ini")
        self.about = file["board"]
        devices = [parse_device(*row) for row in file.items("devices")]
        self.all_cpus = sum(device.kind == "etm" for device in devices)
        self.cpus = self.all_cpus if cpus is None else cpus
        self.devices = [device for device in devices if (device.cpu or 0) < self.cpus]
        self.links = [Link(device.name, output, target, int(port)) for device in self.devices
                      for output, (target, port) in enumerate(device.feeds)]
        rows = file.items("triggers") if "triggers" in file else []
        self.sink_triggers = [parse_triggers(*row) for row in rows]

    def netlist(self, dead_etm=None):
        kinds = {f"etm{dead_etm}": "dead-etm"}
        lines = [("device", device.name, kinds.get(device.name, device.kind), device.base,
                  device.cpu or device.size or device.stimulus or 0, device.id)
                 for device in self.devices]
        lines += [("trace", link.source, link.target, link.output, link.port, 0)
                  for link in self.links]
        core_triggers = [Triggers(f"etm{device.cpu}", device.name, ETM_SIGNALS, ETM_SIGNALS)
                         for device in self.devices
                         if device.kind == "cti" and device.cpu is not None]
        for device, cti, inputs, outputs in self.sink_triggers + core_triggers:
            lines += [("signal", device, cti, n, signal, 0) for n, signal in enumerate(inputs)]
            lines += [("signal", cti, device, signal, n, 0) for n, signal in enumerate(outputs)]
        return "".join("%s %s %s %x %x %x\n" % line for line in lines)

    def fit_neoverse_cores(self):
        self.devices = [device._replace(id=NEOVERSE_N1_ETM) if device.kind == "etm" else device
                        for device in self.devices]

    def device_tree(self, old_bindings=False):
        """Source to append to that of QEMU's own tree. The old bindings are Linux 4.9's."""
        compatible = ", ".join(f'"{word}"' for word in self.about["compatible"].split())
        devices = [device for device in self.devices if device.kind != "cti" or not old_bindings]
        return "\n".join([
            "/ {", f'model = "{self.about["model"]}";', f"compatible = {compatible};",
            # Their windows cover the addresses of the boards' devices.
            "/delete-node/ pcie@10000000;", "/delete-node/ flash@0;",
            *(line for device in devices for line in self.node(device, old_bindings)), "};\n"])

    def idle_states(self):
        """More source, which lets idle cores power down."""
        return POWER_DOWN_STATE + "".join(
            f'&{{/cpus/cpu@{cpu}}} {{ enable-method = "psci"; cpu-idle-states = <&sleep>; }};\n'
            for cpu in range(self.cpus))

    def reserved_memory(self):
        """More source, which gives each ETR and ETF memory that keeps its trace through a panic."""
        regions, users, at = [], [], RESERVED_BASE
        for device in self.devices:
            if device.kind not in ("etr", "etf"):
                continue
            for use, size in ("trace", device.size or RESERVED_TRACE), ("meta", RESERVED_METADATA):
                regions.append(f"{device.name}_{use}: {use}@{at:x} "
                               f"{{ reg = {cells((0, at, 0, size))}; no-map; }};")
                at += size
            users.append(f'&{device.name} {{ memory-region-names = "tracedata", "metadata"; '
                         f"memory-region = <&{device.name}_trace>, <&{device.name}_meta>; }};")
        return "\n".join(["/ { reserved-memory { #address-cells = <2>; #size-cells = <2>; ranges;",
                          *regions, "}; };", *users, ""])

    def node(self, device, old_bindings):
        per_core_cti = device.kind == "cti" and device.cpu is not None
        architected = '"arm,coresight-cti-v8-arch", ' if per_core_cti else ""
        stimulus = (0, device.stimulus, 0, 0x100000) if device.stimulus else ()
        yield f"{device.name}: {device.kind}@{device.base:x} {{"
        if old_bindings and device.kind in OLD_COMPATIBLES:
            yield f"compatible = {OLD_COMPATIBLES[device.kind]};"
        else:
            driver = f'"arm,coresight-{DRIVERS[device.kind]}"'
            yield f'compatible = {architected}{driver}, "arm,primecell";'
        yield 'clocks = <&{/apb-pclk}>; clock-names = "apb_pclk";'
        yield f"reg = {cells((0, device.base, 0, 0x1000, *stimulus))};"
        if stimulus:
            yield 'reg-names = "stm-base", "stm-stimulus-base";'
        if device.cpu is not None:
            yield f"cpu = <&{{/cpus/cpu@{device.cpu}}}>;"
        if per_core_cti:
            yield f"arm,cs-dev-assoc = <&etm{device.cpu}>;"
        if device.kind == "etr":
            yield "arm,buffer-size = <0x400000>;" if old_bindings else "arm,scatter-gather;"
        yield from self.trigger_nodes(device.name)
        yield from self.port_nodes(device.name, old_bindings)
        yield "};"

    def trigger_nodes(self, cti):
        connections = [triggers for triggers in self.sink_triggers if triggers.cti == cti]
        if connections:
            yield "#address-cells = <1>; #size-cells = <0>;"
        for n, triggers in enumerate(connections):
            yield f"trig-conns@{n} {{ reg = <{n}>; arm,cs-dev-assoc = <&{triggers.device}>;"
            yield f"arm,trig-in-sigs = {cells(triggers.inputs)};"
            yield f"arm,trig-in-types = {cells(SINK_INPUT_TYPES)};"
            yield f"arm,trig-out-sigs = {cells(triggers.outputs)};"
            yield f"arm,trig-out-types = {cells(SINK_OUTPUT_TYPES)}; }};"

    def port_nodes(self, name, old_bindings):
        inputs, outputs = [], []
        backwards = name == self.about.get("inputs declared as outputs")
        for link in self.links:
            start, end = f"{link.source}_out{link.output}", f"{link.target}_in{link.port}"
            if link.source == name:
                outputs.append((link.output, start, end))
            if link.target == name:
                (outputs if backwards else inputs).append((link.port, end, start))
        groups = {"ports": sorted(outputs) + sorted(inputs)} if old_bindings else {
            "in-ports": sorted(inputs), "out-ports": sorted(outputs)}
        for group, ports in groups.items():
            if ports:
                yield f"{group} {{ #address-cells = <1>; #size-cells = <0>;"
                for position, port in enumerate(ports):
                    number, label, remote = port
                    mode = "slave-mode; " if old_bindings and port in inputs else ""
                    yield f"port@{position if old_bindings else number} {{ reg = <{number}>;"
                    yield f"{label}: endpoint {{ {mode}remote-endpoint = <&{remote}>; }}; }};"
                yield "};"
