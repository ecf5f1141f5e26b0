"""Loads a text model with fairseq itself: fairseq_text_logits.py JOBS RESULT

JOBS is a file of [(checkpoint, data folder, inputs)]. Like fairseq_logits.py, it is a program
of its own.
"""

import sys

import installed_fairseq
import torch


def main(jobs, result):
    installed_fairseq.allow_import()
    from fairseq import checkpoint_utils

    found = []
    for file, data, inputs in torch.load(jobs):
        (model,), _ = checkpoint_utils.load_model_ensemble([file], {"data": data}, strict=True)
        for module in model.modules():
            module.can_use_fastpath = False  # Its fused encoder layer is for PyTorch 1.12.
        with torch.no_grad():
            found.append(model.eval()(**inputs)[0])
    torch.save(found, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
