"""LLVM text for a whole program, with its two entry points.

`run(context, inputs, outputs, workspace)` gives 0, or the number of the check that failed, counted from 1
and negated if the failure is fatal. `run_rows` also takes a count of rows and the address of a row number,
which it advances as it calls `run` on each, until one fails.
"""

from hyla.compiler.expression import SLACK, value_of
from hyla.compiler.layout import MOST_ELEMENTS, Layout
from hyla.compiler.llvm_statements import FunctionEmitter
from hyla.compiler.llvm_values import SYMBOL_PREFIX
from hyla.compiler.program import Program

_SUPPORT = f"""
declare ptr @{SYMBOL_PREFIX}realloc(ptr, i64)

define internal i1 @grow(ptr %pair, i64 %needed) noinline nounwind {{
  %fits = icmp ule i64 %needed, {MOST_ELEMENTS}
  br i1 %fits, label %allocate, label %fail
allocate:
  %half = lshr i64 %needed, 1
  %roomy = add i64 %needed, %half
  %capacity = add i64 %roomy, 64
  %padded = add i64 %capacity, {SLACK}
  %bytes = shl i64 %padded, 3
  %old = load ptr, ptr %pair
  %new = call ptr @{SYMBOL_PREFIX}realloc(ptr %old, i64 %bytes)
  %is_null = icmp eq ptr %new, null
  br i1 %is_null, label %fail, label %keep
keep:
  store ptr %new, ptr %pair
  %second = getelementptr i64, ptr %pair, i64 1
  store i64 %capacity, ptr %second
  ret i1 true
fail:
  ret i1 false
}}
"""

_ROWS = """
define i64 @run_rows(ptr %context, ptr %inputs, ptr %outputs, ptr %workspace, i64 %rows, ptr %progress) #0 {{
entry:
  %first = load i64, ptr %progress
  br label %next
next:
  %row = phi i64 [%first, %entry], [%following, %one]
  %status = phi i64 [0, %entry], [%result, %one]
  %is_left = icmp slt i64 %row, %rows
  %is_sound = icmp eq i64 %status, 0
  %goes_on = and i1 %is_left, %is_sound
  br i1 %goes_on, label %one, label %done
one:
  %in = getelementptr [{inputs} x double], ptr %inputs, i64 %row
  %out = getelementptr [{outputs} x double], ptr %outputs, i64 %row
  %result = call i64 @run(ptr %context, ptr %in, ptr %out, ptr %workspace) noinline
  %following = add i64 %row, 1
  br label %next
done:
  store i64 %row, ptr %progress
  ret i64 %status
}}
attributes #0 = {{ nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }}
!0 = !{{!"branch_weights", i32 100000, i32 1}}
"""


def emit(program: Program, width: int) -> tuple[str, Layout]:
    layout = Layout(program)
    functions = [FunctionEmitter(layout, width).for_program(program)]
    functions += [FunctionEmitter(layout, width).for_procedure(each) for each in layout.procedures]
    declarations = dict.fromkeys(line for function in functions for line in function.declarations)
    rows = _ROWS.format(inputs=value_of(program.inputs.size), outputs=value_of(program.outputs.size))
    return "\n".join([*declarations, _SUPPORT, *(function.text for function in functions), rows]), layout
