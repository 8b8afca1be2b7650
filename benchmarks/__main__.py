"""The benchmarks' command line. Each figure is a ratio between measurements of one run."""

import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

import click

from benchmarks import devices, tables
from benchmarks.chart import ratio_chart
from benchmarks.large_modules import SHAPES
from benchmarks.launch import SUITES, makers_of

# A column is a device and an optimisation level.
COLUMNS = {
    "spirvm": ("spirvm", 2),
    "checked": ("spirvm-checked", 2),
    "-O0": ("spirvm-checked", 0),
    "interpreter": ("spirvm-interpreter", 2),
    "interpreter-checked": ("spirvm-interpreter-checked", 2),
    "oclgrind": ("oclgrind", 2),
    "races": ("oclgrind-races", 2),
}
# The first column's time over the second's.
RATIOS = (
    ("checked", "spirvm"),
    ("-O0", "checked"),
    ("interpreter", "spirvm"),
    ("interpreter-checked", "interpreter"),
    ("oclgrind", "interpreter"),
    ("races", "interpreter-checked"),
)
BESIDE_PEERS = ("spirvm", "checked", "-O0", "interpreter")
CHARTED = {
    "oclgrind/interpreter": "checks off",
    "races/interpreter-checked": "all checks, against --data-races",
}
MEAN = "geometric mean"


@click.group()
@click.option("--icd", multiple=True, metavar="NAME=PATH", help="A peer, such as pocl=pocl.icd.")
@click.option("--output", type=click.Path(path_type=Path), help="A folder for JSON and charts.")
@click.pass_context
def benchmarks(ctx, icd, output):
    """Measure spirvm beside Oclgrind and any runtimes named with --icd."""
    for name, _, path in (item.partition("=") for item in icd):
        if not path or not Path(path).exists():
            raise click.BadParameter(f"{name}: {path!r} does not exist", param_hint="--icd")
        devices.NAMED_ICDS[name] = str(Path(path).absolute())
    ctx.obj = output


def print_table(title, columns, form):
    widths = {heading: max(len(heading), 8) + 2 for heading in columns}
    print(f"\n{title:16}" + "".join(f"{heading:>{width}}" for heading, width in widths.items()))
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        cells = (format(c[row], form) if row in c else "wrong" for c in columns.values())
        print(f"{row:16}" + "".join(map(str.rjust, cells, widths.values())))


def median_times(rows):
    """In ms, over the turns, of the kernels whose every answer was right."""
    wrong = {row["name"] for row in rows if not row["right"]}
    names = dict.fromkeys(row["name"] for row in rows if row["name"] not in wrong)
    return {
        name: 1000 * median(row["best"] for row in rows if row["name"] == name) for name in names
    }


def ratios_of(times):
    ratios = {}
    for slow, fast in (*RATIOS, *product(BESIDE_PEERS, devices.NAMED_ICDS)):
        if slow in times and fast in times:
            names = [name for name in times[slow] if name in times[fast]]
            if cells := {name: times[slow][name] / times[fast][name] for name in names}:
                ratios[f"{slow}/{fast}"] = cells | {MEAN: geometric_mean(cells.values())}
    return ratios


def means_by_turn(rows, kernels, turns):
    """They show the spread."""
    means = {}
    for turn in range(turns):
        own = {
            column: found[turn * kernels : (turn + 1) * kernels] for column, found in rows.items()
        }
        for key, cells in ratios_of({c: median_times(found) for c, found in own.items()}).items():
            means.setdefault(key, {})[str(turn + 1)] = cells[MEAN]
    return means


@benchmarks.command()
@click.argument("names", nargs=-1)
@click.option("--suite", "suites", type=click.Choice(SUITES), multiple=True, default=SUITES)
@click.option("--only", metavar="COLUMN,...", help=f"Of {', '.join(COLUMNS)} and the --icd names.")
@click.option("--producer", default="backend", show_default=True)
@click.option("--repeat", default=3, show_default=True, help="Launches in a turn. The best counts.")
@click.option("--turns", default=3, show_default=True, help="Processes. The median counts.")
@click.pass_obj
def kernels(output, names, suites, only, producer, repeat, turns):
    """Time each kernel on each device, and check every answer."""
    columns = COLUMNS | {peer: (peer, 2) for peer in devices.NAMED_ICDS}
    wanted = only.split(",") if only else list(columns)
    known = {name for suite in suites for name in makers_of(suite)}
    if unknown := sorted({*wanted} - {*columns}) + sorted({*names} - known):
        raise click.UsageError(f"unknown: {', '.join(unknown)}")
    for column in list(wanted):
        if reason := devices.why_missing(columns[column][0]):
            click.echo(f"leaving out {column}: {reason}", err=True)
            wanted.remove(column)
    for suite in suites:
        chosen = [name for name in makers_of(suite) if name in names or not names]
        flags = ["kernels", suite, *chosen, "--producer", producer, "--repeat", repeat]
        rows = {column: [] for column in wanted if chosen}
        for column in [*rows] * turns:  # a shared machine's speed drifts, so the devices alternate
            device, level = columns[column]
            rows[column] += devices.probe(device, *flags, "--level", level)
        times = {column: median_times(found) for column, found in rows.items()}
        if not times:
            continue
        ratios = ratios_of(times)
        print_table(f"{suite}, ms", times, ",.2f")
        if ratios:
            print_table("ratio of times", ratios, ",.2f")
            print_table("mean of each turn", means_by_turn(rows, len(chosen), turns), ",.2f")
        devices.save(output, suite, {"producer": producer, "rows": rows, "ratios": ratios})
        series = {legend: ratios[key] for key, legend in CHARTED.items() if key in ratios}
        if output and series:
            chart = ratio_chart("The interpreter's speed over Oclgrind's", series)
            (output / f"{suite}.svg").write_text(chart, encoding="utf-8")


def report(output, name, seconds):
    """spirvm's time beside each of the others."""
    ratios = {peer: seconds["spirvm"] / seconds[peer] for peer in seconds if peer != "spirvm"}
    for device, taken in seconds.items():
        ratio = f"  (spirvm takes {ratios[device]:.3g} times as long)" if device in ratios else ""
        print(f"{name}: {device} {1000 * taken:.4g} ms{ratio}")
    devices.save(output, name, {"seconds": seconds, "ratios": ratios})


@benchmarks.command()
@click.option("--repeat", default=21, show_default=True)
@click.pass_obj
def start_up(output, repeat):
    """`spirvm run` of a small kernel as a whole process, beside importing NumPy."""
    arguments = ["--global", "64", "2", "arange:f32:64", "zeros:f32:64"]
    commands = {
        "spirvm": [*devices.SPIRVM, "run", "examples/saxpy.spv", *arguments],
        "import numpy": [sys.executable, "-c", "import numpy"],
    }
    times = {name: [] for name in commands}
    for _ in range(repeat):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, cwd=devices.ROOT, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - start)
    report(output, "start-up", {name: median(taken) for name, taken in times.items()})


def beside_peers(name, repeat):
    return {
        device.removesuffix("-checked"): median(
            devices.probe(device, name)[0]["seconds"] for _ in range(repeat)
        )
        for device in ("spirvm-checked", *devices.NAMED_ICDS)
    }


@benchmarks.command()
@click.option("--repeat", default=5, show_default=True)
@click.pass_obj
def first_launch(output, repeat):
    """Loading a small kernel and launching it once, in a fresh process with a cold cache."""
    report(output, "first-launch", beside_peers("first-launch", repeat))


@benchmarks.command()
@click.option("--repeat", default=3, show_default=True)
@click.pass_obj
def empty_launch(output, repeat):
    """An empty launch with its clFinish, through PyOpenCL."""
    report(output, "empty-launch", beside_peers("empty-launch", repeat))


@benchmarks.command()
@click.option("--items", default=100_000_000, show_default=True)
@click.pass_obj
def peak_memory(output, items):
    """The process's peak memory beyond the buffers, with checks off."""
    [row] = devices.probe("spirvm", "peak-memory", "--items", items)
    print(f"peak-memory: {row['bytes'] / 1e6:.0f} MB for {items:,} items, {row['seconds']:.1f} s")
    devices.save(output, "peak-memory", {"items": items, **row})


@benchmarks.command()
@click.option("--rounds", default=100_000, show_default=True)
@click.pass_obj
def churn(output, rounds):
    """Memory growth over create-launch-release rounds, with all checks on."""
    [row] = devices.probe("spirvm-checked", "churn", "--rounds", rounds)
    first, *_, last = row["resident_bytes"]
    print(
        f"churn: {first / 1e6:.1f} MB after a tenth of {rounds:,} rounds, then {last / 1e6:.1f} MB"
    )
    devices.save(output, "churn", {"rounds": rounds, **row})


@benchmarks.command()
@click.pass_obj
def growth(output):
    """How time and memory grow with ten times the instructions, or the work-items."""
    sizes = dict.fromkeys(SHAPES, 20_000) | dict.fromkeys(("items", "items, checked"), 1_000_000)
    results = {}
    for shape, size in sizes.items():
        rows = results[shape] = [devices.scaling(shape, n) for n in (size, 10 * size)]
        figures = (f"{row['seconds']:.2f} s, {row['bytes'] / 1e6:.0f} MB" for row in rows)
        print(f"growth: {shape}, from {size:,}:", " to ".join(figures))
    devices.save(output, "growth", {"sizes": sizes, "rows": results})


@benchmarks.command("tables")
@click.option("--numbers", "counts", multiple=True, default=(1_000_000, 10_000_000), type=int)
@click.option("--repeat", default=3, show_default=True, help="Processes. The median counts.")
@click.pass_obj
def read_tables(output, counts, repeat):
    """Reading a CSV file, beside np.loadtxt."""
    results = {}
    for kind, count in product(tables.KINDS, counts):
        rows = results[f"{kind}, {count:,}"] = {"spirvm": [], "loadtxt": []}
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            tables.write(file.name, kind, count)
            for reader in [*rows] * repeat:
                rows[reader].append(devices.in_a_process("tables", reader, kind, file.name))
        if len({row["checksum"] for found in rows.values() for row in found}) > 1:
            raise click.ClickException(f"the readers disagree: {kind}, {count}")
        (seconds, size), (their_seconds, their_size) = (
            [median(row[key] for row in found) for key in ("seconds", "bytes")]
            for found in rows.values()
        )
        print(
            f"tables: {kind}, {count:,}: {seconds:.2f} s and {size / 1e6:.0f} MB, which is"
            f" {seconds / their_seconds:.1f} and {size / their_size:.1f} times np.loadtxt's"
        )
    devices.save(output, "tables", {"rows": results})


@benchmarks.command("all")
@click.pass_context
def everything(ctx):
    """Every other benchmark, with its defaults."""
    for command in (kernels, start_up, first_launch, empty_launch, peak_memory, churn):
        ctx.invoke(command)
    for command in (growth, read_tables):
        ctx.invoke(command)


if __name__ == "__main__":
    benchmarks(prog_name="python -m benchmarks")
