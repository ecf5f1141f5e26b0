"""Has fairseq itself make and run tiny variants of the encoder: fairseq_variants.py FOLDER

It reads FOLDER/waveform.pt, and writes NAME.pt and NAME.expected.pt, the last layer's output.
"""

import dataclasses
import runpy
import sys
from pathlib import Path

import installed_fairseq
import torch

SIZES = {
    "conv_feature_layers": "[(12, 10, 5)] + [(12, 8, 8)] * 2",
    "encoder_layers": 2,
    "encoder_embed_dim": 16,
    "encoder_ffn_embed_dim": 24,
    "encoder_attention_heads": 2,
    "conv_pos": 15,
    "conv_pos_groups": 2,
}


def main(folder):
    installed_fairseq.allow_import()
    from fairseq.models.wav2vec import Wav2Vec2Config, Wav2Vec2Model

    examples = installed_fairseq.package_folder() / "examples"
    data2vec = runpy.run_path(str(examples / "data2vec/models/data2vec_audio.py"))
    conformer = {"layer_type": "conformer", "attn_type": "espnet", "depthwise_conv_kernel_size": 7}
    stacked = {"_name": "data2vec_audio", "pos_conv_depth": 3, "extractor_mode": "layer_norm"}
    kinds = {
        positions: (
            Wav2Vec2Model,
            Wav2Vec2Config(_name="wav2vec2", pos_enc_type=positions, **conformer, **SIZES),
        )
        for positions in ("rel_pos", "rope")
    }
    kinds["data2vec"] = (
        data2vec["Data2VecAudioModel"],
        data2vec["Data2VecAudioConfig"](**stacked, **SIZES),
    )
    for name, (kind, config) in kinds.items():
        model = kind(config).eval()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.add_(0.2 * torch.randn_like(parameter))
            output = model.extract_features(torch.load(folder / "waveform.pt")[None], None)["x"]
        options = {"model": dataclasses.asdict(config), "task": {"normalize": False}}
        torch.save({"cfg": options, "model": model.state_dict()}, folder / f"{name}.pt")
        torch.save(output[0], folder / f"{name}.expected.pt")


if __name__ == "__main__":
    torch.manual_seed(0)
    main(Path(sys.argv[1]))
