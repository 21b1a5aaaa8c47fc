"""From a Python function to an object file, and from that to a function that Python can call.

numba turns each function into LLVM's IR. Left to itself it then optimises it and makes machine
code, and does both again within each caller, and each caller's caller. Here a kernel's functions
are linked first, so that is done once. This is the only module that relies on numba's internals,
and the reason for the cap on its version.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding
from numba import _dynfunc, types
from numba.core import codegen, compiler, registry
from numba.core.compiler_lock import global_compiler_lock

from sqlvec.index.targets import TARGET

LOCK = global_compiler_lock  # reentrant; numba holds it whenever it compiles
_ENTRY, _ENVIRONMENT = "kernel", "environment"  # an object file's only symbols
# Kernels allocate nothing, so they need no reference counts. numba would take any option that is
# not set from whichever caller it compiles first.
_OPTIONS = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": False,
    "forceinline": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A function's IR, linked with that of its callees. It never becomes machine code itself."""

    def _optimize_functions(self, module: Any) -> None:
        """Only turn variables into registers, which makes the IR much quicker to copy."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, _pass_builder(_machine()))

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self  # numba asks it only to `set_env`

    def set_env(self, name: str, environment: object) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Pipeline(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _Library(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


class Helper(registry.CPUDispatcher):  # type: ignore[misc]
    """A function that only compiled code calls."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=_Pipeline)

    def get_call_template(self, args: Sequence[Any], kws: dict[str, Any]) -> Any:
        """Compile one version for all the literals and widths of a parameter that is an `int`."""
        _, args = self._compiler.fold_argument_types(args, kws)
        code, hints = self.py_func.__code__, self.py_func.__annotations__
        widened = [
            types.int64
            if hints.get(name) in (int, "int") and isinstance(given, types.Integer)
            else types.unliteral(given)
            for name, given in zip(code.co_varnames, args, strict=False)
        ]
        return super().get_call_template(tuple(widened), {})


class Entry(registry.CPUDispatcher):  # type: ignore[misc]
    """A function that Python calls. Its arguments' types are checked in C, by numba."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=_OPTIONS)

    def compiled_for(self, given: tuple[Any, ...]) -> Callable[..., Any]:
        """Return what `load` made for arguments of these types. It is asked once for each."""
        raise NotImplementedError

    def _compile_for_args(self, *args: object) -> Callable[..., Any]:
        given = tuple(map(self.typeof_pyval, args))
        compiled = self.compiled_for(given)
        with LOCK:
            if given not in self.overloads:  # a second thread would make the choice ambiguous
                self._insert([each._code for each in given], compiled, False)
                self.overloads[given] = _Overload(compiled, types.void(*given))
        return compiled

    def compile(self, sig: object) -> None:
        raise TypeError(f"the kernel {self.__name__} is called by compiled code: make it a helper")


class _Overload:
    """What numba reads of a dispatcher's compiled versions."""

    objectmode = False

    def __init__(self, entry_point: Callable[..., Any], signature: Any) -> None:
        self.entry_point, self.signature = entry_point, signature


def _machine() -> Any:
    """Return a target machine whose code suits a JIT, as numba's own does."""
    target = binding.Target.from_triple(binding.get_process_triple())
    reloc = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(*TARGET, 3, reloc, "jitdefault", jit=True)


def _pass_builder(machine: Any) -> Any:
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    return binding.create_pass_builder(machine, tuning)


def object_file(function: Callable[..., Any], parameters: tuple[Any, ...]) -> bytes:
    """Compile a function, all that it calls, and a wrapper for Python that releases the GIL.

    The caller holds `LOCK`.
    """
    wrapped = Helper(function, nogil=True, no_cpython_wrapper=False)
    wrapped.compile(parameters)
    result = wrapped.overloads[parameters]
    if result.environment.consts:
        raise TypeError(f"the kernel {function.__name__} uses Python objects")
    module, machine = result.library._get_module_for_linking(), _machine()
    exported = {
        result.fndesc.llvm_cpython_wrapper_name: _ENTRY,
        result.fndesc.env_name: _ENVIRONMENT,
    }
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name in exported:
            symbol.name, symbol.linkage = exported[symbol.name], "external"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    builder = _pass_builder(machine)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)  # type: ignore[no-any-return]


def load(function: Callable[..., Any], code: bytes) -> Callable[..., Any]:
    """Link a function's object file into this process, and return its wrapper."""
    with LOCK:
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        environment = _dynfunc.Environment(function.__globals__)
        slot = ctypes.c_void_p.from_address(engine.get_global_value_address(_ENVIRONMENT))
        slot.value, address = id(environment), engine.get_function_address(_ENTRY)
        module = sys.modules[function.__module__]
        # The engine owns the code, and lives as long as the wrapper.
        return _dynfunc.make_function(  # type: ignore[no-any-return]
            module, function.__name__, "", address, environment, (engine,)
        )
