"""usage: bad_nodes.py SCRATCH. Compiles models of one faulty node each, and prints the refusals."""

import subprocess
import sys

from onnx_writer import field, graph, ints, node, save, tensor, value

scratch = sys.argv[1]


def refuse(op, operands, outputs="y", **attributes):
    """An operand is the shape of an input, a constant named `c`, or None."""
    names = [
        "" if x is None else "c" if isinstance(x, bytes) else f"x{i}"
        for i, x in enumerate(operands)
    ]
    inputs = [value(n, x) for n, x in zip(names, operands, strict=True) if isinstance(x, list)]
    constants = [x for x in operands if isinstance(x, bytes)]
    only = node(op, names, outputs, **attributes)
    save(f"{scratch}.onnx", graph([only], inputs, outputs, constants), opset=23)
    command = ["gradfuse", "compile", f"{scratch}.onnx", "-o", scratch]
    assert subprocess.run(command, stderr=sys.stdout).returncode == 1


def scales(*values):
    return tensor("c", [len(values)], values)


refuse("Resize", [[4, 5]])
refuse("Resize", [[4, 5], None, scales(2)])
refuse("Resize", [[4, 5], None, scales(1, -1)])
refuse("Resize", [[4, 5], None, None, ints("c", 4, 2**40)])
refuse("Resize", [[4, 5], None, scales(1, 0.5)], coordinate_transformation_mode="align_corners")
refuse("GridSample", [[1, 1, 4, 4], [1, 2, 2, 3]])
refuse("LSTM", [[5, 1, 3], [1, 6, 3], [1, 8, 2]])
refuse("RNN", [[10**6, 1, 3], [1, 2, 3], [1, 2, 2]])
refuse("RNN", [[5, 1, 3], [1, 2, 3], [1, 2, 2]], activations=["Swish"])
refuse("Attention", [[1, 3, 2, 4], [1, 2, 2, 4], [1, 2, 2, 4]])
refuse("Attention", [[1, 1, 2, 4]] * 3, "y k v s", is_causal=1, qk_matmul_output_mode=1)
refuse("RotaryEmbedding", [[1, 1, 2, 4], [1, 2, 3], [1, 2, 3]])
refuse("Einsum", [[2, 3]], equation="ij,jk")
refuse("Einsum", [[2, 3], [4, 5]], equation="ij,jk")
refuse("Einsum", [[2, 3]], equation="ijk")
refuse("Einsum", [[2, 3]], equation="ij->ik")
refuse("SoftmaxCrossEntropyLoss", [[2, 3], ints("c", 0, 1, 2)])
refuse("DFT", [[4, 2]], onesided=1, axis=0)
refuse("RoiAlign", [[1, 1, 4, 4], [1, 4], ints("c", 0)], mode="max")
refuse("QuantizeLinear", [[2, 5], [2, 2]], block_size=2)
refuse("QuantizeLinear", [[2], []], output_dtype=22)
refuse("Transpose", [tensor("c", [2], dtype="I4", data=field(9, b"\x21"))])
fused = {"domain": "com.microsoft"}
refuse("Gelu", [[2], [2]], **fused)
refuse("FusedMatMul", [[2, 2], [2, 2]], activation="Relu", **fused)
refuse("Attention", [[1, 2, 2], [2, 6], [6]], num_heads=1, do_rotary=1, **fused)
refuse("MultiHeadAttention", [[1, 2, 2]] * 3 + [None] * 5 + [[1]], num_heads=1, **fused)
refuse("MultiHeadAttention", [[1, 2, 2]] + [[1, 3, 2]] * 2, num_heads=1, unidirectional=1, **fused)
