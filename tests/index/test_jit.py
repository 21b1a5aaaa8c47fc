"""How kernels are declared, compiled and cached."""

import sys
import types

import numpy as np
import pytest

from sqlvec.index import codegen, jit, kernel_cache, precompile
from sqlvec.index.fingerprint import description

SOURCE = '''
from sqlvec.index import simd
from sqlvec.index.jit import ReadInt64s, helper, kernel

STEP, UNUSED = 3, 0

@helper
def scaled(number: int):
    """Scale it."""
    return number * STEP + simd.count_bits(0)

@kernel
def total(numbers: ReadInt64s, start: int):
    return start + scaled(numbers[0]) + scaled(1)

def other():
    return 1
'''


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """Give the test a cache of its own, and return a list of what is compiled."""
    names, object_file = [], codegen.object_file
    jit._toolchain()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setattr(jit, "KERNELS", [])
    monkeypatch.setattr(
        codegen, "object_file", lambda f, types: names.append(f.__name__) or object_file(f, types)
    )
    yield names
    del sys.modules["kernels"]


def module(source=SOURCE, path="kernels.py"):
    made = sys.modules["kernels"] = types.ModuleType("kernels")
    exec(compile(source, path, "exec"), vars(made))
    return made


def test_a_kernel_has_one_version_and_refuses_other_types(compiled):
    kernels, numbers = module(), np.array([5, 0])
    assert kernels.total(numbers, 1) == 19
    numbers.flags.writeable = False
    assert kernels.total(numbers, np.int32(1)) == kernels.total(numbers, True) == 19
    assert compiled == ["total"] and len(kernels.scaled.signatures) == 1
    for wrong in (numbers.astype(float), 1), (np.arange(4)[::2], 1), (numbers, 1.5), (numbers, "1"):
        with pytest.raises(TypeError, match="the kernel total takes"):
            kernels.total(*wrong)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Scale it.", "Make it larger.", True),
        ("STEP, UNUSED = 3, 0", "# Later lines move.\n\nSTEP, UNUSED = 3, 1", True),
        ("return 1", "return 2", True),
        ("3, 0", "4, 0", False),
        ("number * STEP", "number + STEP", False),
        ("scaled(1)", "scaled(2)", False),
        ("count_bits(0)", "count_bits(1)", False),
        ("@helper", "from sqlvec.index.jit import summing\n@summing", False),
        ("start: int", "start: float", False),
    ],
)
def test_an_edit_recompiles_only_if_it_matters(compiled, old, new, is_same):
    before, after = module().total, module(SOURCE.replace(old, new), "elsewhere/kernels.py").total
    assert (before.file_name == after.file_name) == is_same


def test_an_intrinsic_is_part_of_the_key(compiled, monkeypatch):
    total, simd = module().total, sys.modules["sqlvec.index.simd"]
    before = total.file_name
    counts_zeros = simd._instruction(jit.numba.int64(jit.numba.int64))(lambda b, x: b.not_(x))
    monkeypatch.setattr(simd, "count_bits", counts_zeros)
    assert total.file_name != before


def test_no_key_depends_on_the_process():
    lines = description([codegen.object_file, *(each.py_func for each in precompile.kernels())])
    assert not [line for line in lines if " at 0x" in line]


def test_a_cache_is_read_even_if_it_cannot_be_written(compiled, monkeypatch, tmp_path):
    numbers = np.array([5])
    assert module().total(numbers, 1) == 19
    (file,) = (tmp_path / "chosen").rglob("total-*")
    monkeypatch.setattr(kernel_cache.os, "access", lambda path, _: "chosen" not in path.parts)
    assert module().total(numbers, 1) == 19 and compiled == ["total"]

    file.write_bytes(damaged := file.read_bytes()[:-100])
    assert module().total(numbers, 1) == module().total(numbers, 1) == 19
    assert compiled == ["total"] * 2 and file.read_bytes() == damaged
    assert [each.name for each in (tmp_path / "user").rglob("total-*")] == [file.name]
