"""What an installed onnx package knows of opsets newer than Polyloom."""


def last_change(op: str, opset: int) -> int | None:
    """The last opset up to `opset` in which `op` changed, if that is known."""
    try:
        from onnx import defs  # It is optional, and slow to import.
    except ImportError:
        return None
    if opset > defs.onnx_opset_version() or not defs.has(op, opset):
        return None
    return defs.get_schema(op, opset).since_version
