/* The fuzz targets. docs/dev/fuzzing.md says what each covers. */
#ifndef GLUEQ_FUZZ_TARGETS_H
#define GLUEQ_FUZZ_TARGETS_H

#include "tests/fuzz/input.h"

struct trace;

/* Each gives true if the parsers accepted the input, and the code behind them ran. */
bool fuzz_accounting(const struct input *input);
bool fuzz_backend(const struct input *input, const char *name);
bool fuzz_classad(const struct input *input);
bool fuzz_config(const struct input *input);
bool fuzz_history(const struct input *input);
bool fuzz_job_log(const struct input *input);
bool fuzz_meter(const struct input *input);
bool fuzz_recording(const struct input *input);
bool fuzz_state(const struct input *input);
bool fuzz_state_files(const struct input *input);
bool fuzz_trace(const struct input *input);

/* On a sorted trace with jobs. */
void fuzz_backtests(const struct input *input, const struct trace *trace);

/* Runs the target of this name; any other name is taken for a backend's. */
bool fuzz(const char *target, const char *bytes, size_t length, bool thorough);

#endif
