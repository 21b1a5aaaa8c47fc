"""The instruction sets that kernels are compiled for, and which of them this CPU runs.

A kernel is compiled for a set and not for a CPU's model, so a cache made on one machine serves all
others that have the set.
"""

import os
import platform
from typing import NamedTuple

import numba
import numpy as np
from llvmlite import binding


class Target(NamedTuple):
    """A CPU and further features, as LLVM names them."""

    cpu: str
    features: str = ""


_IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_V2 = {"cx16", "popcnt", "sahf", "ssse3", "sse4.1", "sse4.2"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

# This architecture's sets, best first, each with the features that it needs.
_SETS: dict[str, tuple[Target, set[str]]] = {}
if _IS_X86:
    _SETS["avx512-vnni"] = Target("x86-64-v4", "+avx512vnni"), _V4 | {"avx512vnni"}
    _SETS["avx2"] = Target("x86-64-v3"), _V3
    _SETS["sse4"] = Target("x86-64-v2"), _V2
if _IS_ARM:
    _SETS["neon-dotprod"] = Target("generic", "+neon,+dotprod"), {"dotprod"}
    _SETS["neon"] = Target("generic", "+neon"), set()
SIMD_SETS = list(_SETS)


def _host_features() -> set[str]:
    if _IS_ARM:  # LLVM does not report this feature on every system
        found = np.show_config(mode="dicts")["SIMD Extensions"]
        has_dotprod = "ASIMDDP" in (*found.get("baseline", ()), *found.get("found", ()))
        return {"dotprod"} if has_dotprod else set()
    return {name for name, has in binding.get_host_cpu_features().items() if has}


def _usable_features() -> set[str]:
    """Return the features of this CPU that numba's settings let it compile for."""
    features = _host_features()
    if not numba.config.ENABLE_AVX:
        features = {name for name in features if not name.startswith("avx")}
    if (asked := numba.config.CPU_FEATURES) is None:
        return features
    return {name for name in features if f"+{name}" in asked.split(",")}


def instruction_sets() -> list[str]:
    """Return the instruction sets that kernels may use here, best first."""
    features = _usable_features()
    return [*(name for name, (_, needs) in _SETS.items() if needs <= features), "portable"]


def _chosen_instruction_set() -> str:
    # Only a process that compiles for other machines, and runs no kernel, names a set so.
    if (foreign := os.environ.get("_SQLVEC_COMPILE_FOR")) in _SETS:
        return foreign
    available, asked = instruction_sets(), os.environ.get("SQLVEC_SIMD")
    return asked if asked in available else available[0]


def _portable_target() -> Target:
    features = ",".join(f"+{name}" for name in sorted(_usable_features()))
    return Target("x86-64" if _IS_X86 else "generic", features)


INSTRUCTION_SET = _chosen_instruction_set()
TARGET = _SETS[INSTRUCTION_SET][0] if INSTRUCTION_SET in _SETS else _portable_target()
