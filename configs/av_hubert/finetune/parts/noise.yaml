# @package _global_
# Both streams, with noise as loud as the speech in a quarter of the clips.
task:
  modalities: [audio, video]
  noise_wav: ???
  noise_prob: 0.25
  noise_snr: 0
