"""Generates random programs from a grammar. Every op is exact, so fusion must change no bit.

In a template, `$SYMBOL` expands to a random template of that symbol. `$NAME` is a bound name, and
`$X` and `$Y` are each the same bound name throughout their template. `$NEW` is a name to bind,
`$DELETED` a name to unbind, `$BLOCK` one or two statements, and `$DEPTH` the nesting level.
"""

import random
import re
from textwrap import indent

import numpy as np

from tests.support.program_state import PARAMETERS, create_state

HEADER = """\
import contextlib
import operator

import cwise as cw
import numpy as np

from tests.support.program_state import Spy
"""

# Symbol -> weight -> templates. REF is an assignable reference to an array, and TERM is a shallow
# operand of a store. `+ 0` normalizes a zero whose sign NumPy leaves unspecified.
GRAMMAR = {
    "REF": {12: ["$NAME"], 1: ["obj.m", "obj.k", "table['p']", "table['q']", "items[-1]", "G"]},
    "VIEW": {
        8: ["$REF"],
        1: ["$REF.T", "$REF[::-1]", "$REF[:, ::-1]", "$REF[...]", "np.asarray($REF)"],
    },
    "SPY": {2: ["spy"], 1: ["Spy($NAME, log)"]},
    "OP": {3: ["+", "-", "*"]},
    "COMPARE": {1: ["<", "<=", ">", ">=", "==", "!="]},
    "DTYPE": {1: ["np.float32", "np.float64", "np.float16", "np.int32", "bool", "'>f8'"]},
    "SCALAR": {
        5: ["2", "3", "0.5", "(-1.25)", "0.1", "n"],
        1: ["0", "1", "True", "np.float32(1.5)", "np.float64(0.3)", "np.int8(3)", "np.array(2.5)",
            "$ARRAY[1, 2]", "($ARRAY.max() + 0)", "$MASK.sum()", "len($ARRAY)", "$ARRAY.shape[0]",
            "$ARRAY.itemsize", "float($SPY)", "len($SPY)"],
    },
    "OPERAND": {
        6: ["$ARRAY", "$SCALAR"],
        1: ["$ARRAY[0]", "$ARRAY[:, :1]", "$ARRAY[-1][:, None]", "($ARRAY.min(axis=0) + 0)"],
    },
    "MASK": {
        6: ["($ARRAY $COMPARE $OPERAND)"],
        1: ["($MASK & $MASK)", "($MASK | $MASK)", "(~$MASK)", "np.isnan($ARRAY)"],
    },
    "TEST": {
        2: ["$MASK.any()", "$ARRAY[0, 1] > 0", "$SPY", "$NAME is $REF", "n % 2"],
        1: ["(not $TEST)", "($TEST and $TEST)", "($TEST or $TEST)", "-2 < $ARRAY[1, 1] <= $SCALAR",
            "0 < $SCALAR < $ARRAY[0, 0] < 9", "$SPY < $ARRAY", "$ARRAY in $SPY",
            "type($ARRAY) is np.ndarray", "isinstance($ARRAY, np.ndarray)",
            "$ARRAY.dtype == np.float32", "$ARRAY.flags.c_contiguous", "$ARRAY is None",
            "np.shares_memory($NAME, $VIEW)"],
    },
    "ARRAY": {
        70: ["($ARRAY $OP $OPERAND)", "$VIEW"],
        20: ["($OPERAND $OP $ARRAY)", "$CALL", "$KEYWORDS"],
        4: ["(-$ARRAY)", "abs($ARRAY)", "($ARRAY / 3)", "np.where($MASK, $ARRAY, $OPERAND)",
            "(np.maximum($ARRAY, $OPERAND) + 0)", "$ARRAY.astype($DTYPE)", "$ARRAY.T"],
        1: ["(+$ARRAY)", "$MASK", "($ARRAY / $OPERAND)", "np.sqrt(np.abs($ARRAY))",
            "np.floor($ARRAY)", "np.square($ARRAY)", "(np.clip($ARRAY, 1, 5) + 0)",
            "($ARRAY.astype(np.int32) // 3)", "($ARRAY.astype(np.int32) % -7)",
            "$ARRAY.astype($DTYPE, copy=False)", "cw.multiply($ARRAY, $OPERAND)", "cw.abs($ARRAY)",
            "np.add($ARRAY, $OPERAND, dtype=np.float64)", "np.add($ARRAY, $OPERAND, out=$VIEW)",
            "np.asarray($ARRAY)", "np.ascontiguousarray($ARRAY)", "$ARRAY.copy()", "$ARRAY[::-1]",
            "$ARRAY.reshape(-1).reshape(n, n)", "$ARRAY[np.arange(n) // 2]", "np.zeros((n, n))",
            "($ARRAY.ravel() * 2).reshape(n, n)", "np.reshape($ARRAY, (n, 1, -1))[:, 0]",
            "np.ravel($ARRAY)[::-1].reshape((n, n))",
            "np.ones_like($ARRAY)", "np.roll($ARRAY, 1, 0)", "np.stack([$ARRAY, $ARRAY])[1]",
            "np.concatenate(($ARRAY[1:], $ARRAY[:1]))", "(($MASK * 1)[:, :4] @ $MASK[:4])",
            "np.concatenate([$ARRAY[:, 2:], $ARRAY[:, :2]], axis=1)", "np.roll($ARRAY, -2, -1)",
            "np.stack(($ARRAY, $ARRAY), axis=-1)[..., 0]", "np.transpose($ARRAY)",
            "$ARRAY.transpose(1, 0).copy()", "np.ascontiguousarray($ARRAY.T)", "$ARRAY[None][0]",
            "np.concatenate([np.diff($ARRAY, axis=0), $ARRAY[:1]])", "np.nan_to_num($ARRAY / $X)",
            "np.select([$MASK, $MASK], [$ARRAY, $OPERAND], $SCALAR)", "np.round($ARRAY / 3, 2)",
            "np.isclose($ARRAY, $OPERAND, 0.5)",
            "($ARRAY if $TEST else $ARRAY)", "($TEST and $ARRAY, $ARRAY)[1]", "(None or $ARRAY)",
            "($NEW := $ARRAY)", "(($X := $X * 2) + $X)", "($X + ($X := $ARRAY))",
            "(lambda z, w=$ARRAY: z * w)($ARRAY)", "sum(z * 2 for z in ($ARRAY, $ARRAY))",
            "[z + $NAME for z in ($ARRAY, $ARRAY)][-1]", "{'z': $ARRAY, $SPY: 0}['z']",
            "operator.iadd($NAME, $OPERAND)", "$X.__imul__($X + 1)", "$SPY.array", "$SPY[0]",
            "(-$SPY)", "($SPY + $ARRAY)", "($ARRAY * $SPY)", "$SPY($ARRAY)", "np.asarray($SPY)",
            "($ARRAY * $ARRAY[$SPY])", "($ARRAY * $ARRAY[:$SPY][1])", "[*$SPY][1]"],
    },
    "KEYWORDS": {
        1: ["np.full_like(fill_value=$ARRAY, a=$ARRAY)", "np.zeros_like(dtype=$DTYPE, a=$ARRAY)",
            "(np.clip(a_max=5, a_min=1, a=$ARRAY) + 0)", "($ARRAY.clip(max=$SCALAR) + 0)",
            "(np.clip($ARRAY, max=$ARRAY, min=-2) + 0)", "np.round(decimals=1, a=$ARRAY / 3)",
            "np.nan_to_num(nan=2.0, x=$ARRAY / $X)", "np.nan_to_num(x=$NAME, copy=False)",
            "np.roll(axis=0, shift=1, a=$ARRAY)", "np.transpose(axes=(1, 0), a=$ARRAY)",
            "np.reshape($ARRAY, shape=(n, n), order='F')", "np.copy(order='F', a=$ARRAY)",
            "$ARRAY.astype(order='C', dtype=$DTYPE)", "np.array($ARRAY, copy=None, dtype=$DTYPE)",
            "np.isclose(b=$OPERAND, a=$ARRAY, atol=0.5)", "np.add($ARRAY, $OPERAND, order='F')",
            "np.stack(axis=1, arrays=[$ARRAY, $ARRAY])[:, 1]",
            "np.select(default=$SCALAR, choicelist=[$ARRAY], condlist=[$MASK])",
            "np.subtract($ARRAY, $OPERAND, **{'out': ($VIEW,), 'casting': 'same_kind'})",
            "np.multiply($ARRAY, $OPERAND, where=$MASK, out=$X * 1)",
            "($X - (np.max(keepdims=True, axis=1, a=$ARRAY) + 0))",
            "($X * np.sum(axis=0, a=$MASK, dtype=np.int16))",
            "($X + ($ARRAY.min(initial=3, where=$MASK, axis=0) + 0))"],
    },
    "SUBARRAY": {
        1: ["$NAME[:, 0]", "$NAME[1]", "$NAME[1:3]", "$NAME[:, 1:3]", "$NAME.T", "$NAME[::2]",
            "$NAME.reshape(-1)", "$NAME[None, :, -1]", "$NAME[:1, :1]", "$NAME.T[::-1][0]"],
    },
    "INSPECTION": {
        1: ["x.ndim", "x.shape", "x.size", "len(x)", "x.dtype.str", "x.flags.c_contiguous",
            "x.flags.writeable", "x.base is None", "x.strides[0] * (len(x) > 1)", "(x > 0).sum()"],
    },
    "ALIAS": {  # a view or a copy of x; for some templates, the strides of x determine which
        1: ["x", "x.ravel()", "x.reshape(-1)", "x.flatten()", "np.ascontiguousarray(x)", "x.T",
            "x[::-1]", "x.squeeze()", "x.astype(x.dtype, copy=False)", "x.T.ravel()", "x.view()"],
    },
    "WRITE": {
        1: ["y[y < 0] = 0", "y[...] = y * 2", "y *= y", "y.fill(1)", "y.flat[0] = 1",
            "np.maximum(y, y.dtype.type(1), out=y)"],
    },
    "CALL": {
        2: ["helper($ARRAY)", "helper($ARRAY, $ARRAY)", "Model($ARRAY).step($ARRAY)"],
        1: ["helper(y=$ARRAY, x=$ARRAY)", "helper($ARRAY, $ARRAY, $ARRAY, scale=$SCALAR)",
            "helper(*($ARRAY, $ARRAY), **{'extra': $ARRAY})", "pair($ARRAY, $ARRAY)[1]",
            "helper(*pair($ARRAY, $ARRAY))", "next(produce($ARRAY, $ARRAY))",
            "Model($ARRAY)($ARRAY)"],
    },
    "FAILURE": {
        1: ["raise KeyError(n)", "$NEW = $ARRAY + np.ones(n + 1)", "$NEW = $ARRAY * table['none']",
            "$NEW = $ARRAY[n]", "$NEW = $ARRAY + $SPY.fail()", "$NEW = $MASK - $MASK",
            "$NEW = $ARRAY.astype(np.int8) + 1000", "$X += np.ones((2, n, n))",
            "$X[0] = $ARRAY * 2", "$NEW, $NEW = $ARRAY, $ARRAY * (1 // 0)", "$NEW, $NEW = $X * 2",
            "$STORE\n$STORE\n$X += $Y * table['none']",
            "if $X * 2:\n    pass", "with np.errstate(divide='raise'):\n    $NEW = 1 / ($X * 0)",
            "if $TEST:\n    raise ValueError"],
    },
    "STORE": {
        8: ["$REF $OP= $TERM", "$REF[...] = $TERM $OP $TERM", "$X[:] = $X * 0.5 + $TERM"],
        2: ["$NEW = $TERM $OP $TERM", "$NEW = $VIEW"],
        1: ["$REF $OP= $OPERAND", "$X[:] $OP= $TERM", "$NEW = np.add($TERM, $X, $VIEW)",
            "$X[...] = $X.astype(np.int32) // ($Y.astype(np.int32) % 4 + 1)", "$X *= $Y[0, 1]",
            "$X += $Y[n]", "$X -= $Y[0][1]", "$X *= $SPY", "$X += $Y.max() + 0"],
    },
    "TERM": {
        8: ["$REF", "($REF $OP $NAME)"],
        1: ["$VIEW", "$SCALAR", "$REF[0]", "np.abs($REF)", "(-$NAME)", "$CALL", "$SPY.array",
            "($NAME > $REF)"],
    },
    # These are valid for operands of any shape. Sums are of small integers, so they are exact.
    "EXPRESSION": {
        6: ["($EXPRESSION $OP $EXPRESSION)", "$NAME"],
        3: ["($EXPRESSION $OP $PARAMETER)", "($EXPRESSION $OP $REDUCTION)"],
        1: ["np.sqrt(np.abs($EXPRESSION * 1.0))", "($EXPRESSION / 3)", "($X * s + $Y * r)",
            "np.where($EXPRESSION > $PARAMETER, $EXPRESSION, $PARAMETER)",
            "np.maximum($EXPRESSION, $EXPRESSION)", "(($X + $Y) * ($X + $NAME))", "$REDUCTION"],
    },
    "PARAMETER": {2: ["s", "r"], 1: ["2"]},
    "AXIS": {6: ["axis, keepdims=True"], 1: ["axis", "0", "None", "-1, keepdims=True"]},
    "REDUCTION": {
        2: ["np.max($EXPRESSION, $AXIS)", "np.sum(np.floor($EXPRESSION).clip(-9, 9), $AXIS)"],
        1: ["np.min($EXPRESSION, $AXIS)", "np.argmax($EXPRESSION, $AXIS)",
            "np.mean(np.floor($EXPRESSION).clip(-9, 9), $AXIS)",
            "np.sum($EXPRESSION > $PARAMETER, $AXIS)", "np.any($EXPRESSION > 8, $AXIS)"],
    },
    "UPDATE": {
        8: ["$NEW = $EXPRESSION $OP $EXPRESSION"],
        2: ["$NEW = $REDUCTION", "z[...] = $EXPRESSION"],
        1: ["z += $EXPRESSION", "np.add($EXPRESSION, $EXPRESSION, out=z)",
            "np.add($EXPRESSION, $NAME, out=z, where=$EXPRESSION > 0)",
            "z[...] = $X - np.max($X, $AXIS)", "z *= s\nz -= $EXPRESSION"],
    },
    "JUMP": {1: ["break", "continue"]},
    "SIMPLE": {
        45: ["$NEW = $ARRAY $OP $OPERAND"],
        12: ["$NEW = $ARRAY", "$REF $OP= $OPERAND", "$STORE\n$STORE\n$STORE"],
        3: ["$NEW = $VIEW", "$REF = $ARRAY", "$REF[...] = $OPERAND", "$X, $Y = $Y, $X",
            "$NEW, $NEW = $ARRAY, $ARRAY", "$NEW, $NEW = pair($ARRAY, $ARRAY)",
            "$REF[1:] = $ARRAY[:-1] $OP $ARRAY[1:]", "log.append($ARRAY)",
            "log.append(update_view($SUBARRAY))",
            "$X = $ARRAY * 2\nlog.append(update_view($X[:, 0]))\n$NEW = $X + 1"],
        1: ["$NEW = $NEW = $ARRAY", "$NEW: np.ndarray = $ARRAY", "$NEW, *rest = $ARRAY, $ARRAY, 1",
            "$X, $X[0] = $X * 2, $SCALAR", "$X[0], $Y[1] = $Y[1] * 2, $X[0] * 2",
            "$NEW = $REF[:] = $ARRAY", "($NEW, $NEW), obj.k = ($ARRAY, $X), $ARRAY",
            "$NEW, $NEW = $SPY", "$REF[1, 2] = $SCALAR", "$REF[0, 1] += $SCALAR",
            "$REF[:, 0] = $ARRAY[1]", "$X[1:-1] = ($X[:-2] + $X[2:]) / 2", "$X[:] = $X.T * 2",
            "$X[:, :] = $X - $X[0] * $X[:, :1]", "$X[1:] $OP= $X[:-1] * 2", "$X /= 2",
            "$REF[$MASK] = $SCALAR", "$REF[$MASK] $OP= $SCALAR", "$REF[[0, 0, 2]] += 1",
            "mask = $MASK\n$X[mask] = $Y[mask] * 2 + $NAME[mask]", "$REF[$SPY] = $ARRAY[0] * 2",
            "mask = $MASK\n$X[~mask] $OP= $Y[~mask] - $SCALAR", "$X[$X < 0] = 0",
            "mask = $MASK\n$X[mask] = $Y[mask][::-1].copy()",
            "$X[$Y[0] > 0, 1] = $X[$Y[0] > 0, -1]",
            "$X[$Y > 0] = $X[$Y > 0] * $NAME[$Y > 0]", "mask = $MASK\n$X[mask] = $Y[mask] $OP 2",
            "mask = $MASK\npart = $X[mask] + 1\n$STORE\n$STORE\n$Y[mask] = part",
            "mask = $MASK\npart = $X[mask] * 2\n$Y[mask] = part + $X[mask]\nlog.append(part)",
            "mask = $MASK\n$X[mask] = ($Y[mask] + 1) * mask.__ior__($X > 2).sum()",
            "np.multiply($ARRAY, $OPERAND, out=$VIEW)", "np.negative($ARRAY, $VIEW)",
            "np.add($ARRAY, $OPERAND, out=$VIEW, where=$MASK)", "cw.add($X, $Y, out=$VIEW)",
            "np.copyto($VIEW, $ARRAY)", "$VIEW.fill(2)", "$VIEW.flat[3] = 1", "$ARRAY",
            "np.add.at($NAME, (0, 0), 1)", "np.matmul($MASK[:, :4], $MASK[:4], out=$NAME)",
            "$SPY.field = $ARRAY", "$SPY[0] = $ARRAY", "$SPY[0] += $ARRAY", "del $SPY[0]",
            "items.append($ARRAY)", "items += [$ARRAY]", "table.update(q=$ARRAY)",
            "log.append($SCALAR)", "log.append(bool($TEST))", "log.append(f'{$SPY}{$X.shape}')",
            "del $DELETED", "saved = $X\ndel $X\n$X = saved * 2", "import math"],
    },
    "COMPOUND": {
        3: ["if $TEST:\n$BLOCK", "if $TEST:\n$BLOCK\nelse:\n$BLOCK", "for _ in range(3):\n$BLOCK"],
        1: ["for i in range(3):\n$BLOCK\n    if i == 1:\n        $JUMP\n$BLOCK\nelse:\n$BLOCK",
            "for $X in ($ARRAY, $ARRAY):\n$BLOCK", "for $X in $SPY:\n$BLOCK",
            "for $X in produce($ARRAY, $ARRAY):\n$BLOCK", "for row in $NAME:\n    row *= 2",
            "for i in range(1, n):\n    $X[i] = $X[i - 1] * 0.5 + $Y[i]",
            "for k in (n, 1, 2, 0, n):\n    log.append(($X[:k] * 2 + $Y[:k, :k + 1][:, -1:]) * k)",
            "for p, q, k in ($X, $X, 2), ($X, $Y, 2), ($Y.T, $X[0], 3), ($Y[:1], $X[:, :1], 2.0):\n"
            "    log.append(p * k - ((q * 2 + p).max(axis=0) + 0))",
            "for _ in range(70):\n    $X = $X * 0.5 + $Y",
            "count$DEPTH = 0\nwhile (count$DEPTH := count$DEPTH + 1) < 3:\n$BLOCK\n"
            "    if $TEST:\n        $JUMP\n$BLOCK\nelse:\n$BLOCK",
            "try:\n$BLOCK\n    $FAILURE\nexcept Exception as error:\n"
            "    log.append((type(error).__name__, str(error)))\n$BLOCK",
            "try:\n$BLOCK\nexcept TypeError:\n$BLOCK\nelse:\n$BLOCK\nfinally:\n$BLOCK",
            "for _ in range(2):\n    try:\n        $SIMPLE\n        $JUMP\n"
            "    finally:\n        $SIMPLE",
            "with contextlib.suppress(Exception):\n    try:\n        $SIMPLE\n        $FAILURE\n"
            "    finally:\n        $SIMPLE",
            "with contextlib.suppress(Exception):\n$BLOCK\n    $FAILURE\n$BLOCK",
            "with $SPY:\n$BLOCK", "with $SPY as $NEW:\n$BLOCK\n    spy.fail()",
            "match $ARRAY, $ARRAY:\n    case ($X, np.ndarray(ndim=2)) if $TEST:\n        $SIMPLE\n"
            "    case (_, $NEW):\n        $SIMPLE",
            "match $SPY:\n    case 1:\n        pass\n    case Spy(array=$NEW):\n        $SIMPLE",
            "match $ARRAY:\n    case np.ndarray() as $NEW:\n        $SIMPLE",
            "def rebind(z):\n    nonlocal $X\n    $X = $X * 2 + z\n    return $X - 1\n"
            "$SIMPLE\n$NEW = $X * 3 + rebind($ARRAY) + $X",
            "def write():\n    $X[...] = $Y * 2\n$SIMPLE\nwrite()",
            "thunk$DEPTH = lambda: $X * 2\n$SIMPLE\n$NEW = thunk$DEPTH()",
            "lazy$DEPTH = (z * $X for z in ($Y, $ARRAY))\n$SIMPLE\n$NEW, $NEW = lazy$DEPTH",
            "source$DEPTH = produce($ARRAY, $ARRAY)\n$NEW = next(source$DEPTH)\n$SIMPLE\n"
            "$NEW = $ARRAY * next(source$DEPTH) + source$DEPTH.send($ARRAY)",
            "table |= {key: z * 2 for key, z in table.items() if z.ndim}",
            "class Local:\n    value = $X * 2\n$SIMPLE\n$NEW = Local.value",
            "if $TEST:\n    return $ARRAY"],
    },
    "RESULT": {
        4: ["$NAME, $NAME, $NAME, $ARRAY"],
        1: ["$ARRAY", "[$NAME, $ARRAY], {'z': $NAME}", "$X, $X, $X * 2, $X * 2, $Y"],
    },
}  # fmt: skip
PRODUCTIONS = {
    symbol: [template for weight, templates in weighted.items() for template in templates * weight]
    for symbol, weighted in GRAMMAR.items()
}
BASE_CASES = {
    "ARRAY": "$NAME",
    "EXPRESSION": "$NAME",
    "SCALAR": "2",
    "TEST": "n % 2",
    "MASK": "($NAME > 0)",
}
VIEW_HELPER = """\
def update_view(x):
    before = $INSPECTION, $INSPECTION
    y = $ALIAS
    product = x * 2
    $WRITE
    return before, $INSPECTION, product, x + 1"""
LOCALS = ("t", "u", "v", "w")
MAX_DEPTH = 5
END_MARKER = "reached the end"


class ProgramGenerator:
    """Appends one statement at a time, and retries if the function no longer runs to its end."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.namespace, self.names, self.new_names, self.may_call = {}, [], [], False
        exec(HEADER, self.namespace)

    def expand(self, template, depth=0, nesting=0):
        substitutions = {"X": self.random.choice(self.names), "Y": self.random.choice(self.names)}
        substitutions["DEPTH"] = str(nesting)

        def expand_match(match):
            indentation, symbol = match[1] or "", match[2]
            return indent(
                substitutions.get(symbol) or self.expand_symbol(symbol, depth, nesting), indentation
            )

        return re.sub(r"(^ +)?\$([A-Z]+)", expand_match, template, flags=re.MULTILINE)

    def expand_symbol(self, symbol, depth, nesting):
        if symbol == "NAME":  # favor recent names, which are the most likely to be lazy arrays
            return self.random.choice(self.names + 2 * self.names[-2:])
        if symbol == "NEW":
            self.new_names.append(self.random.choice([*LOCALS, *LOCALS, *self.names]))
            return self.new_names[-1]
        if symbol == "DELETED":
            return self.names.pop(0) if len(self.names) > 1 else "unbound"
        if symbol == "BLOCK":
            lines = [self.generate_statement(nesting + 1) for _ in range(self.random.randint(1, 2))]
            return indent("\n".join(lines), "    ")
        if symbol == "CALL" and not self.may_call:
            symbol = "VIEW"
        if symbol in BASE_CASES and depth >= self.random.randint(1, MAX_DEPTH):
            return self.expand(BASE_CASES[symbol])
        return self.expand(
            self.random.choice(PRODUCTIONS[symbol]), depth + (symbol in BASE_CASES), nesting
        )

    def generate_statement(self, nesting=0):
        is_compound = self.random.random() < (0.3, 0.15, 0)[nesting]
        return self.commit_bindings(
            self.expand_symbol("COMPOUND" if is_compound else "SIMPLE", 0, nesting)
        )

    def commit_bindings(self, text):
        self.names = [*dict.fromkeys(reversed(self.names + self.new_names))][::-1]
        self.new_names = []
        return text

    def run_candidate(self, source, call):
        try:
            code = compile(source, "<trial>", "exec")
        except SyntaxError:  # such as := in a comprehension's iterable
            return None
        exec(code, self.namespace)
        self.namespace.update(create_state(self.seed))
        try:
            with np.errstate(all="ignore"):
                result = eval(call, self.namespace)
        except Exception:
            return "raised"
        return END_MARKER if result is END_MARKER else "returned"

    def generate_function(
        self, header, names, call, statement_count, endings, stop_probability=0.0
    ):
        """Return `header`, then `statement_count` statements before each of `endings`."""
        self.names, source = list(names), header
        indentation = re.match(" *", header.splitlines()[-1])[0]
        self.namespace["END_MARKER"] = END_MARKER
        for template in [
            part for ending in endings for part in (*[None] * statement_count, ending)
        ]:
            previous_names = list(self.names)
            while True:
                self.names, self.new_names = list(previous_names), []
                text = (
                    self.commit_bindings(self.expand(template))
                    if template
                    else self.generate_statement()
                )
                if call.startswith("pair") and "pair(" in text:  # avoid infinite recursion
                    continue
                candidate = f"{source}\n{indent(text, indentation)}"
                exit_keyword = "yield" if "yield" in header else "return"
                outcome = self.run_candidate(
                    f"{candidate}\n{indentation}{exit_keyword} END_MARKER", call
                )
                if outcome == ("returned" if text.startswith("return") else END_MARKER):
                    break
                if outcome and self.random.random() < stop_probability:
                    return candidate
            source = candidate
        return source

    def generate_module(self):
        self.names = ["x"]
        view_helper = self.expand(VIEW_HELPER)
        exec(view_helper, self.namespace)
        functions = [
            view_helper,
            self.generate_function(
                "def helper(x, y=None, *args, scale=2, **kwargs):\n    global G\n"
                "    y = x * scale if y is None else y\n    log.append((args, kwargs))"
                if self.random.random() < 0.3
                else "def helper(x, y=1.5, *args, scale=2, **kwargs):\n    global G\n"
                "    y = x * scale + y",
                "xy", "helper(a, b)", self.random.randint(0, 2), ["return $ARRAY"],
            ),
            self.generate_function(
                "def pair(x, y):\n    global G",
                "xy", "pair(a, b)", self.random.randint(0, 2), ["return $ARRAY, $ARRAY"],
            ),
            self.generate_function(
                "def produce(x, y):\n    global G\n    yield x * 2",
                "xy", "[*produce(a, b)][-1]", self.random.randint(0, 1),
                ["sent = yield $ARRAY\ny = $NAME if sent is None else sent", "yield $ARRAY"],
            ),
            self.generate_function(
                "class Base:\n    def step(self, x):\n        return x * 2\n\n\n"
                "class Model(Base):\n    def __init__(self, m):\n        self.__m = m\n\n"
                "    def __call__(self, x):\n        return self.step(x) + self.__m\n\n"
                "    def step(self, x):\n        global G\n        y = super().step(x) + self.__m",
                "xy", "Model(a).step(b)", self.random.randint(0, 2), ["return $ARRAY"],
            ),
        ]  # fmt: skip
        self.may_call = True
        header, call = f"def program({PARAMETERS}):\n    global G", f"program({PARAMETERS})"
        statement_count = self.random.randint(4, 12)
        functions.append(
            self.generate_function(header, "abcd", call, statement_count, ["return $RESULT"], 0.04)
        )
        return "\n\n\n".join([HEADER.rstrip(), *functions]) + "\n"


def generate_program_source(seed):
    """Return the source of a module whose `program` takes the state `create_state(seed)`."""
    return ProgramGenerator(seed).generate_module()


def generate_kernel_source(seed):
    """Return the source of a module whose `kernel` takes arguments of any shape and dtype."""
    generator = ProgramGenerator(seed)
    generator.names = ["x", "y"]
    templates = ["$UPDATE"] * generator.random.randint(0, 3)
    templates.append(generator.random.choice(["return $EXPRESSION", "return $EXPRESSION, $NAME"]))
    lines = [generator.commit_bindings(generator.expand(text, depth=1)) for text in templates]
    body = indent("\n".join(lines), "    ")
    return f"import numpy as np\n\n\ndef kernel(x, y, z, s, r, axis):\n{body}\n"
