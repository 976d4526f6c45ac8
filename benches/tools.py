"""What the comparisons share: compilers, Debian's source packages, and running a step."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PORBEAGLE = Path(__file__).resolve().parent / "../target/release/porbeagle"
COMPILER = {
    "ppc32": ["powerpc-linux-gnu-gcc"],
    "ppc64": ["powerpc64-linux-gnu-gcc", "-mcpu=970"],
    "i386": ["i686-linux-gnu-gcc"],
    "x86_64": ["gcc"],
}


def run(command: Sequence[str | Path], folder: Path | None = None) -> str:
    """Run a step that must succeed, and return what it printed."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True)
    except FileNotFoundError:
        sys.exit(f"{command[0]} was not found: see --help for what this needs")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{command[0]} ended with status {failure.returncode}:\n{failure.stderr[-600:]}")
    return done.stdout


def debian_source(package: str, cache: Path) -> Path:
    """Return the unpacked source package, downloaded without touching apt's own lists."""
    root = cache / "src"
    if not list(root.glob(f"{package}-*/")):
        (root / "lists/partial").mkdir(parents=True, exist_ok=True)
        release = Path("/etc/apt/sources.list.d/debian.sources").read_text().split("\n\n")[0]
        (root / "debian.sources").write_text(re.sub(r"(?m)^Types:.*", "Types: deb-src", release))
        apt = ["apt-get", "-o", "Dir::Etc::SourceList=/dev/null"]
        apt += ["-o", f"Dir::Etc::SourceParts={root}", "-o", f"Dir::State::Lists={root}/lists"]
        run([*apt, "update"])
        run([*apt, "source", package], root)
    return next(root.glob(f"{package}-*/"))
