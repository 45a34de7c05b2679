"""What `./dev docs` runs. It writes the manual, with a reference for C++, C and Python, to build/docs/html."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
SOURCE = BUILD / "docs" / "source"
HTML = BUILD / "docs" / "html"

LIBRARIES = [".", "registry", "core", "ops", "graph", "io", "onnx", "bindings/c"]
# docs/backends.md describes what is promised of the first four.
LEFT_OUT = ["backend", "kernels", "graph", "registry", "*.in", "export.hpp", "tenon.hpp", "format.hpp"]


def write(path: str, text: str) -> None:
    (SOURCE / path).parent.mkdir(parents=True, exist_ok=True)
    (SOURCE / path).write_text(text)


def directive(name: str, *lines: str) -> str:
    return "\n".join(["", f"```{name}", *lines, "```", ""])


def contents(caption: str, pages: Iterable[str]) -> str:
    return directive("{toctree}", f":caption: {caption}", ":hidden:", *pages)


def copy_page(page: Path, to: str, ending: str = "") -> None:
    """A fence keeps its language, and loses the words after that, which are for tests/test_docs.py."""
    write(to, re.sub(r"^( *```\w+) .*", r"\1", page.read_text(), flags=re.MULTILINE) + ending)


def gather_manual() -> None:
    """The README is the front page, and its tables of pages give the order of the rest."""
    readme = ROOT / "README.md"
    sections = readme.read_text().split("\n## Docs\n")[1].split("\n## ")[0].split("\n### ")[1:]
    sidebar = [contents(text.partition("\n")[0], re.findall(r"\]\((docs/[\w-]+)\.md\)", text)) for text in sections]
    languages = ["C++ <reference/cpp>", "C <reference/c>", "Python <reference/python/tenon/index>"]
    copy_page(readme, "index.md", "".join([*sidebar, contents("API reference", languages)]))
    for page in (ROOT / "docs").glob("*.md"):
        copy_page(page, f"docs/{page.name}")
    for chart in (ROOT / "docs").glob("*.svg"):
        shutil.copy(chart, SOURCE / "docs")


def without_lambdas(header: str) -> str:
    """Sphinx cannot parse one as a constant's initialiser."""
    return re.sub(r" = \[\] \{\n(?: .*\n)+\}\(\);", ";", header)


def with_file_comment(header: str) -> str:
    """The comment that opens a C header, or that stands before `namespace tenon`, is about that file."""
    header = re.sub(r"\A/\* ", "/** @file\n * ", header)
    return re.sub(r"((?:^///.*\n)+)(namespace tenon \{)", r"/// @file\n\1\n\2", header, flags=re.MULTILINE)


def gather_headers() -> None:
    include = SOURCE / "include"
    for folder in (tree / library / "include" for tree in (ROOT, BUILD) for library in LIBRARIES):
        if folder.exists():
            shutil.copytree(folder, include, ignore=shutil.ignore_patterns(*LEFT_OUT), dirs_exist_ok=True)
    for header in include.rglob("*.h*"):
        header.write_text(with_file_comment(without_lambdas(header.read_text())))
    subprocess.run(["doxygen", HERE / "Doxyfile"], cwd=SOURCE, check=True)
    for language, title, pattern in [("cpp", "C++", "*.hpp"), ("c", "C", "*.h")]:
        headers = sorted(header.relative_to(include) for header in include.rglob(pattern))
        pages = {f"{language}/{header.relative_to('tenon').with_suffix('')}": header for header in headers}
        for page, header in pages.items():
            title_lines = f"{header}\n{'=' * len(str(header))}\n"
            write(f"reference/{page}.rst", f"{title_lines}\n.. doxygenfile:: {header}\n")
        write(f"reference/{language}.md", f"# {title}\n" + directive("{toctree}", ":titlesonly:", *pages))


def main() -> None:
    shutil.rmtree(BUILD / "docs", ignore_errors=True)
    gather_manual()
    gather_headers()
    shutil.copytree(ROOT / "bindings" / "python" / "tenon", SOURCE / "python" / "tenon")
    shutil.copy(HERE / "conf.py", SOURCE)
    subprocess.run(["sphinx-build", "--quiet", "--fail-on-warning", SOURCE, HTML], check=True)
    print(HTML / "index.html")


if __name__ == "__main__":
    main()
