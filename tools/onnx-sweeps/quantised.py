"""Writes two quantised models, with inputs and onnxruntime's outputs, under the folder it is given."""

import json
import os
import sys
import urllib.request
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

Tensors = dict[str, np.ndarray]
IMAGE = (1, 3, 64, 64)


def download(repository: str, file: str, path: Path) -> Path:
    if not path.exists():
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        draft = path.with_suffix(".partial")
        urllib.request.urlretrieve(f"{hub}/{repository}/resolve/main/{file}", draft)
        draft.rename(path)
    return path


def read_safetensors(path: Path) -> Tensors:
    """The tensors that are of 32-bit floats."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        if entry.get("dtype") == "F32":
            first, end = entry["data_offsets"]
            tensors[name] = np.frombuffer(data[start + first : start + end], "<f4").reshape(entry["shape"])
    return tensors


def resnet18(weights: Tensors) -> onnx.ModelProto:
    """The network for timm's weights, with each batch norm folded into its convolution."""
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(values: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(values, f"constant{len(constants)}"))
        return constants[-1].name

    def convolve(x: str, layer: str, norm: str, stride: int = 1) -> str:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(1e-5))
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        filters = weights[f"{layer}.weight"] * scale[:, None, None, None]
        pads = [filters.shape[2] // 2] * 4
        return node("Conv", x, constant(filters), constant(bias), strides=[stride] * 2, pads=pads)

    x = node("Relu", convolve("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = node("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2")
        if shrinks:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = node("Relu", node("Add", x, y))
    x = node("Flatten", node("GlobalAveragePool", x))
    x = node("Add", node("MatMul", x, constant(weights["fc.weight"].T)), constant(weights["fc.bias"]))

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, IMAGE)
    scores = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, (1, 1000))
    graph = helper.make_graph(nodes, "resnet18", [image], [scores], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def record(folder: Path, inputs: Tensors) -> None:
    """Runs the folder's model, and writes the data as ONNX's own tests have it."""
    options = onnxruntime.SessionOptions()
    # Without this, x86 processors that lack VNNI saturate sums of products in 16 bits.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    ordered = [inputs[each.name] for each in session.get_inputs()]
    for prefix, tensors in [("input", ordered), ("output", session.run(None, inputs))]:
        for index, tensor in enumerate(tensors):
            onnx.save_tensor(numpy_helper.from_array(tensor), folder / f"{prefix}_{index}.pb")


def main(root: Path) -> None:
    minilm, resnet = root / "minilm", root / "resnet"
    for folder in (minilm, resnet):
        folder.mkdir(parents=True, exist_ok=True)

    download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", minilm / "model.onnx")
    # "How is the weather today?"
    ids = np.array([[101, 2129, 2003, 1996, 4633, 2651, 1029, 102]], np.int64)
    record(minilm, {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})

    weights = download("timm/resnet18.a1_in1k", "model.safetensors", resnet / "model.safetensors")
    quantize_dynamic(resnet18(read_safetensors(weights)), resnet / "model.onnx", weight_type=QuantType.QUInt8)
    record(resnet, {"image": np.random.default_rng(1).standard_normal(IMAGE, np.float32)})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
