"""Respells the ops that upstream's tools do not know, or lower wrongly. Their meaning stays."""

import re

_LAYOUT = re.compile(r"dtensor\.\w+ (%\w+) .* : (.*)")
_BLOCK = re.compile(r"\^bb0\(.*(%\w+): (\w+)\):")
_WINDOW = r"(?P<window>\[.*\] \[(?P<sizes>.*)\] \[.*\])"
_EXTRACT = re.compile(
    rf"(?P<name>%\w+) = tensor\.extract_slice (?P<source>%\w+){_WINDOW} "
    r": (?P<whole>\S+) to (?P<part>\S+)"
)
_INSERT = re.compile(
    rf"(?P<name>%\w+) = tensor\.insert_slice (?P<source>%\w+) into (?P<target>%\w+){_WINDOW} "
    r": (?P<part>\S+) into (?P<whole>\S+)"
)


def for_upstream(body):
    # A layout has no effect on a value.
    body = _LAYOUT.sub(r"tensor.cast \1 : \2 to \2", body)
    # Bufferisation forgets an initial value that the body does not use, even where no iteration
    # overwrites it. So each body gets a use of its last argument.
    body = _BLOCK.sub(r"\g<0>\nbuiltin.unrealized_conversion_cast \1 : \2 to \2", body)
    # A subview that drops some of its dims of size 1 can crash the passes, which must guess from
    # its strides which ones. So a slice keeps all its dims, and a reshape drops or adds them.
    return _INSERT.sub(_full_insert, _EXTRACT.sub(_full_extract, body))


def _full_extract(op):
    if (full := _full_type(op)) is None:
        return op[0]
    name = op["name"]
    return (
        f"{name}_full = tensor.extract_slice {op['source']}{op['window']} "
        f": {op['whole']} to {full}\n{_reshape(name, f'{name}_full', full, op['part'])}"
    )


def _full_insert(op):
    if (full := _full_type(op)) is None:
        return op[0]
    name = op["name"]
    return (
        f"{_reshape(f'{name}_full', op['source'], op['part'], full)}\n"
        f"{name} = tensor.insert_slice {name}_full into {op['target']}{op['window']} "
        f": {full} into {op['whole']}"
    )


def _dims_and_element(type_):
    *dims, element = type_.removeprefix("tensor<").removesuffix(">").split("x")
    return dims, element


def _full_type(op):
    """The type of a slice with all its dims, or None if it drops all of them or none."""
    (dims, element), sizes = _dims_and_element(op["part"]), op["sizes"].split(", ")
    return f"tensor<{'x'.join([*sizes, element])}>" if 0 < len(dims) < len(sizes) else None


def _reshape(name, source, source_type, type_):
    dims, _ = _dims_and_element(type_)
    shape_type = f"tensor<{len(dims)}xi64>"
    return (
        f"{name}_shape = arith.constant dense<[{', '.join(dims)}]> : {shape_type}\n"
        f"{name} = tensor.reshape {source}({name}_shape) : ({source_type}, {shape_type}) -> {type_}"
    )
