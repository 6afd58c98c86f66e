"""Copies the running Python, notegram and its libraries into a relocatable directory.

Usage: python tools/pack_environment.py OUTPUT_DIRECTORY

The packages are at the top of the directory, the standard library and shared libraries in `lib/`,
and the launcher is `bin/python3`. PySpark is excluded: it must match the cluster's JVM, so Spark
puts its own on PYTHONPATH.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterable
from importlib import metadata, util
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
EXECUTABLE_NAME = f"python{sysconfig.get_python_version()}"
LAUNCHER = f"""#!/bin/sh
root=$(CDPATH= cd -- "${{0%/*}}/.." && pwd -P) || exit
export PYTHONHOME="$root" PYTHONNOUSERSITE=1
export PYTHONPATH="$root${{PYTHONPATH:+:$PYTHONPATH}}"
export LD_LIBRARY_PATH="$root/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export OPENBLAS_NUM_THREADS="${{OPENBLAS_NUM_THREADS:-1}}"
exec "$root/bin/{EXECUTABLE_NAME}" "$@"
"""
EXCLUDED_STANDARD_LIBRARY_NAMES = (
    *("site-packages", "sitecustomize.*", "test", "config-*", "ensurepip", "*.opt-?.pyc"),
    *("tkinter", "_tkinter.*", "idlelib", "turtledemo"),
)
EXCLUDED_PACKAGE_FILES = (
    "../**",  # console scripts, whose interpreter path is absolute
    "**/tests/**",
    "**/*.pyc",
    "music21/corpus/*/**",  # scores, which have their own licences
)
PLATFORM_LIBRARY_PATTERN = re.compile(r"lib(c|m|mvec|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+)\.so")
"""glibc and the compiler's runtime, which must match the node's dynamic loader and JVM."""
IMPORT_CHECK = "import numba, pandas, pyarrow.parquet, scipy.special, notegram.commands.study"


def find_distributions(requirements: Iterable[str]) -> list[metadata.Distribution]:
    """Return the installed distributions that `requirements` need, transitively, except PySpark."""
    distributions: dict[str, metadata.Distribution] = {}
    visited: set[tuple[str, str]] = set()
    pending = [(Requirement(text), "") for text in requirements]
    while pending:
        requirement, parent_extra = pending.pop()
        name, marker = canonicalize_name(requirement.name), requirement.marker
        if name == "pyspark" or (marker and not marker.evaluate({"extra": parent_extra})):
            continue
        distributions[name] = metadata.distribution(name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in visited:
                visited.add((name, extra))
                pending += [(Requirement(t), extra) for t in distributions[name].requires or []]
    return list(distributions.values())


def copy_distribution(distribution: metadata.Distribution, output_directory: Path) -> None:
    """Copy the files of `distribution`, with their cached bytecode and all of `*.dist-info`."""
    if distribution.files is None:
        sys.exit(f"{distribution.name} has no list of installed files; reinstall it with pip")
    for path in distribution.files:
        is_metadata = path.parts[0].endswith(".dist-info")
        if not is_metadata and any(map(path.full_match, EXCLUDED_PACKAGE_FILES)):
            continue
        bytecode_names = [util.cache_from_source(path)] if path.suffix == ".py" else []
        for name in (str(path), *bytecode_names):
            if (source := Path(str(distribution.locate_file(name)))).exists():
                (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, output_directory / name)


def copy_interpreter(output_directory: Path) -> list[Path]:
    """Copy the executable and the standard library, and return the original binaries' paths."""
    executable = Path(sys.executable).resolve()
    standard_library = Path(sysconfig.get_path("stdlib"))
    is_excluded = shutil.ignore_patterns(*EXCLUDED_STANDARD_LIBRARY_NAMES)
    target = output_directory / sys.platlibdir / standard_library.name
    shutil.copytree(standard_library, target, ignore=is_excluded)
    (output_directory / "bin").mkdir()
    shutil.copy2(executable, output_directory / "bin" / EXECUTABLE_NAME)
    launcher = output_directory / "bin/python3"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    extensions = (standard_library / path.relative_to(target) for path in target.rglob("*.so"))
    return [executable, *extensions]


def copy_shared_libraries(binaries: list[Path], output_directory: Path) -> None:
    """Copy the libraries that `binaries` load from outside `output_directory` into its `lib/`."""
    # The exit status is not 0 if an optional extension, such as numba's for TBB, lacks a library.
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    (output_directory / "lib").mkdir(exist_ok=True)
    for name, path in re.findall(r"^\s*([^/\s]+) => (/.*) \(0x", listing, re.MULTILINE):
        target = output_directory / "lib" / name
        is_included = target.exists() or Path(path).resolve().is_relative_to(output_directory)
        if not is_included and not PLATFORM_LIBRARY_PATTERN.match(name):
            shutil.copy2(path, target)


def pack_environment(output_directory: Path) -> None:
    """Create `output_directory`, which must not exist, and check that its Python works."""
    output_directory.mkdir(parents=True)
    project = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text())["project"]
    for distribution in find_distributions(project["dependencies"]):
        copy_distribution(distribution, output_directory)
    package_binaries = list(output_directory.rglob("*.so"))
    # Includes numba's cache, so that executors with the same CPU need not compile the kernels.
    shutil.copytree(
        PROJECT_DIRECTORY / "lib/notegram",
        output_directory / "notegram",
        ignore=shutil.ignore_patterns("*.tmp.*", "*.pyc.*"),  # cache files being written
    )
    copy_shared_libraries(copy_interpreter(output_directory) + package_binaries, output_directory)
    # Also writes any missing bytecode, which a read-only copy on a node could not cache.
    subprocess.run([output_directory / "bin/python3", "-c", IMPORT_CHECK], env={}, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.platform != "linux":
        sys.exit(f"cannot pack for Linux nodes on {sys.platform}; run this on Linux")
    pack_environment(Path(sys.argv[1]).resolve())
