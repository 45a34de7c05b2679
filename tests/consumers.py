"""Builds programs against an installed Tenon, as its users would: outside the checkout and its environment."""

import os
import shutil
import subprocess

from conftest import ROOT

TOOLS = ROOT / ".env" / "bin"
FIRST_PROGRAM = ROOT / "examples" / "first_program.cpp"
FIRST_OUTPUT = "8 17 17 39 "
# The system's own compiler, where it has one.
COMPILER = shutil.which("g++", path=f"{os.defpath}:{TOOLS}")


def bare(*command, **environment):
    """Runs a command with no environment active."""
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.defpath, **environment})
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    return result.stdout


def flags_for(prefix, package):
    return bare(TOOLS / "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()


def with_pkg_config(prefix, source, folder, *options):
    bare(COMPILER, *options, shutil.copy(source, folder), *flags_for(prefix, "tenon"), "-o", folder / "program")
    return folder / "program"


def with_cmake(prefix, source, folder):
    shutil.copy(source, folder / "main.cpp")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\n"
        "project(user CXX)\n"
        "find_package(tenon 0.1 REQUIRED)\n"
        "add_executable(program main.cpp)\n"
        "target_link_libraries(program tenon::tenon)\n"
    )
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}"]
    bare(TOOLS / "cmake", "-GNinja", "-S", folder, "-B", folder / "build", *settings, CXX=COMPILER)
    bare(TOOLS / "cmake", "--build", folder / "build")
    return folder / "build" / "program"


def meson(*arguments, **environment):
    tools = {"CXX": COMPILER, "NINJA": TOOLS / "ninja", "PKG_CONFIG": TOOLS / "pkg-config"}
    return bare(TOOLS / "meson", *arguments, **(tools | environment))
