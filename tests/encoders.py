"""A tiny sentence model, so that tests need no download."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

SIZE = 32


def word_table(groups, seed=0):
    """Each word's vector. Words of one group are near each other, and an unknown one near 0."""
    rng = np.random.default_rng(seed)
    table = {"[UNK]": 0.01 * rng.normal(size=SIZE)}
    for words in groups:
        meaning = rng.normal(size=SIZE)
        table |= {word: meaning + 0.3 * rng.normal(size=SIZE) for word in words}
    return {word: vector.astype(np.float32) for word, vector in table.items()}


def tiny_encoder(folder, groups, seed=0):
    """Write a model whose state for each token is that word's row of `word_table`."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    table = word_table(groups, seed)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(table)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))

    shape = ["texts", "tokens"]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, shape)
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [*shape, SIZE])],
        [numpy_helper.from_array(np.array([*table.values()]), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    save(model, folder / "onnx" / "model.onnx")
    return folder
