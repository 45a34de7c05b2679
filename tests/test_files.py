import contextlib
import io
import itertools
import json
import pickle
import resource
import signal
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
import tenon
from conftest import BUILD, run, run_measured, succeed
from numpy.testing import assert_array_equal

NUMPY_DTYPES = ["?", "i1", "<i2", ">i4", "<i8", "u1", ">u2", "<u4", "<u8", "<f2", "<f4", ">f8"]
NAMES = {np.dtype(code).name for code in NUMPY_DTYPES}
ENDINGS = [".npy", ".npz", ".safetensors", ".safetensors.index.json"]


def samples(dtype):
    values = np.random.default_rng(1).integers(0, 8, (2, 3, 4)).astype(dtype)
    return {
        "scalar": values[0, 0, :1].reshape(()),
        "empty": values[:0],
        "a/é b": values,
        "columns": np.asfortranarray(values),
    }


def native(x):
    return x.astype(x.dtype.newbyteorder("="))


def expect_same(actual, expected):
    assert set(actual) == set(expected)
    for name, values in expected.items():
        assert_array_equal(np.asarray(actual[name]), native(values), strict=True)


def saved_by(save, *arguments, **keywords):
    save(buffer := io.BytesIO(), *arguments, **keywords)
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_npy_both_ways(dtype, tmp_path):
    path = tmp_path / "un été.NPY"
    for version in (1, 2, 3):
        for x in samples(dtype).values():
            path.write_bytes(saved_by(np.lib.format.write_array, x, (version, 0)))
            tenon.save(path, tenon.flip(tenon.load(path)))
            assert_array_equal(np.load(path), np.flip(native(x)), strict=True)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("compress", [False, True])
def test_npz_both_ways(dtype, compress, tmp_path):
    loaded = tenon.load(saved_by(np.savez_compressed if compress else np.savez, **samples(dtype)))
    expect_same(loaded, samples(dtype))
    tenon.save(path := tmp_path / "un été.Npz", loaded, compress=compress)
    expect_same(np.load(path), samples(dtype))
    assert {member.compress_type for member in zipfile.ZipFile(path).infolist()} == {8 if compress else 0}


@pytest.mark.parametrize("compress", [False, True])
def test_npz_takes_any_name(compress: bool, tmp_path: Path) -> None:
    names = ["/encoder/Add_output_0", "//", "", "../up", "c:\\x", "long" * 1000, "\N{GRINNING FACE}"]
    arrays = {name: np.int32([i]) for i, name in enumerate(names)}
    tenon.save(path := tmp_path / "x.npz", arrays, compress=compress)
    expect_same(np.load(path), arrays)
    expect_same(tenon.load(path), arrays)


def test_npz_names_in_code_page_437() -> None:
    content = zipped({"n" * 128 + ".npy": NPY}).replace(b"n" * 128, bytes(range(128, 256)))
    assert tenon.TensorFile(content).names == np.load(io.BytesIO(content)).files


def test_npz_with_more_members_than_plain_zip_holds(tmp_path: Path) -> None:
    one = tenon.asarray(7)
    tenon.save(path := tmp_path / "x.npz", {str(i): one for i in range(66_000)})
    theirs, ours = np.load(path), tenon.TensorFile(path)
    assert (len(theirs.files), theirs["9999"]) == (len(ours.names), ours.load("9999").item()) == (66_000, 7)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_no_damaged_byte_of_an_npz_file_gives_wrong_values(method: int) -> None:
    x = np.arange(40, dtype="i2")
    content = zipped({"x.npy": saved_by(np.save, x)}, method)
    for position, flip in itertools.product(range(len(content)), (1, 0x80, 0xFF)):
        damaged = bytearray(content)
        damaged[position] ^= flip
        with contextlib.suppress(OSError):
            for values in tenon.TensorFile(bytes(damaged)).load_all().values():
                assert_array_equal(np.asarray(values), x, strict=True)


@pytest.mark.parametrize("dtype", list(tenon.DType))
def test_safetensors_both_ways(dtype, tmp_path):
    arrays = {name: x.copy("C") for name, x in samples(str(dtype)).items()} | {"odd": np.ones(3, "u1")}
    theirs = safetensors.numpy.save(arrays, {'say "hi"': "é\n"})
    file = tenon.TensorFile(theirs)
    assert file.load("columns").dtype == dtype
    assert file.load("columns").tolist() == arrays["columns"].tolist()
    tenon.save(path := tmp_path / "un été.SAFETENSORS", file.load_all(), metadata=file.metadata)
    assert dict(safetensors.deserialize(path.read_bytes())) == dict(safetensors.deserialize(theirs))
    assert safetensors.safe_open(path, "np").metadata() == {'say "hi"': "é\n"}


@pytest.mark.parametrize("ending", ENDINGS[1:])
def test_no_tensors(ending, tmp_path):
    tenon.save(tmp_path / f"x{ending}", {})
    assert tenon.load(tmp_path / f"x{ending}") == {}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_large_view_on_any_device(ending, device, tmp_path):
    x = np.arange(3_000_000, dtype=np.int32).reshape(1000, -1)
    tenon.save(tmp_path / f"x{ending}", tenon.asarray(x, device=device).T[::-1])
    loaded = tenon.TensorFile(tmp_path / f"x{ending}").load("arr_0", dtype="float64", device=device)
    assert_array_equal(loaded, x.T[::-1].astype(float), strict=True)


def test_npy_layouts():
    def npy(header, data):
        return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data

    x = tenon.load(
        npy(b"{'descr': '>i4', 'fortran_order': True, 'shape': (2, 3)}", struct.pack(">6i", 1, 4, 2, 5, 3, 6))
    )
    assert (x.dtype, x.tolist()) == ("int32", [[1, 2, 3], [4, 5, 6]])
    x = tenon.load(npy(b"{'shape': (), 'descr': '<f4', 'fortran_order': False}", struct.pack("<f", 2.5)))
    assert (x.shape, x.item()) == ((), 2.5)


def npy_with(header, data):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def test_every_spelling_of_a_dtype_that_numpy_reads():
    spellings = [name for name in np.sctypeDict if isinstance(name, str)]
    spellings += [order + code for order in ["", *"<>=|"] for code in np.typecodes["All"]]
    known = [name for name in spellings if np.dtype(name).name in NAMES]
    assert {"<f", "<d", "|?", "float32"} <= set(known)
    for name in known:
        header = f"{{u'descr': u'{name}', u'fortran_order': False, u'shape': (2,)}}\n"
        content = npy_with(header, np.array([0, 3], name).tobytes())
        expect_same(tenon.TensorFile(content).load_all(), {"arr_0": np.load(io.BytesIO(content))})


@pytest.mark.parametrize("save", [np.save, np.savez])
@pytest.mark.parametrize("shape", [b"(5, 2)", b"(0, 3)"])
def test_a_header_that_counts_too_few_values_is_refused(save, shape):
    content = saved_by(save, np.ones((5, 3), "f4")).replace(b"(5, 3)", shape)
    with pytest.raises(OSError, match=r"damaged: float32 .* takes \d+ bytes, and 60 follow its header"):
        tenon.TensorFile(content).load_all()


@pytest.mark.parametrize("rest", [b"\r\n", saved_by(np.save, np.zeros(2))])
def test_an_npy_file_may_go_on_with_something_else(rest):
    expect_same(tenon.TensorFile(saved_by(np.save, np.ones(3)) + rest).load_all(), {"arr_0": np.ones(3)})


def test_more_files_than_descriptors(tmp_path, monkeypatch):
    values = {f"w{i:04}": np.int32([i]) for i in range(1500)}
    for name, x in values.items():
        safetensors.numpy.save_file({name: x}, tmp_path / name)
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": {name: name for name in values}}))
    monkeypatch.chdir(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        checkpoint, singles = tenon.TensorFile("index.json"), [tenon.TensorFile(name) for name in values]
        monkeypatch.chdir("/")
        expect_same(checkpoint.load_all(), values)
        assert singles[-1].load("w1499").item() == 1499
        for name in ("w0000", "w1499"):
            tenon.save(tmp_path / "new.safetensors", {name: np.int32([-1])})
            (tmp_path / "new.safetensors").rename(tmp_path / name)
        assert checkpoint.load("w0000").item() == 0
        with pytest.raises(OSError, match="w1499: the file has changed since it was opened"):
            checkpoint.load("w1499")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_raw_values(tmp_path):
    tenon.save_raw(tmp_path / "x.bin", tenon.asarray([[1, 2], [3, 4]], dtype="int16").T)
    assert (tmp_path / "x.bin").read_bytes() == struct.pack("<4h", 1, 3, 2, 4)
    assert tenon.load_raw(tmp_path / "x.bin", 4, "int16").tolist() == [1, 3, 2, 4]


def test_shards_both_ways(tmp_path):
    arrays = {name: np.full(10, i, "f4") for i, name in enumerate("abc")}
    index = tmp_path / "model.safetensors.index.json"
    safetensors.numpy.save_file({"a": arrays["a"]}, tmp_path / "model-00001-of-00002.safetensors")
    safetensors.numpy.save_file({"b": arrays["b"], "c": arrays["c"]}, tmp_path / "other.safetensors")
    files = {"a": "model-00001-of-00002.safetensors", "b": "other.safetensors", "c": "other.safetensors"}
    index.write_text(json.dumps({"weight_map": files}, indent=2), encoding="utf-8-sig", newline="\r\n")
    expect_same(tenon.load(index), arrays)

    tenon.save(index, tenon.load(index), shard_bytes=80)
    files = json.loads(index.read_text())["weight_map"]
    expect_same({name: safetensors.numpy.load_file(tmp_path / file)[name] for name, file in files.items()}, arrays)
    assert files["a"] == files["b"] != files["c"]
    assert {file.name for file in tmp_path.iterdir()} == {index.name, "other.safetensors", *files.values()}


@pytest.mark.parametrize("kept", ["model-base.safetensors", "model-base-00001-of-00001.safetensors"])
def test_a_new_index_removes_its_own_shards_alone(tmp_path, kept):
    arrays = {"a": np.arange(3, dtype="f4")}
    index = tmp_path / "model.safetensors.index.json"
    safetensors.numpy.save_file(arrays, tmp_path / kept)
    index.write_text(json.dumps({"weight_map": {"a": kept}}))
    for _ in range(3):  # The second save takes other names than the first, and the third replaces those.
        tenon.save(index, {"b": np.zeros(2)})
        shard = json.loads(index.read_text())["weight_map"]["b"]
        assert {file.name for file in tmp_path.iterdir()} == {index.name, kept, shard}
    expect_same(safetensors.numpy.load_file(tmp_path / kept), arrays)


NPY = saved_by(np.save, np.arange(1000.0))
NPZ = zipped({"x.npy": NPY})
DEFLATED = zipped({"x.npy": NPY}, zipfile.ZIP_DEFLATED)
HUGE = saved_by(np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": (1 << 45,)})
SIZE = struct.pack("<I", len(NPY))


@pytest.mark.parametrize(
    ("words", "content"),
    [
        ("truncated: it has 0 bytes", b""),
        ("truncated: the data takes 8000 bytes", NPY[:-1]),
        ("truncated: the data takes 281474976710656 bytes", HUGE),
        ("x.npy in .* truncated", zipped({"x.npy": HUGE})),
        ("zip archive is truncated", NPZ[:-30]),
        ("x.npy is damaged: CRC error", NPZ[:4000] + b"?" + NPZ[4001:]),
        ("x.npy is damaged: CRC error", DEFLATED.replace(struct.pack("<I", zlib.crc32(NPY)), b"????")),
        ("claims 4000000000 bytes", DEFLATED.replace(SIZE, struct.pack("<I", 4_000_000_000))),
        ("neither stored nor deflated", zipped({"x.npy": NPY}, zipfile.ZIP_BZIP2)),
        ("pickled", saved_by(np.save, np.array([{}]))),
        ("complex", saved_by(np.savez, x=np.array([1j]))),
        ("complex", safetensors.numpy.save({"x": np.array([1j], "c8")})),
        ("records", saved_by(np.save, np.zeros(2, "i4,f4"))),
        ("no dtype for NumPy's '<U4'", saved_by(np.save, np.array(["text"]))),
        ("bfloat16", saved_by(np.save, np.zeros(1, ml_dtypes.bfloat16))),
        ("more than 16 axes", saved_by(np.save, np.zeros([1] * 17))),
        ("the limit is 10000", b"\x93NUMPY\2\0" + struct.pack("<I", 1 << 30)),
        ("PyTorch checkpoint", zipped({"archive/data.pkl": pickle.dumps({}), "archive/data/0": b""})),
        ("PyTorch checkpoint", pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)),
        ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"),
        ("the limit is 100000000", struct.pack("<Q", 1 << 40) + b"{}"),
        ("truncated", with_header({"x": {"dtype": "U8", "shape": [1 << 50], "data_offsets": [0, 1 << 50]}})),
        ("does not take the 1 bytes", with_header({"x": {"dtype": "F32", "shape": [1], "data_offsets": [0, 1]}}, b"?")),
        ("not a map of strings", with_header({"__metadata__": {"epoch": 1}})),
        ("'x' occurs twice", with_header(b'{"x": {}, "x": {}}')),
        ("not an index of shards", b'{"hidden_size": 768}'),
        ("outside its folder", b'{"weight_map": {"x": "../x.safetensors"}}'),
        ("absent.safetensors: cannot read it", b'{"weight_map": {"x": "absent.safetensors"}}'),
        ("not an npy, npz, safetensors or GGUF file", b"<!DOCTYPE html>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_the_cause(words, content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(OSError, match=words):
        tenon.load(tmp_path / "file")


@pytest.mark.parametrize(
    ("words", "name", "tensors", "options"),
    [
        ("must end in", "x.pt", [1], {}),
        ("one tensor, not 2", "x.npy", {"a": 1, "b": 2}, {}),
        ("'b' is bfloat16", "x.npz", {"a": 1, "b": np.zeros(1, ml_dtypes.bfloat16)}, {}),
        ("only safetensors", "x.npz", [1], {"metadata": {"a": "b"}}),
        ("__metadata__", "x.safetensors", {"__metadata__": 1}, {}),
    ],
)
def test_a_refused_save_leaves_nothing(words, name, tensors, options, tmp_path):
    with pytest.raises((OSError, TypeError, ValueError), match=words):
        tenon.save(tmp_path / name, tensors, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(ending, killed, tmp_path):
    def limit_the_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    (tmp_path / "new.npy").write_bytes(NPY)
    tenon.save(path := tmp_path / f"old{ending}", [7])
    before = set(tmp_path.iterdir())
    command = [BUILD / "cli/tenon", "convert", tmp_path / "new.npy", path]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_the_size)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1)
    assert killed or ("File too large" in result.stderr and set(tmp_path.iterdir()) == before)
    assert tenon.TensorFile(path).load("arr_0").tolist() == [7]


def test_show(tmp_path):
    tensors = {
        "w\x1b": np.array([[1, np.nan], [-2, 10]], "f2"),
        "ids": np.array([2**63 + 1], "u8"),
        "none": np.zeros(0),
    }
    safetensors.numpy.save_file(tensors, tmp_path / "x.safetensors", {"epoch": "3"})
    assert [
        " ".join(line.split()) for line in succeed("cli/tenon", "show", tmp_path / "x.safetensors").splitlines()
    ] == [
        "name dtype shape min max mean NaNs",
        "ids uint64 [1] 9223372036854775809 9223372036854775809 9.22337e+18 0",
        "none float64 [0] - - - 0",
        r"w\x1b float16 [2, 2] -2 10 3 1",
        "metadata: epoch = 3",
    ]


def test_show_goes_on_past_a_tensor_that_it_cannot_load(tmp_path):
    np.savez(tmp_path / "x.npz", bad=np.array([1j]), good=np.ones(1))
    result = run("cli/tenon", "show", tmp_path / "x.npz")
    assert (result.returncode, "good" in result.stdout, "complex" in result.stderr) == (1, True, True)


def test_convert(device, tmp_path):
    np.savez(source := tmp_path / "x.npz", w=np.array([0.1, 7e4]), ids=np.array([5]))
    path = tmp_path / "x.safetensors"
    succeed("cli/tenon", "convert", source, path, "--dtype", "float16", "--floats-only", "--backend", device)
    expect_same(safetensors.numpy.load_file(path), {"w": np.array([0.1, np.inf], "f2"), "ids": np.array([5])})
    succeed("cli/tenon", "convert", path, path, "--dtype", "int8")
    expect_same(safetensors.numpy.load_file(path), {"w": np.array([0, 127], "i1"), "ids": np.array([5], "i1")})
    assert run("cli/tenon", "convert", source, path, "--dtype", "half").returncode == 2


@pytest.mark.parametrize("ending", [".npz", ".safetensors"])
@pytest.mark.uninstrumented
def test_convert_shows_progress_and_holds_one_tensor_at_a_time(ending, tmp_path):
    np.savez(tmp_path / "in.npz", *[np.zeros(20_000_000, "u1")] * 20)
    result, megabytes = run_measured("cli/tenon", "convert", tmp_path / "in.npz", tmp_path / f"x{ending}")
    assert result.stderr.split() == [f"{percent}%" for percent in range(10, 101, 10)]
    assert megabytes < 100
