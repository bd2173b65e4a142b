"""Numba's compiler, less the work that our kernels have no use for. That saves a third of the first run's wait.

Numba optimises every function with all that it calls, and turns each into machine code. An inner kernel runs only as a
part of an entry kernel, so here it is tidied and linked, and the entry kernel is optimised once as a whole.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import get_definition, guard
from numba.core.typed_passes import NopythonRewrites

from beamtwin.common.progress import task


class _Library(JITCodeLibrary):
    """The LLVM code of one kernel."""

    def _optimize_functions(self, module: Any) -> None:
        """Numba would also set up its optimiser for each function that the module only declares."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _InnerLibrary(_Library):
    """The LLVM code of a kernel that Python never calls. It gets no machine code, and so has no address."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba's last step writes into the machine code."""
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else self._codegen


@register_pass(mutates_CFG=False, analysis_only=False)
class _IndicesFromTheStart(FunctionPass):
    """Take each array index that is not a constant as unsigned.

    Numba would test every one for a negative value, to count from the end. That costs a tenth of a kernel's time.
    """

    _name = "beamtwin_indices_from_the_start"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_indexing = isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem"
            if is_indexing and isinstance(signature.args[0], types.Array) and not _counts_back(node.index, state):
                array, index, *value = signature.args
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _counts_back(index: ir.Var, state: Any) -> bool:
    """Whether an index has a negative constant among its parts, as [row, -1] does. Its type does not show that."""
    definition = guard(get_definition, state.func_ir, index)
    parts = definition.items if getattr(definition, "op", None) == "build_tuple" else [index]
    kinds = [state.typemap[part.name] for part in parts]
    return any(isinstance(kind, types.IntegerLiteral) and kind.literal_value < 0 for kind in kinds)


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.Tuple | types.UniTuple):
        return types.Tuple([_unsigned(part) for part in index.types])
    return types.uintp if index in types.signed_domain else index


class InnerCompiler(Compiler):
    library_class: type[_Library] = _InnerLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (passes,) = super().define_pipelines()
        if not self.state.flags.nrt:  # `precise` and `fast` kernels
            passes.add_pass_after(_IndicesFromTheStart, NopythonRewrites)
            passes.finalize()
        return [passes]


class EntryCompiler(InnerCompiler):
    library_class = _Library

    def compile_extra(self, function: Any) -> Any:
        """Compiling makes millions of objects that stay alive, which the garbage collector would visit many times."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with task("Compiling, on the first run only", None):
                return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
