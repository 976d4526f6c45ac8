#!/usr/bin/env python3
"""Compare simulated cycles with figures measured on real processors.

Needs Debian on x86-64, with gcc, gcc-i686-linux-gnu, gcc-powerpc-linux-gnu,
gcc-powerpc64-linux-gnu, their C libraries, dpkg-dev and m4. It builds the routines of kernels.tsv
from Debian's GMP and OpenSSL sources, outside the repository. docs/accuracy.md gives the method.
"""

import argparse
import csv
import json
import os
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools import COMPILER, PORBEAGLE, debian_source, run

HERE = Path(__file__).resolve().parent / "accuracy"
CPUS = ("7400", "7447a", "970", "core2")
REPEATS = (4, 12)
GMP_HOST = {
    "ppc32": ["--host=powerpc-linux-gnu", "ABI=32"],
    "ppc64": ["--host=powerpc64-linux-gnu", "ABI=mode64"],
    "x86_64": ["--host=x86_64-linux-gnu", "ABI=64"],
}
PERLASM_FLAVOUR = {
    "ppc32": ["linux32"],
    "ppc64": ["linux64"],
    "i386": ["elf", "-DOPENSSL_IA32_SSE2"],
    "x86_64": ["elf"],
}

Kernel = dict[str, str]


def write_assembly(kernel: Kernel, library: str, path: str, out: Path, cache: Path) -> None:
    source, abi = debian_source(library, cache), kernel["abi"]
    if library == "openssl":
        run(["env", "CC=gcc", "perl", source / "crypto" / path, *PERLASM_FLAVOUR[abi], out])
        return
    tree = cache / f"gmp-{abi}"
    if not (tree / "config.m4").exists():
        (tree / "mpn").mkdir(parents=True, exist_ok=True)
        run([source / "configure", "--no-create", *GMP_HOST[abi]], tree)
    operation = kernel["entry"].removeprefix("__gmpn_")
    out.write_text(run(["m4", f"-DOPERATION_{operation}", source / "mpn" / path], tree / "mpn"))


def build(kernel: Kernel, cache: Path) -> Path:
    program = cache / "bin" / kernel["kernel"]
    if program.exists():
        return program
    program.parent.mkdir(parents=True, exist_ok=True)
    library, paths = kernel["source"].split(":")
    with tempfile.TemporaryDirectory() as scratch:
        parts = []
        for index, path in enumerate(paths.split("+")):
            # OpenSSL's generators pick their variant from the output's name.
            parts.append(Path(scratch, f"{kernel['kernel']}.{index}.s"))
            write_assembly(kernel, library, path, parts[-1], cache)
        flags = "-O2 -g -static -w -fno-pie -no-pie -Wl,-z,noexecstack".split()
        flags += [f"-DKERNEL={kernel['entry']}", f"-DCALL={kernel['call']}"]
        flags += [f"-DSETUP={kernel['setup']}"]
        flags += ["-Wa,-many"] if kernel["abi"].startswith("ppc") else []
        run([*COMPILER[kernel["abi"]], *flags, HERE / "driver.c", *parts, "-o", program])
    return program


def cycles_per_unit(porbeagle: Path, cpu: str, kernel: Kernel, program: Path) -> float:
    """Return the slope over size and repeats, in which start-up and call overhead cancel."""

    def cycles(size: int, repeats: int) -> int:
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch, "report.json")
            guest: list[str | Path] = [program, f"{size:05}", f"{repeats:05}"]
            run([porbeagle, "run", "--cpu", cpu, "--json", report, "--", *guest])
            return int(json.loads(report.read_text())["totals"]["cycles"])

    small, large = map(int, kernel["sizes"].split(","))
    few, many = REPEATS
    per_call = [(cycles(size, many) - cycles(size, few)) / (many - few) for size in (small, large)]
    return (per_call[1] - per_call[0]) / (large - small)


def compare(porbeagle: Path, cpu: str, kernels: list[Kernel], cache: Path) -> None:
    programs = [build(kernel, cache) for kernel in kernels]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        simulated = list(pool.map(partial(cycles_per_unit, porbeagle, cpu), kernels, programs))
    print(f"| {cpu} | Real | Simulated | Error |\n|---|--:|--:|--:|")
    errors = []
    for kernel, ours in zip(kernels, simulated, strict=True):
        error = ours / float(kernel[cpu]) - 1
        errors.append(abs(error))
        print(f"| {kernel['kernel']} | {kernel[cpu]} | {ours:.2f} | {error:+z.1%} |")
    print(f"| **Mean size of error** | | | **{statistics.mean(errors):.1%}** |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="append", choices=CPUS, help="the default is all")
    parser.add_argument("--porbeagle", type=Path, default=PORBEAGLE)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/porbeagle-accuracy")
    args = parser.parse_args()
    with (HERE / "kernels.tsv").open() as table:
        kernels = list(csv.DictReader(table, delimiter="\t"))
    for cpu in args.cpu or CPUS:
        measured = [kernel for kernel in kernels if kernel[cpu] != "-"]
        compare(args.porbeagle.resolve(), cpu, measured, args.cache.resolve())


if __name__ == "__main__":
    main()
