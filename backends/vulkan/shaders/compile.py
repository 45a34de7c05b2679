"""Compiles the shaders to SPIR-V, and writes C++ for their code, their specialisation constants and their arguments."""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

VARIANTS = ("FLOAT32", "FLOAT64", "INT64")  # In the order of `Arithmetic`.
FIRST_OWN_CONSTANT = 3
# For each type of GLSL: that of C++, its size and its alignment.
BUILT_IN = {
    "uint": ("Uint", 4, 4),
    "int": ("Int", 4, 4),
    "float": ("Float", 4, 4),
    "int64_t": ("std::int64_t", 8, 8),
    "uint64_t": ("Address", 8, 8),
    "Divisor": ("Divisor", 12, 4),
}


def glslang(program: str, shader: Path, variant: str, *options: str | Path) -> str:
    source = f'#version 460\n#extension GL_GOOGLE_include_directive : require\n#include "{shader.name}"\n'
    flags = ["--stdin", "-S", "comp", f"-D{variant}", f"-I{shader.parent}", f"-I{shader.parent / 'include'}"]
    result = subprocess.run([program, *flags, *options], input=source, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stdout + result.stderr)
    return result.stdout


def words_of(program: str, shader: Path, variant: str) -> str:
    # The library of element-wise functions has no callers until run time, when they are found by their names.
    kept = "--keep-uncalled" if "void program() {}" in shader.read_text() else "-g0"
    with tempfile.NamedTemporaryFile() as file:
        glslang(program, shader, variant, "-V", "--target-env", "vulkan1.3", kept, "-o", file.name)
        return ",".join(str(word) for (word,) in struct.iter_unpack("=I", Path(file.name).read_bytes()))


class Header:
    """Declares what shaders share only once."""

    def __init__(self) -> None:
        self.types = dict(BUILT_IN)
        self.numbers: dict[str, int] = {}
        self.lines: list[str] = []

    def add_struct(self, name: str, body: str, source: str) -> None:
        """The scalar layout is C's, except that it pads no struct's end. So an inner one must need no padding."""
        members, size, alignment = [], 0, 1
        for kind, member, length in re.findall(r"(\w+)\s+(\w+)\s*(?:\[\s*(\w+)\s*\])?\s*;", body):
            if kind not in self.types:
                self.add_struct(kind, re.findall(rf"struct {kind}\s*{{(.*?)}}", source, re.DOTALL)[0], source)
            spelling, bytes_each, boundary = self.types[kind]
            if bytes_each % boundary != 0:
                sys.exit(f"{kind} needs {-bytes_each % boundary} bytes of padding at its end")
            count = self.numbers.get(length) or int(length or 1)
            size += -size % boundary + count * bytes_each
            alignment = max(alignment, boundary)
            members.append(f"  {f'std::array<{spelling}, {count}>' if length else spelling} {member}{{}};")
        self.types[name] = name, size, alignment
        self.lines += [f"struct {name} {{", *members, "};"]

    def add_shader(self, name: str, source: str) -> None:
        for constant, value in re.findall(r"^\s*const uint (k\w+) = (\d+)\s*;", source, re.MULTILINE):
            if constant not in self.numbers:
                self.lines.append(f"inline constexpr std::uint32_t {constant} = {value};")
            if self.numbers.setdefault(constant, int(value)) != int(value):
                sys.exit(f"{constant} has two values")
        [(arguments, body)] = re.findall(r"uniform (\w+Arguments)\s*{(.*?)}", source, re.DOTALL)
        if arguments not in self.types:
            self.add_struct(arguments, body, source)
        found = re.findall(r"constant_id\s*=\s*(\d+)\s*\)\s*const \w+ k(\w+)", source)
        constants = sorted((int(number), word) for number, word in found if int(number) >= FIRST_OWN_CONSTANT)
        self.lines += [
            f"struct {name} {{",
            f"  using Arguments = {arguments};",
            "  static const Shader kShader;",
            f"  static constexpr std::array kIds{{{', '.join(f'{number}U' for number, _ in constants)}}};",
            *(f"  Uint {word[0].lower() + word[1:]}{{}};".replace("dType", "dtype") for _, word in constants),
            "};",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glslang")
    parser.add_argument("header", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("shaders", type=Path, nargs="+")
    arguments = parser.parse_args()
    header = Header()
    definitions = []
    for shader in arguments.shaders:
        name = shader.stem.title().replace("_", "")
        listed = re.search(r"^// Variants: (.*)", shader.read_text(), re.MULTILINE)
        variants = listed[1].split() if listed else [VARIANTS[0]]
        header.add_shader(name, glslang(arguments.glslang, shader, variants[0], "-E"))
        for variant in variants:
            words = words_of(arguments.glslang, shader, variant)
            definitions.append(f"const std::uint32_t k{name}{variant}[]{{{words}}};")
        codes = ", ".join(f"Code(k{name}{variant})" if variant in variants else "Code()" for variant in VARIANTS)
        definitions.append(f"constinit const Shader {name}::kShader{{{codes}}};")

    def write(path: Path, first: str, lines: list[str]) -> None:
        path.write_text("\n".join([first, "namespace tenon::vulkan::shaders {", *lines, "}\n"]))

    write(arguments.header, '#pragma once\n#include "runtime/shader.hpp"', header.lines)
    write(arguments.source, f'#include "{arguments.header.name}"', definitions)


if __name__ == "__main__":
    main()
