"""Copies the licence texts of what a package bundles, from the conda packages that it was built with."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".env"
OF_LIBRARY = ["dlpack", "fmt", "libhwy", "libzlib", "miniz", "nlohmann_json"]
OF_COMMAND = ["catch2", "cli11", "rapidcheck"]
OF_PYTHON = ["nanobind"]
OF_MODULES = {"cuda": ["cccl"], "vulkan": ["libvulkan-loader", "spirv-headers", "vulkan-memory-allocator"]}


def texts_of(package: str) -> Path:
    """They stay in conda's cache, rather than coming into the environment."""
    [record] = (ENVIRONMENT / "conda-meta").glob(f"{package}-[0-9]*.json")
    folder = Path(json.loads(record.read_text())["extracted_package_dir"], "info", "licenses")
    if not folder.is_dir():
        raise FileNotFoundError(f"conda's cache no longer has the licence of {package}; remove .env, and try again")
    return folder


def copy(packages: Iterable[str], destination: Path, lib: Path) -> None:
    """Also those of GCC's libraries, and of the modules that are under `lib`."""
    modules = [name for name in OF_MODULES if (lib / "tenon-backends" / f"libtenon-backend-{name}.so").exists()]
    for package in [*packages, *(package for name in modules for package in OF_MODULES[name])]:
        shutil.copytree(texts_of(package), destination / package)
    # GCC's package has its exception to the GPL, and not the GPL itself.
    shutil.copytree(ENVIRONMENT / "share" / "licenses" / "libstdc++", destination / "gcc")
    shutil.copy(texts_of("binutils_impl_linux-64") / "COPYING3", destination / "gcc")
