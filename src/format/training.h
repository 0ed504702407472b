/* What `learn` did, for people. */
#ifndef GLUEQ_FORMAT_TRAINING_H
#define GLUEQ_FORMAT_TRAINING_H

#include "estimate/backtest/training.h"

void format_training(const struct training *training, bool colour, struct buffer *out);

#endif
