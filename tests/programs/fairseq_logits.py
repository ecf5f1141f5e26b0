"""Loads checkpoints with fairseq itself: fairseq_logits.py RESULT WAVEFORM CHECKPOINT...

A program of its own, since fairseq needs an old Hydra and a change to `dataclasses`.
"""

import dataclasses
import sys

import torch


def accept_mutable_defaults():
    """Python 3.11 refuses a field whose default cannot be hashed, and fairseq has many."""
    decorate = dataclasses.dataclass

    def dataclass(cls=None, **options):
        def wrap(target):
            result = decorate(target, **options)
            result.__hash__ = result.__hash__ or object.__hash__
            return result

        return wrap if cls is None else wrap(cls)

    dataclasses.dataclass = dataclass


def main(result, waveform, *checkpoints):
    accept_mutable_defaults()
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
