"""Tiny random models, saved and run by transformers itself."""

import json
import math

import numpy as np
import soundfile
import torch
import transformers
from running import CORPUS, run

LETTERS = [line.split()[0] for line in (CORPUS / "dict.ltr.txt").read_text().splitlines()]
USUAL_VOCABULARY = ["<pad>", "<s>", "</s>", "<unk>", *sorted(LETTERS)]
# As in transformers' fine-tuning examples: the blank comes last, and has another name.
PAD_LAST_VOCABULARY = [*sorted(LETTERS, reverse=True), "[UNK]", "[PAD]"]
SIZES = {
    "conv_dim": [12] * 7,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
LARGE_STYLE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
CONFORMER = {"kind": "Wav2Vec2Conformer", "conv_depthwise_kernel_size": 5, "hidden_act": "swish"}
# What save_model() takes for each variant of the encoder.
VARIANTS = {
    "mms": {**LARGE_STYLE, "adapter_attn_dim": 3},
    "wavlm": {"kind": "WavLM", "num_buckets": 12, "max_bucket_distance": 20},
    "data2vec": {"kind": "Data2VecAudio", "num_conv_pos_embeddings": 3, "conv_pos_kernel_size": 4},
    "hubert_without_norm": {"kind": "Hubert", "feat_proj_layer_norm": False},
    "hubert_with_batch_norm": {"kind": "Hubert", "conv_pos_batch_norm": True},
    "conformer_relative": {**CONFORMER, "position_embeddings_type": "relative"},
    "conformer_rotary": {**CONFORMER, **LARGE_STYLE, "position_embeddings_type": "rotary"},
    "w2v_bert": {**CONFORMER, "kind": "Wav2Vec2Bert", "left_max_position_embeddings": 6},
}
VARIANTS["w2v_bert_with_length_adapter"] = VARIANTS["w2v_bert"] | {"add_adapter": True}
VALID = [
    CORPUS / "audio" / row.split("\t")[0]
    for row in (CORPUS / "valid.tsv").read_text().splitlines()[1:]
]


def save_model(
    folder,
    kind="Wav2Vec2",
    vocabulary=USUAL_VOCABULARY,
    normalize=True,
    shard="1GB",
    spread=0.2,
    **options,
):
    pad, unknown = ("[PAD]", "[UNK]") if "[PAD]" in vocabulary else ("<pad>", "<unk>")
    config = getattr(transformers, f"{kind}Config")(
        vocab_size=len(vocabulary), pad_token_id=vocabulary.index(pad), **{**SIZES, **options}
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}ForCTC")(config)
    with torch.no_grad():
        # Norms start as the identity and biases as zero, which would hide one that is skipped.
        for parameter in model.parameters():
            parameter.add_(spread * torch.randn_like(parameter))
        for name, buffer in model.named_buffers():
            if "running_" in name:
                buffer.add_(0.3 * torch.rand_like(buffer))
        # Decoders differ in how they spell these, and no trained model predicts them.
        for row, token in enumerate(vocabulary):
            if len(token) > 1 and token != pad:
                model.lm_head.bias[row] -= 8
    model.save_pretrained(folder, max_shard_size=shard)
    (folder / "vocab.json").write_text(
        json.dumps({token: row for row, token in enumerate(vocabulary)})
    )
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        folder / "vocab.json", pad_token=pad, unk_token=unknown
    )
    if kind == "Wav2Vec2Bert":
        extractor = transformers.SeamlessM4TFeatureExtractor(padding_value=1.0)
        transformers.Wav2Vec2BertProcessor(extractor, tokenizer).save_pretrained(folder)
    else:
        extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)
        transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)
    return folder


def read_audio(file):
    return soundfile.read(file, dtype="float32")[0]


def transcripts(folder, files=VALID):
    """What transformers' pipeline hears, with single spaces."""
    pipeline = transformers.pipeline("automatic-speech-recognition", str(folder), device="cpu")
    return [" ".join(pipeline(read_audio(file))["text"].split()) for file in files]


def loss_in_bits(model, symbols, normalize):
    """A model's CTC loss per label over the validation set. `symbols` names its output rows."""
    model.config.ctc_loss_reduction = "sum"
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)
    nats = count = 0
    for file, line in zip(VALID, (CORPUS / "valid.ltr").read_text().splitlines(), strict=True):
        labels = torch.tensor([[symbols.index(symbol) for symbol in line.split()]])
        source = extractor(read_audio(file), sampling_rate=16000, return_tensors="pt").input_values
        with torch.no_grad():
            nats += model(source, labels=labels).loss.item()
        count += labels.numel()
    return nats / count / math.log(2)


def inputs_for(folder, file=VALID[0]):
    """w2v-BERT's extractor would add a frame of padding to an odd number of filter banks."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    return extractor(
        read_audio(file), sampling_rate=16000, return_tensors="pt", pad_to_multiple_of=None
    )


def their_logits(folder, model=None, file=VALID[0]):
    model = model or transformers.AutoModelForCTC.from_pretrained(folder)
    with torch.no_grad():
        return model.eval()(**inputs_for(folder, file)).logits[0]


def our_features(model, out, layer="logits", *flags, file=VALID[0]):
    run("features", model, file, "--layer", layer, "--out", out, "--overwrite", *flags)
    return torch.from_numpy(np.load(out / f"{file.stem}.npy"))


def assert_agree(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
