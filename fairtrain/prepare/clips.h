#pragma once

#include "fairtrain/data/clips/clip_format.h"
#include "fairtrain/prepare/corpus.h"
#include "fairtrain/prepare/progress.h"

/// Videos of a mouth, for fairtrain-prepare --video.
namespace fairtrain::prepare {

/// Makes each utterance's `audio` its video, and finds its `sound`.
void find_clip_files(Corpus& corpus);

/// Decodes every clip, advancing `progress` for each, and fills in its frames and its header. Omits
/// those that a model cannot use. If most videos have no sound, none is given any.
void decode_clips(Corpus& corpus, Progress& progress, int64_t frame_rate);

/// What stands for a clip's sound in a summary, if it has none.
audio::Header silence_of(double seconds);

}  // namespace fairtrain::prepare
