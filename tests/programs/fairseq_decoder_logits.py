"""Runs a wav2vec_seq2seq in fairseq itself: fairseq_decoder_logits.py FOLDER CHECKPOINT

FOLDER has inputs.pt, a list of waveforms with their tokens, and gets each token's loss in
found.pt.
"""

import sys
from pathlib import Path

import installed_fairseq
import torch


def main(folder, checkpoint):
    installed_fairseq.allow_import()
    from fairseq import checkpoint_utils

    (model,), cfg, task = checkpoint_utils.load_model_ensemble_and_task([checkpoint], strict=True)
    dictionary = task.target_dictionary
    losses = []
    for waveform, letters in torch.load(Path(folder, "inputs.pt")):
        source = (
            torch.nn.functional.layer_norm(waveform, waveform.shape)
            if cfg.task.normalize
            else waveform
        )
        target = dictionary.encode_line(letters, add_if_not_exist=False).long()
        with torch.no_grad():
            encoded = model.eval().encoder(source[None], None)
            logits, _ = model.decoder(target.roll(1)[None], encoder_out=encoded)
        losses += torch.nn.functional.cross_entropy(logits[0], target, reduction="none").tolist()
    torch.save(losses, Path(folder, "found.pt"))


if __name__ == "__main__":
    main(*sys.argv[1:])
