defaults:
  - shared
  - encoder@model.w2v_args.model
  - _self_

task:
  fine_tuning: true
  labels: [ltr]

model:
  _name: av_hubert_ctc
  apply_mask: true
  final_dropout: ${chance}
  w2v_args:
    model:
      modality_fuse: add
      resnet_relu_type: relu
      sub_encoder_layers: 1
