#!/usr/bin/env python3
"""Measure Porbeagle's CPU time against Valgrind's, and how its time and memory grow.

Needs Debian on x86-64, with valgrind, time, cmake, make, nasm, dpkg-dev, gcc, gcc-i686-linux-gnu,
gcc-powerpc-linux-gnu, gcc-powerpc64-linux-gnu and their C libraries. It builds its programs from
Debian's sources, outside the repository. docs/performance.md gives the method.
"""

import argparse
import functools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import COMPILER, PORBEAGLE, debian_source, run

HERE = Path(__file__).resolve().parent / "speed"
CPU = {"ppc32": "7447a", "ppc64": "970", "i386": "core2", "x86_64": "core2"}
PROGRAMS = ("bzip2", "lua", "cjpeg")
PEER = {
    "cycle": ("--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes"),
    "cache": ("--tool=cachegrind", "--branch-sim=yes"),
    "count": ("--tool=callgrind",),
}
ROWS = [*(("cycle", abi) for abi in CPU), ("cache", "ppc32"), ("count", "ppc32")]
FLAGS = ("-O2", "-g", "-static", "-w")

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    instructions: int


def measure(command: Command) -> Cost:
    """Run it in an empty folder, where Porbeagle may leave report.json."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "output"), "wb") as output:
        # A child of this process would start from its peak memory, so time(1) measures that.
        timed: Command = ["time", "--format=%M", "--output=kilobytes", *command]
        child = subprocess.Popen(timed, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"this failed: {' '.join(map(str, command))}")
        report = Path(folder, "report.json")
        count = json.loads(report.read_text())["totals"]["instructions"] if report.exists() else 0
        megabytes = int(Path(folder, "kilobytes").read_text()) / 1000
    return Cost(usage.ru_utime + usage.ru_stime, megabytes, count)


def least(repeats: int, measurement: Callable[[], Cost]) -> Cost:
    """Whatever else the host does can only add time."""
    return min((measurement() for _ in range(repeats)), key=lambda it: it.seconds)


@dataclass(frozen=True)
class Bench:
    porbeagle: Path
    cache: Path

    def build_cjpeg(self, abi: str, program: Path) -> None:
        compiler, *flags = COMPILER[abi]
        with tempfile.TemporaryDirectory() as tree:
            configure: list[str | Path] = ["cmake", "-B", tree, "-DENABLE_SHARED=0"]
            configure += ["-S", debian_source("libjpeg-turbo", self.cache)]
            configure += ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_INSTALL_PREFIX={tree}"]
            configure += [f"-DCMAKE_SYSTEM_PROCESSOR={abi.replace('ppc32', 'powerpc')}"]
            configure += [f"-DCMAKE_C_COMPILER={compiler}", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]
            configure += [f"-DCMAKE_C_FLAGS={' '.join(flags)}", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
            run(configure)
            run(["cmake", "--build", tree, "--parallel", "--target", "cjpeg-static"])
            run(["install", Path(tree, "cjpeg-static"), program])

    def sources(self, name: str) -> list[str | Path]:
        if name == "strain":
            return ["-O1", HERE / "strain.c"]
        if name == "bzip2":
            tools = ("bzip2recover", "dlltest", "mk251", "spewG", "unzcrash")
            return [
                it for it in debian_source(name, self.cache).glob("*.c") if it.stem not in tools
            ]
        # Debian's Lua wants a header that its packaging would write.
        (self.cache / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH ""\n')
        files = sorted(debian_source("lua5.4", self.cache).glob("src/*.c"))
        return [f"-I{self.cache}", *(it for it in files if it.stem != "luac"), "-lm"]

    def program(self, abi: str, name: str) -> Path:
        program = self.cache / "bin" / f"{abi}-{name}"
        program.parent.mkdir(parents=True, exist_ok=True)
        if name == "cjpeg" and not program.exists():
            self.build_cjpeg(abi, program)
        elif not program.exists():
            run([*COMPILER[abi], *FLAGS, "-o", program, *self.sources(name)])
        return program

    def arguments(self, name: str, scale: int) -> Command:
        if name == "lua":
            return [HERE / "mixed.lua", str(scale)]
        data = self.cache / f"{name}-input-{scale}"
        if name == "bzip2":
            files = sorted(debian_source("libjpeg-turbo", self.cache).glob("*.[ch]"))
            data.write_bytes((b"".join(it.read_bytes() for it in files) * 4)[: 60_000 * scale])
            return ["-c", data]
        grain = random.Random(scale).choices(range(16), k=3 * 1024 * 256 * scale)
        ramps = bytes((at % 3072 // 16 + at // 9000 + it) % 256 for at, it in enumerate(grain))
        data.write_bytes(f"P6 1024 {256 * scale} 255\n".encode() + ramps)
        return ["-quality", "90", "-optimize", data]

    def many_functions(self, count: int) -> Path:
        calls = (f"bl f{it}" for it in range(count))
        body = "li 4,4; mtctr 4; 1: lwz 5,-8(1); addi 5,5,1; stw 5,-8(1); bdnz 1b; blr"
        functions = (f".type f{it},@function; f{it}: {body}" for it in range(count))
        source, program = self.cache / "many.s", self.cache / f"many-{count}"
        lines = [".globl _start; _start:", *calls, "li 0,1; li 3,0; sc", *functions, ""]
        source.write_text("\n".join(lines))
        run([*COMPILER["ppc32"], "-nostdlib", "-static", "-o", program, source])
        return program

    def ours(self, abi: str, fidelity: str, guest: Command, *options: str) -> Cost:
        options = ("--cpu", CPU[abi], "--fidelity", fidelity, *options)
        return measure([self.porbeagle, "run", *options, "--", *guest])

    def ratios(self, scale: int, repeats: int) -> None:
        inputs = {name: self.arguments(name, scale) for name in PROGRAMS}

        @functools.cache
        def peer(fidelity: str, name: str) -> Cost:
            guest = [self.program("x86_64", name), *inputs[name]]
            return least(repeats, lambda: measure(["valgrind", *PEER[fidelity], *guest]))

        print(
            "| Fidelity | Guest | bzip2 | Lua | cjpeg | Geometric mean |\n|---|---|--:|--:|--:|--:|"
        )
        for fidelity, abi in ROWS:
            cells, ratios = [], []
            for name in PROGRAMS:
                guest = [self.program(abi, name), *inputs[name]]
                once = functools.partial(self.ours, abi, fidelity, guest, "--json", "report.json")
                cost = least(repeats, once)
                ratios.append(cost.seconds / peer(fidelity, name).seconds)
                cells.append(f"{ratios[-1]:.1f} ({cost.instructions / cost.seconds / 1e6:.0f})")
            mean = statistics.geometric_mean(ratios)
            print(f"| `{fidelity}` | {abi} | {' | '.join(cells)} | **{mean:.2f}** |", flush=True)

    def start_up(self) -> None:
        guest, native = ([self.program(abi, "strain")] for abi in ("ppc32", "x86_64"))
        peer: Command = ["valgrind", *PEER["cycle"], *native]
        ours = least(30, lambda: self.ours("ppc32", "cycle", guest)).seconds
        theirs = least(30, lambda: measure(peer)).seconds
        print(f"A trivial program: {1000 * ours:.0f} ms, {ours / theirs:.2f} of Callgrind's time")

    def growth(self) -> None:
        def guests(size: int) -> dict[str, tuple[str, Command]]:
            narrow, wide = (self.program(abi, "strain") for abi in ("ppc32", "ppc64"))
            return {
                "Lua": ("ppc32", [self.program("ppc32", "lua"), *self.arguments("lua", size)]),
                "Recursion 200,000 deep": ("ppc32", [narrow, "recursion", str(3 * size)]),
                "Code that rewrites itself": ("ppc32", [narrow, "rewriting", str(size)]),
                "32 GiB mapped sparsely": ("ppc64", [wide, "mapping", str(size)]),
                "10,000 functions, each run once": ("ppc32", [self.many_functions(10_000 * size)]),
            }

        print("| Guest | Time at ten times the size | MB before | MB after |\n|---|--:|--:|--:|")
        small, large = guests(1), guests(10)
        for name, (abi, _) in small.items():
            a, b = (self.ours(abi, "cycle", it[name][1]) for it in (small, large))
            print(
                f"| {name} | {b.seconds / a.seconds:.1f}× | {a.megabytes:.0f} | {b.megabytes:.0f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("ratios", "start-up", "growth"))
    parser.add_argument("--scale", type=int, default=16, help="the size of the inputs")
    parser.add_argument("--repeats", type=int, default=2, help="the runs for each ratio")
    parser.add_argument("--porbeagle", type=Path, default=PORBEAGLE)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/porbeagle-speed")
    args = parser.parse_args()
    bench = Bench(args.porbeagle.resolve(), args.cache.resolve())
    parts: dict[str, Callable[[], None]] = {
        "start-up": bench.start_up,
        "growth": bench.growth,
        "ratios": functools.partial(bench.ratios, args.scale, args.repeats),
    }
    for name, part in parts.items():
        if args.only in (None, name):
            part()
            print()


if __name__ == "__main__":
    main()
