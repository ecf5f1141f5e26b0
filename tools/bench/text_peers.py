"""Times a peer's training or generation on text, and prints a line of JSON. For text_run.py."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import installed_fairseq
import text_workloads as spec
import torch
from peers import CUDA, DEVICE, Batch, Update, limit_memory, time_epoch


def collate(pairs: list[spec.Pair]) -> Batch:
    def pad(rows: list[list[int]]) -> torch.Tensor:
        tensors = [torch.tensor(row) for row in rows]
        padded = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=spec.PAD)
        return padded.pin_memory() if CUDA else padded

    return {
        "source": pad([source for source, _ in pairs]),
        "target": pad([target for _, target in pairs]),
        "previous": pad([[spec.END, *target[:-1]] for _, target in pairs]),
    }


def fairseq_work(workload: spec.Workload, corpus: Path, generates: bool) -> Update:
    """fairseq's own Trainer or SequenceGenerator, in fp16 on a GPU."""
    installed_fairseq.allow_import()
    from fairseq import options, tasks, utils
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.sequence_generator import SequenceGenerator
    from fairseq.trainer import Trainer

    # fairseq clears the peak at every update.
    torch.cuda.reset_peak_memory_stats = lambda device=None: None
    words = [
        str(corpus),
        *workload.flags(),
        "--distributed-world-size=1",
        "--fp16" if CUDA else "--cpu",
    ]
    cfg = convert_namespace_to_omegaconf(
        options.parse_args_and_arch(options.get_training_parser(), words)
    )
    task = tasks.setup_task(cfg.task)
    model = task.build_model(cfg.model)

    def sample(batch: Batch) -> dict[str, Any]:
        return {
            "id": torch.arange(len(batch["source"])),
            "net_input": {
                "src_tokens": batch["source"],
                "src_lengths": (batch["source"] != spec.PAD).sum(1),
                "prev_output_tokens": batch["previous"],
            },
            "target": batch["target"],
            "ntokens": int((batch["target"] != spec.PAD).sum()),
        }

    if not generates:
        trainer = Trainer(cfg, task, model, task.build_criterion(cfg.criterion))
        return lambda group: trainer.train_step([sample(batch) for batch in group])
    model = model.half().cuda() if CUDA else model
    model.prepare_for_inference_(cfg)
    length = workload.output_tokens
    search = SequenceGenerator(
        [model], task.target_dictionary, workload.beam, max_len_b=length, min_len=length
    )
    move: Callable[[Any], Any] = utils.move_to_cuda if CUDA else lambda same: same
    return lambda group: search.generate([model], move(sample(group[0])))


def transformers_work(workload: spec.Workload, compiled: bool, generates: bool) -> Update:
    """BartForConditionalGeneration at the workload's sizes, with fused Adam; bf16 on a GPU."""
    from transformers import BartConfig, BartForConditionalGeneration

    sizes = {
        "layers": workload.layers,
        "attention_heads": workload.heads,
        "ffn_dim": 4 * workload.width,
    }
    config = BartConfig(
        vocab_size=workload.symbols,
        d_model=workload.width,
        activation_function=workload.activation,
        attention_dropout=workload.attention_dropout,
        attn_implementation="sdpa",
        **{
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in sizes.items()
        },
    )
    model = BartForConditionalGeneration(config).to(DEVICE).train(not generates)
    if compiled:
        for layer in [*model.model.encoder.layers, *model.model.decoder.layers]:
            layer.compile(dynamic=True)
    if generates:
        model = model.bfloat16() if CUDA else model
        length = workload.output_tokens + 1
        search = {"num_beams": workload.beam, "min_new_tokens": length, "max_new_tokens": length}
        return lambda group: model.generate(group[0]["source"].to(DEVICE), **search)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, weight_decay=0, fused=True)

    def update(group: list[Batch]) -> None:
        for batch in group:
            source, target, previous = (
                batch[key].to(DEVICE, non_blocking=True) for key in ("source", "target", "previous")
            )
            with torch.autocast(DEVICE, torch.bfloat16, enabled=CUDA):
                output = model(
                    source,
                    attention_mask=source != spec.PAD,
                    decoder_input_ids=previous,
                    use_cache=False,
                )
                loss = torch.nn.functional.cross_entropy(
                    output.logits.flatten(0, 1),
                    target.flatten(),
                    ignore_index=spec.PAD,
                    label_smoothing=spec.LABEL_SMOOTHING,
                )
            del output
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return update


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["fairseq", "transformers", "transformers-compiled"])
    parser.add_argument("--workload", choices=spec.WORKLOADS, required=True)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--decoded-together", type=int, help="generate, in batches of this size")
    args = parser.parse_args()
    if not CUDA:
        limit_memory()
    workload, together = spec.WORKLOADS[args.workload], args.decoded_together
    pairs = spec.read_pairs(args.corpus, "test" if together else "train")
    if together:
        batches = [collate(pairs[i : i + together]) for i in range(0, len(pairs), together)]
    else:
        groups = workload.batches([(len(source), len(target)) for source, target in pairs])
        batches = [collate([pairs[i] for i in group]) for group in groups]
    if args.peer == "fairseq":
        work = fairseq_work(workload, args.corpus, bool(together))
    else:
        work = transformers_work(workload, args.peer.endswith("compiled"), bool(together))
    at_once = 1 if together else workload.update_freq
    seconds = [time_epoch(work, batches, at_once) for _ in range(args.epochs)]
    peak = torch.cuda.max_memory_allocated() if CUDA else 0
    print(json.dumps({"epoch_seconds": seconds, "gpu_bytes": peak}))


if __name__ == "__main__":
    main()
