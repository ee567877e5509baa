from onnx_writer import graph, node, save, tensor, value

weight = tensor("w", [2, 3], [1, 2, 3, 4, 5, 6])
product = node("MatMul", "x w", "y", name="product")
save("open.onnx", graph([product], [value("x", ["batch", 2])], "y", [weight]))
save("misfit.onnx", graph([product], [value("x", [4, 7])], "y", [weight]))
foreign = [node("Frobnicate", "x", "h", name="one"), node("Frobnicate", "h", "y", name="two")]
save("foreign.onnx", graph(foreign, [value("x", [2])], "y"))
