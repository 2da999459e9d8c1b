"""numba as a front end alone: it types Python and lowers it to LLVM IR, and goes no further.

numba's own target optimises each helper and turns it into machine code, and does so again inside each caller. None of
that code would ever run. As a target of its own, this changes nothing for other users of numba on a Dask worker.
"""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, cpu, dispatcher, registry, target_extension, typing
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.compiler_machinery import PassManager

TARGET = "popstruct"
OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "forceinline": True}
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
PASSES = (
    untyped.TranslateByteCode, untyped.FixupArgs, untyped.IRProcessing, untyped.RewriteSemanticConstants,
    untyped.DeadBranchPrune, untyped.GenericRewrites, untyped.ReconstructSSA, typed.NopythonTypeInference,
    typed.PreLowerStripPhis, typed.IRLegalization, typed.AnnotateTypes, typed.NativeLowering, typed.NoPythonBackend,
)  # fmt: skip
"""Those of numba's passes that loops over arrays need. The rest are for closures, array expressions and the like."""


class Library(codegen.JITCodeLibrary):
    """The IR of one function, and the libraries of those that it calls."""

    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(llvm.parse_assembly(str(module)))

    def finalize(self) -> None:
        self._finalized = True

    def modules(self, found: dict["Library", Any]) -> dict["Library", Any]:
        """Its own and those of all that it calls, once each."""
        if self not in found:
            found[self] = self._final_module
            for library in self._linking_libraries:
                library.modules(found)
        return found


class Codegen(codegen.JITCPUCodegen):
    _library_class = Library

    def set_env(self, name: str, environment: Any) -> None:
        """There is no machine code to hold it."""


class Context(cpu.CPUContext):
    def init(self) -> None:
        self.is32bit, self._internal_codegen = False, Codegen(TARGET)

    def load_additional_registries(self) -> None:
        """Numbers, tuples and arrays. All that numba knows takes longer to import than most kernels to compile."""
        from numba.cpython import builtins, iterators, mathimpl, numbers, rangeobj, slicing, tupleobj  # noqa: F401
        from numba.np import arrayobj, npyimpl  # noqa: F401

        self.install_registry(mathimpl.registry)
        self.install_registry(npyimpl.registry)

    def post_lowering(self, module: Any, library: Library) -> None:
        """Nothing, where numba would link its runtime."""


class Typing(typing.Context):
    def init(self) -> None:
        self._resolved: dict[Any, Any] = {}

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Remembered: numba would try every template of an operator again at each use."""
        if keywords or isinstance(function, str):  # a name, such as static_getitem, comes with values and not types
            return super().resolve_function_type(function, arguments, keywords)
        key = function, *arguments
        if key not in self._resolved:
            self._resolved[key] = super().resolve_function_type(function, arguments, keywords)
        return self._resolved[key]


class Descriptor(registry.CPUTarget):
    @functools.cached_property
    def _toplevel_typing_context(self) -> Typing:
        return Typing()

    @functools.cached_property
    def _toplevel_target_context(self) -> Context:
        return Context(self.typing_context, TARGET)


class Dispatcher(dispatcher.Dispatcher):
    targetdescr = Descriptor(TARGET)


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager(TARGET)
        for each in PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


def jit(boundscheck: bool = False, **_: Any) -> Callable[[Callable[..., Any]], Dispatcher]:
    """What numba applies to helpers, and to its own implementations of functions such as `min`."""
    options = OPTIONS | NO_WRAPPERS | {"boundscheck": boundscheck}
    return functools.partial(Dispatcher, targetoptions=options, pipeline_class=Pipeline)


class Target(target_extension.CPU):
    """Whatever numba implements for a CPU applies."""


target_extension.target_registry[TARGET] = Target
target_extension.dispatcher_registry[Target] = Dispatcher
target_extension.jit_registry[Target] = jit


def lower(function: Callable[..., Any], checked: bool, types: tuple[Any, ...]) -> Any:
    """numba's CompileResult, whose `library` is a `Library`."""
    with target_extension.target_override(TARGET):
        lowered = jit(checked)(function)
        lowered.compile(types)
        return lowered.overloads[types]
