"""A model whose weights are set by hand, and audio that dictates what it hears at each frame.

A frame's 320 samples are cut into one slot for each symbol, and the model scores a symbol by the
level in its slot. So a test knows the right transcript, and the time of every word.
"""

import numpy as np
import soundfile
import torch
from running import CORPUS, Run

SYMBOLS = ["_", "<pad>", "</s>", "<unk>"]
SYMBOLS += [line.split()[0] for line in (CORPUS / "dict.ltr.txt").read_text().splitlines()]
FRAME_SAMPLES, SLOT_SAMPLES, FRAME_SECONDS = 320, 10, 0.02
WIDTH = FRAME_SAMPLES // SLOT_SAMPLES
SHAPE = {
    "extractor_mode": "layer_norm",
    "conv_feature_layers": f"'[({WIDTH},400,{FRAME_SAMPLES})]'",
    "conv_pos": 4,
    "conv_pos_groups": 4,
    "encoder_layers": 1,
    "encoder_embed_dim": WIDTH,
    "encoder_ffn_embed_dim": 8,
    "encoder_attention_heads": 1,
}


def make_model(folder):
    start = Run(folder, "model.w2v_path=null", "+task.normalize=true", "optimization.max_update=1")
    start.train(*(f"+model.w2v_args.model.{key}={value}" for key, value in SHAPE.items()))
    checkpoint = start.checkpoint()
    for name, weight in checkpoint["model"].items():
        weight.fill_((weight.dim() == 1 and name.endswith("weight")) or name.endswith("weight_v"))
        if name.endswith("conv_layers.0.0.weight"):
            slots = torch.eye(WIDTH).repeat_interleave(SLOT_SAMPLES, 1)
            weight[:, 0, :FRAME_SAMPLES] = slots
        elif name.endswith("w2v_encoder.proj.weight"):
            weight.copy_(4 * torch.eye(len(SYMBOLS), WIDTH))
    torch.save(checkpoint, folder / "dictated.pt")
    return folder / "dictated.pt"


def frames_of(text):
    """One symbol a frame, with blanks between. In `C[UA]T`, U is a little likelier than A."""
    frames, choice = [], None
    for letter in text.replace(" ", "|"):
        if letter == "[":
            choice = ""
        elif choice is None or letter == "]":
            frames += [choice or letter, "_"]
            choice = None
        else:
            choice += letter
    return frames


def write_audio(file, frames, rate=16000, channels=1):
    levels = np.zeros((len(frames), WIDTH), np.float32)
    for row, symbols in zip(levels, frames, strict=True):
        for rank, symbol in enumerate(symbols):
            row[SYMBOLS.index(symbol)] = 0.5 - 0.02 * rank
    samples = np.append(levels.repeat(SLOT_SAMPLES), np.zeros(80)).repeat(rate // 16000)
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, np.stack([samples] * channels, 1), rate)
    return file


def write_subset(folder, name, pairs):
    """From pairs of what the model is to hear and the reference."""
    rows = ["."]
    for number, (heard, _) in enumerate(pairs):
        file = write_audio(folder / f"{name}{number}.wav", frames_of(f"{heard}______"))
        rows.append(f"{file.name}\t{soundfile.info(file).frames}")
    spelled = [" ".join(f"{said} ".replace(" ", "|")) for _, said in pairs]
    for ending, lines in {"tsv": rows, "wrd": [said for _, said in pairs], "ltr": spelled}.items():
        (folder / f"{name}.{ending}").write_text("".join(f"{line}\n" for line in lines))
    return ("--data", folder, "--subset", name)
