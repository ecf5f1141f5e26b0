"""Loads checkpoints with fairseq itself: fairseq_logits.py RESULT WAVEFORM CHECKPOINT...

A program of its own, since fairseq needs an old Hydra and a change to `dataclasses`.
"""

import sys

import installed_fairseq
import torch


def main(result, waveform, *checkpoints):
    installed_fairseq.allow_import()
    from fairseq import checkpoint_utils

    found = {}
    for file in checkpoints:
        (model,), cfg, task = checkpoint_utils.load_model_ensemble_and_task([file], strict=True)
        source = torch.load(waveform)[None]
        if cfg.task.normalize:
            source = torch.nn.functional.layer_norm(source, source.shape)
        with torch.no_grad():
            output = model.eval()(source=source, padding_mask=None)
        dictionary = task.target_dictionary
        found[file] = {
            "logits": output["encoder_out"][:, 0],
            "symbols": [dictionary[index] for index in range(len(dictionary))],
            "encoded": dictionary.encode_line("A | ?", add_if_not_exist=False).tolist(),
        }
    torch.save(found, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
