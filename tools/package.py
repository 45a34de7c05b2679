"""Lays the build out so that it runs without the environment: as an installation, a wheel or a bundle."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import licences
from fetch_weights import fetch

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
ENVIRONMENT = (ROOT / ".env").resolve()
VENDORED = "tenon-runtime"  # A folder of its own, so that its libraries shadow no other program's.
EXTENSION = Path("bindings/python/tenon/_core.abi3.so")
PLATFORM = "manylinux_2_28_x86_64"  # The sysroot of environment.yml.
CUDA_MODULE = "libtenon-backend-cuda.so"
# Where the wheel's module looks for NVIDIA's libraries, from its folder: pip's, conda's, and then the toolkit's.
SITE_PACKAGES = "$ORIGIN/../../.."
NVIDIA_FOLDERS = [f"{SITE_PACKAGES}/{folder}" for folder in ("nvidia/cu13/lib", "nvidia/cudnn/lib", "../..")]
NVIDIA_FOLDERS += ["/usr/local/cuda-13/lib64", "/usr/local/cuda/lib64"]
MAX_BUNDLE_BYTES = 60_000_000
CACHED_BYTECODE = shutil.ignore_patterns("__pycache__")
GPU_TESTS = [
    "cuda/exchange.py",
    "conftest.py",
    "exact_hashes.py",
    "generate_support.py",
    "gguf_support.py",
    "onnx_*",
    "test_onnx*.py",
    "test_attention.py",
    "test_compile.py",
    "test_cuda_*.py",
    "test_edges.py",
    "test_einsum.py",
    "test_exact.py",
    "test_generate.py",
    "test_generate_quantized.py",
    "test_gguf.py",
    "test_pickle.py",
    "test_random_graphs.py",
]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binary: Path) -> list[Path]:
    return [Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", output_of("ldd", binary))]


def place(binary: Path, folder: Path, lib: Path) -> None:
    """Copies a binary into `folder`, and what it needs of the environment under `lib`."""
    target = folder / binary.name
    folder.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    output_of("strip", "--strip-unneeded", "-o", target, binary)
    needed = libraries_of(binary)
    search = [f"$ORIGIN/{os.path.relpath(path, folder)}" for path in (lib, lib / VENDORED)]
    search += sorted({str(path.parent) for path in needed if path.name.startswith("libcu")})  # NVIDIA's stay put.
    output_of("patchelf", "--set-rpath", ":".join(search), target)
    for library in needed:
        if library.is_relative_to(ENVIRONMENT) and not (lib / VENDORED / library.name).exists():
            place(library, lib / VENDORED, lib)


def place_runtime(lib: Path, build: Path = BUILD) -> None:
    place(build / "libtenon.so.0", lib, lib)
    place(build / "onnx" / "libtenon-onnx.so.0", lib, lib)
    for module in (build / "tenon-backends").glob("*.so"):
        place(module, lib / "tenon-backends", lib)


def place_command(prefix: Path) -> None:
    lib = prefix / "lib"
    place(BUILD / "cli" / "tenon", prefix / "bin", lib)
    place(BUILD / "tests" / "conformance", lib / "tenon-conformance", lib)
    for expected in (ROOT / "tests").glob("*.safetensors"):
        shutil.copy(expected, lib / "tenon-conformance")


def install(prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as stage:
        output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--tags", "devel", "--destdir", stage)
        tree = next(Path(stage).rglob("pkgconfig")).parents[1]
        lib = tree / "lib"
        place_runtime(lib)
        place_command(tree)
        licences.copy(licences.OF_LIBRARY + licences.OF_COMMAND, tree / "share" / "licenses" / "tenon", lib)
        # A program has to link the C++ library that Tenon was built with, which may be newer than its compiler's.
        (lib / VENDORED / "libstdc++.so").symlink_to("libstdc++.so.6")
        description = lib / "pkgconfig" / "tenon.pc"
        flags = f"-ltenon -L${{libdir}}/{VENDORED} -Wl,-rpath,${{libdir}}/{VENDORED}"
        description.write_text(description.read_text().replace("-ltenon", flags))
        prefix.mkdir(parents=True, exist_ok=True)
        output_of("cp", "-RP", "--remove-destination", *tree.iterdir(), prefix)
    print(f"Installed. Set PKG_CONFIG_PATH={prefix}/lib/pkgconfig, or CMAKE_PREFIX_PATH={prefix}")


def make_private(binaries: list[Path], vendored: Path) -> None:
    """Renames the vendored libraries, or a process that already has an older one of the same name would use that."""
    names = {library.name: f"libtenon-{library.name.removeprefix('lib')}" for library in vendored.iterdir()}
    renames = [word for old, new in names.items() for word in ("--replace-needed", old, new)]
    for old, new in names.items():
        output_of("patchelf", "--set-soname", new, (vendored / old).rename(vendored / new))
    # The C++ library's symbols too, since the loader merges some of them across copies, and that crashes streams.
    listing = output_of("nm", "--dynamic", "--defined-only", vendored / names["libstdc++.so.6"])
    symbols = sorted(set(re.findall(r" [^A] (\w+)", listing)))
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{symbol} tenon{symbol}\n" for symbol in symbols)
        table.flush()
        for binary in [*binaries, *vendored.iterdir()]:
            output_of("patchelf", *renames, binary)
            output_of("patchelf", "--rename-dynamic-symbols", table.name, binary)


def wheel() -> None:
    """meson-python makes the wheel. Its binaries are then placed anew, with the libraries that they need."""
    build = ROOT / "build-wheel"
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch)
        options = ["--no-build-isolation", "--no-deps", f"-Cbuild-dir={build}", f"-Ccompile-args=-j{os.cpu_count()}"]
        output_of("pip", "wheel", ROOT, *options, "-Csetup-args=-Dgpu_archs=all", "--wheel-dir", stage)
        output_of("wheel", "unpack", next(stage.glob("*.whl")), "--dest", stage / "unpacked")
        [tree] = (stage / "unpacked").iterdir()
        shutil.rmtree(next(tree.glob(".*.libs")))
        lib = tree / "tenon" / "lib"
        place_runtime(lib, build)
        place(build / EXTENSION, tree / "tenon", lib)
        make_private(
            [tree / "tenon" / EXTENSION.name, *lib.glob("*.so.0"), *lib.glob("tenon-backends/*")], lib / VENDORED
        )
        for module in lib.glob(f"tenon-backends/{CUDA_MODULE}"):
            # Unlike a RUNPATH, this comes before LD_LIBRARY_PATH. So does PyTorch's, and both then load the same files.
            search = ":".join(["$ORIGIN/..", f"$ORIGIN/../{VENDORED}", *NVIDIA_FOLDERS])
            output_of("patchelf", "--force-rpath", "--set-rpath", search, module)
        licences.copy(licences.OF_LIBRARY + licences.OF_PYTHON, next(tree.glob("*.dist-info")) / "licenses", lib)
        output_of("wheel", "pack", tree, "--dest-dir", stage / "unpacked")
        name = output_of("wheel", "tags", "--platform-tag", PLATFORM, next(stage.glob("unpacked/*.whl"))).strip()
        (ROOT / "dist").mkdir(exist_ok=True)
        print(shutil.move(stage / "unpacked" / name, ROOT / "dist" / name))


def place_twins(tree: Path) -> None:
    """The seeded twins of the models that `./dev models` and `./dev bench` have made, and the code that runs them."""
    benchmarks = ROOT / "benchmarks"
    shutil.copytree(benchmarks / "zoo", tree / "benchmarks" / "zoo", ignore=CACHED_BYTECODE)
    command = [sys.executable, "-m", "zoo.twins", str(ROOT / ".cache" / "models"), str(tree / "twins.tar.xz")]
    subprocess.run(command, check=True, cwd=benchmarks)


def bundle() -> None:
    if not (BUILD / "tenon-backends" / CUDA_MODULE).exists():
        sys.exit("The bundle is for a GPU host, and the CUDA module was not built: it needs nvcc 13 and cuDNN 9.")
    archive = ROOT / "dist" / "tenon-bundle.tar.gz"
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as stage:
        tree = Path(stage) / "tenon-bundle"
        place_runtime(tree / "lib")
        place_command(tree)
        (tree / "cli").symlink_to("bin")  # Where the tests look for the command.
        for folder in ("examples", "benchmarks", "tests"):
            for file in (BUILD / folder).iterdir():
                if file.is_file() and os.access(file, os.X_OK) and file.name != "conformance":
                    place(file, tree / folder, tree / "lib")
        shutil.copytree(ROOT / EXTENSION.parent, tree / EXTENSION.parent)
        place(BUILD / EXTENSION, tree / EXTENSION.parent, tree / "lib")
        for pattern in GPU_TESTS:
            for script in (ROOT / "tests").glob(pattern):
                shutil.copy(script, tree / "tests")
        for folder in ("random_graphs", "compat/0.1/stored"):
            shutil.copytree(ROOT / "tests" / folder, tree / "tests" / folder)
        shutil.copytree(next(ENVIRONMENT.glob("lib/python3*/site-packages/onnx/backend/test/data/node")), tree / "node")
        for script in (ROOT / "benchmarks").glob("*.py"):
            shutil.copy(script, tree / "benchmarks")
        shutil.copytree(ROOT / "benchmarks" / "sweep", tree / "benchmarks" / "sweep", ignore=CACHED_BYTECODE)
        place_twins(tree)
        shutil.copy(ROOT / "tools" / "bundle_run", tree / "run")
        shutil.copy(ROOT / "examples" / "vad" / "speech.flac", tree / "examples")
        shutil.copy(fetch(), tree / "examples")
        if data := os.environ.get("TENON_TEST_DATA"):
            (tree / "data" / "silero").mkdir(parents=True)
            for file in (Path(data) / "silero").iterdir():
                shutil.copyfile(file, tree / "data" / "silero" / file.name)
        else:
            print("TENON_TEST_DATA is not set, so the bundle will skip the tests on outside data.", file=sys.stderr)
        with tarfile.open(archive, "w:gz", compresslevel=4) as tar:
            tar.add(tree, tree.name)
    size = archive.stat().st_size
    print(f"{archive}: {size / 1e6:.1f} MB. Unpack it, and run tenon-bundle/run.")
    if size > MAX_BUNDLE_BYTES:
        sys.exit(f"That is above the limit of {MAX_BUNDLE_BYTES / 1e6:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install").add_argument("prefix", type=Path)
    commands.add_parser("wheel")
    commands.add_parser("bundle")
    arguments = parser.parse_args()
    try:
        if arguments.command == "install":
            install(arguments.prefix.resolve())
        elif arguments.command == "wheel":
            wheel()
        else:
            bundle()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot {arguments.command}: {error}")


if __name__ == "__main__":
    main()
