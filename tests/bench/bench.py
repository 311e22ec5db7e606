"""Records three workloads under emulation, then times pttool beside perf, libipt and itself.

Each time is that of a whole process, with its output thrown away: the shortest of five runs, or of
as many as fit in a few seconds. The result is printed as Markdown tables.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

RUNS = 5
SECONDS_PER_COMMAND = 6
# perf needs minutes to print every instruction of a whole workload.
INSTRUCTION_TRACE_SHARE = 0.05
# Python runs more than this just to start.
INSTRUCTION_TRACE_LIMIT = 20_000_000


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mib: int


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path
    instructions: int
    seconds: float


@dataclass(frozen=True)
class Contest:
    """Two shell commands, and how many times faster the first is than the second."""

    title: str
    ours: str
    peer: str
    theirs: str


def measure(command: str) -> Measurement:
    times: list[float] = []
    peak_kib = 0
    while len(times) < RUNS and sum(times) < SECONDS_PER_COMMAND:
        began = time.perf_counter()
        child = subprocess.Popen(["bash", "-o", "pipefail", "-c", command],
                                 stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - began)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"bench: status {child.returncode} from: {command}")
        peak_kib = max(peak_kib, usage.ru_maxrss)
    return Measurement(min(times), peak_kib >> 10)


def output_of(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def workload(name: str, scale: float, folder: Path) -> list[str]:
    """A command that runs about 150 million instructions at a scale of 1."""
    if name == "python":
        program = ("import json\n"
                   f"for i in range({int(4000 * scale)}):\n"
                   "    json.loads(json.dumps({'id': i, 'tags': sorted(str(i))}))")
        return ["/usr/bin/python3", "-I", "-S", "-c", program]
    if name == "sqlite":
        return ["sqlite3", ":memory:",
                "create table t as with recursive n(i) as (select 1 union all select i + 1 from n "
                f"where i < {int(16000 * scale)}) select i, i * 7919 % 1000 as k from n; "
                "create index by_k on t(k); select k, sum(i) from t group by k order by 2 limit 3"]
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(2000)]
    text = folder / "text"
    text.write_text(" ".join(dice.choices(words, k=int(30000 * scale))))
    return ["xz", "-T1", "-c", str(text)]


def record(options: argparse.Namespace, name: str, scale: float, label: str) -> Recording:
    path = options.folder / f"{label}.data"
    command = [options.pttool, "record", "--emulate", "-o", str(path), "--",
               *workload(name, scale, options.folder)]
    began = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - began
    count = re.search(r"recorded (\d+) instructions", result.stderr)
    if result.returncode != 0 or not count:
        sys.exit(f"bench: cannot record {name}; try 'make deps-bench'\n{result.stderr}")
    return Recording(name, path, int(count[1]), seconds)


def contests(options: argparse.Namespace, whole: Recording, part: Recording) -> Iterator[Contest]:
    pttool, perf = shlex.quote(options.pttool), shlex.quote(options.perf)
    data, folder = shlex.quote(str(whole.path)), shlex.quote(str(options.folder))
    script = f"script -f -i {data}"
    decode = f"{pttool} {script} --itrace=e"
    branches = f"{pttool} {script} --itrace=be"

    for arguments in ["--itrace=be", "--call-ret-trace", "--itrace=i100usg", "--itrace=e"]:
        yield Contest(arguments, f"{pttool} {script} {arguments}",
                      "perf", f"{perf} {script} {arguments}")
    arguments = f"script -f -i {shlex.quote(str(part.path))} --insn-trace"
    if part.instructions <= INSTRUCTION_TRACE_LIMIT:
        yield Contest(f"--insn-trace, {part.instructions / 1e6:.0f} million",
                      f"{pttool} {arguments}", "perf", f"{perf} {arguments}")
    arguments = (f"{script} --ns --itrace=bep --dlfilter {folder}/between-symbols.so "
                 "-F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period")
    yield Contest("--dlfilter", f"{pttool} {arguments}", "perf", f"{perf} {arguments}")

    libipt = f"{folder}/libipt-count {data}"
    if int(output_of(libipt)) != whole.instructions:
        sys.exit(f"bench: libipt and the recorder count different instructions in {whole.path}")
    yield Contest("--itrace=e", decode, "libipt", libipt)
    for title, command in [("--itrace=be", branches), ("--itrace=e", decode)]:
        yield Contest(f"{title} --jobs 2", f"{command} --jobs 2", "one job", f"{command} --jobs 1")
    yield Contest("diff", f"{pttool} diff {data} {data}", "decoding twice", f"{decode}; {decode}")
    yield Contest("report", f"{pttool} report -i {data}", "decoding", decode)
    if is_wanted(options, "--itrace=be into a pipe", "the bare pipe", whole.name):
        size = int(output_of(f"{branches} | wc -c"))
        yield Contest("--itrace=be into a pipe", f"{branches} | cat", "the bare pipe",
                      f"dd if=/dev/zero bs=1M count={size} iflag=count_bytes | cat")


def is_wanted(options: argparse.Namespace, *row: str) -> bool:
    return all(word in " ".join(row) for word in options.only)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pttool", required=True)
    parser.add_argument("--perf", required=True)
    parser.add_argument("--folder", type=Path, required=True,
                        help="holds the helper programs, and gets the recordings")
    parser.add_argument("--scale", type=float, default=1, help="the size of the workloads")
    parser.add_argument("--workload", action="append", choices=["python", "sqlite", "xz"])
    parser.add_argument("--only", action="append", default=[], metavar="TEXT",
                        help="time only the rows that hold this text")
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    if not shutil.which(options.perf):
        sys.exit(f"bench: there is no {options.perf}; give PERF=PATH, or try 'make deps-bench'")
    return options


def main() -> None:
    options = parse_options()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'Unknown processor'}, "
          f"{len(os.sched_getaffinity(0))} cores, "
          f"{output_of(shlex.quote(options.perf) + ' --version').strip()}")

    print_heading("Workload", "Instructions", "Trace", "Recording time", "Instructions a second")
    pairs: list[tuple[Recording, Recording]] = []
    for name in options.workload or ["python", "sqlite", "xz"]:
        whole = record(options, name, options.scale, name)
        part = record(options, name, options.scale * INSTRUCTION_TRACE_SHARE, f"{name}-short")
        pairs.append((whole, part))
        print_row(name, f"{whole.instructions / 1e6:.0f} million",
                  f"{whole.path.stat().st_size / 1e6:.1f} MB", f"{whole.seconds:.2f} s",
                  f"{whole.instructions / whole.seconds / 1e6:.0f} million")

    print_heading("Workload", "Task", "pttool", "Memory", "Against", "Its time", "Speed-up")
    for whole, part in pairs:
        for contest in contests(options, whole, part):
            if is_wanted(options, contest.title, contest.peer, whole.name):
                ours, theirs = measure(contest.ours), measure(contest.theirs)
                print_row(whole.name, contest.title, f"{ours.seconds:.3f} s",
                          f"{ours.peak_mib} MiB", contest.peer, f"{theirs.seconds:.3f} s",
                          f"{theirs.seconds / ours.seconds:.2f}x")


if __name__ == "__main__":
    main()
